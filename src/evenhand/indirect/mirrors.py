"""Finds a held column that the model never reads but that mirrors its answers, such as a stored score.

To hold it is to compare only people who get much the same answer, so hardly any twin can flip. A function does not say
which columns it reads, so the model is asked.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from evenhand.errors import ModelError
from evenhand.indirect import basis
from evenhand.indirect.choice import Variable
from evenhand.indirect.screening import quick_rows, share_explained
from evenhand.numerics.arrays import Rows
from evenhand.numerics.randomness import subsample
from evenhand.study.decisions import Answers

MOST_PROBED_COLUMNS = 4
ROWS_PER_PROBE = 300

_MIRRORING = 0.3  # the share of the answers' variance that a column explains by itself


def unread_mirror(
    held: list[Variable], rows: Rows, own: Answers, ask: Callable[[Rows], Answers], rng: np.random.Generator
) -> str | None:
    """The name of such a column. `own` has the model's answers for the rows."""
    quick = quick_rows(len(rows))
    strengths = {variable: _mirroring(variable, rows[quick], own.take(quick)) for variable in held}
    suspects = sorted((each for each in held if strengths[each] >= _MIRRORING), key=lambda each: -strengths[each])
    probed = subsample(len(rows), ROWS_PER_PROBE, rng)
    for variable in suspects[:MOST_PROBED_COLUMNS]:
        mixed = rows[probed]
        variable.put(mixed, rng.permutation(variable.values_in(mixed)))
        try:
            if _are_the_same(own.take(probed), ask(mixed)):
                return variable.name
        except ModelError:  # a model that refuses the mixed values does read them
            continue
    return None


def _mirroring(variable: Variable, rows: Rows, own: Answers) -> float:
    values = variable.values_in(rows)
    places = (basis.of_category if variable.is_category else basis.of_number)(values).places(values)
    responses = [own.decisions.astype(float)]
    if own.scores is not None:
        responses.append(rankdata(np.nan_to_num(own.scores)))
    return max(share_explained(places, response[None]) for response in responses)


def _are_the_same(own: Answers, other: Answers) -> bool:
    if (
        own.scores is not None
        and other.scores is not None
        and not np.allclose(own.scores, other.scores, equal_nan=True)
    ):
        return False
    return bool(np.array_equal(own.decisions, other.decisions))
