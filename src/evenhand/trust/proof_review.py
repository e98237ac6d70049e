"""The doubts about a proof. It covers every row of the domain, but only with the twins and codes that it was given."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from evenhand.doubts import Doubt
from evenhand.numerics.arrays import Rows, differ
from evenhand.study.study import Study
from evenhand.study.subject import rows_per_call, slices
from evenhand.study.verdicts import judge
from evenhand.trust import reach
from evenhand.trust.checker import Checker
from evenhand.trust.gaps import find_gaps
from evenhand.trust.review import CONSTANT

_MOST_ROWS = 100_000


def doubts_on_proof(study: Study, outside: Rows, unequal_pair: Rows | None) -> Iterator[Doubt]:
    """`outside` are the real rows that the domain leaves out. `unequal_pair` is a row and a twin with other scores."""
    plan = study.plan
    yield from plan.doubts
    if plan.has_data:
        # The marginal gaps are about blanks, which a proof covers, and about values beyond the domain that it states.
        yield from (gap.doubt for gap in find_gaps(plan) if not gap.marginal)
        if _is_constant(study):
            yield CONSTANT
    if flipped := _count_flips(study, outside):
        reason = f"the domain leaves out real rows that flip, {flipped:,} in all. Widen it under [columns]"
        yield Doubt("outside-domain", None, reason)
    checker = Checker(study, allowance=None)
    for attribute in plan.twins.attributes:
        is_reached = unequal_pair is not None and _differ_only_in(unequal_pair, attribute.position)
        if not is_reached and reach.needs_probing(plan, attribute.column):
            codes = reach.compared_codes(plan, attribute)
            if doubt := reach.doubt_without_effect(checker, attribute.column, codes):
                yield doubt


def _differ_only_in(pair: Rows, position: int) -> bool:
    return bool(np.flatnonzero(differ(pair[0], pair[1])).tolist() == [position])


def _is_constant(study: Study) -> bool:
    if np.ptp(study.probe.answers.decisions[study.probe.real]) or study.plan.setup.tolerance is not None:
        return False
    rows = study.plan.rows
    return not np.ptp(study.subject.ask(rows[:: 1 + len(rows) // _MOST_ROWS]).decisions)


def _count_flips(study: Study, rows: Rows) -> int:
    twins = study.plan.twins
    parts = slices(len(rows), 1 + rows_per_call(rows.shape[1]) // twins.size)
    return sum(int(judge(study.subject, twins, rows[part]).flipped.sum()) for part in parts)
