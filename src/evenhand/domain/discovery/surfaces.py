"""Finds numbers that a protected one and one other column fix, by a formula that discovery does not know.

Such a column lies on a smooth surface over those two. No link can be written from that, but the test can say that one
is missing.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.domain.discovery.names import signs_of_a_result
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

_ROWS = 600
_FEWEST_ROWS = 120
_MOST_COLUMNS = 300  # all pairs are compared
_WORTH_A_FIT = 0.4  # a partial correlation of ranks
_DEGREE = 4
_SHARE_OF_ROWS = 0.7  # that must lie on the surface; a cap or a filler may take the rest off it
_ON_THE_SURFACE = 0.06  # the error with the protected number, against that without it
_NO_ERROR = 1e-6  # of the column's standard deviation
_REFITS = 6


@np.errstate(all="ignore")
def discover_surfaces(schema: Schema, rows: Rows, protected: int, candidates: list[int]) -> dict[int, int]:
    """For each of the `candidates` that is such a column, the other column that it is computed from."""
    numbers = [at for at, column in enumerate(schema.columns) if column.numeric and at != protected]
    if not schema.columns[protected].numeric or not 2 <= len(numbers) <= _MOST_COLUMNS or len(rows) < _FEWEST_ROWS:
        return {}
    sample = rows[stream(0, "surfaces").choice(len(rows), min(len(rows), _ROWS), replace=False)]
    own = sample[:, protected]
    if len(np.unique(own)) <= MAX_CODES:
        return {}
    dependence = _dependence(own, sample[:, numbers])
    found = {}
    for place in np.flatnonzero(dependence.max(axis=1) > _WORTH_A_FIT):
        column = numbers[place]
        source = numbers[dependence[place].argmax()]
        if _is_on_a_surface(sample[:, [column, protected, source]]):
            found[column] = source

    def likeness(column: int, source: int) -> tuple[int, ...]:
        """Pay lies on a surface over age and their ratio too, but the ratio looks more like a result."""
        named = signs_of_a_result(schema.names[column], [schema.names[protected], schema.names[source]])
        return column not in candidates, named, bool(schema.is_real[column]), column

    results = [
        at for at, source in found.items() if found.get(source) != at or likeness(at, source) > likeness(source, at)
    ]
    return {column: found[column] for column in results if column in candidates and found[column] in candidates}


def _dependence(own: Array, columns: Array) -> Array:
    """(columns, columns): how closely the first goes with the protected number, among rows alike in the second."""
    ranks = pd.DataFrame(np.column_stack([own, columns])).rank(pct=True).fillna(0.5).to_numpy()
    correlations = np.corrcoef(ranks, rowvar=False)
    with_own = correlations[0, 1:]
    between = correlations[1:, 1:]
    partial = (with_own[:, None] - between * with_own) / np.sqrt((1 - between**2) * (1 - with_own**2))
    # A product of two centred columns goes with neither of them alone.
    centred = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    with_product = centred[:, 1:].T @ (centred[:, 1:] * centred[:, :1]) / len(ranks)
    dependence: Array = np.nan_to_num(np.maximum(np.abs(partial), np.abs(with_product)), posinf=0)
    np.fill_diagonal(dependence, 0)
    return dependence


def _is_on_a_surface(sample: Array) -> bool:
    """`sample` has three columns: the one in question, the protected one and the other."""
    held, own, other = sample[np.isfinite(sample).all(axis=1)].T
    if len(held) < _FEWEST_ROWS or len(np.unique(held)) <= MAX_CODES:
        return False
    of_own = np.vander(_standard(np.log1p(own - own.min())), _DEGREE + 1)
    squashed = np.log1p(np.abs(other)) * np.sign(other)
    of_other = np.column_stack([np.vander(_standard(squashed), _DEGREE), _standard(other)])
    of_both = (of_own[:, :, None] * of_other[:, None, :]).reshape(len(held), -1)
    with_one = min(_error(of_other, held), _error(of_own, held))
    return with_one > _NO_ERROR * held.std() and _error(of_both, held) < _ON_THE_SURFACE * with_one


def _standard(values: Array) -> Array:
    standard: Array = (values - values.mean()) / (values.std() or 1)
    return standard


def _error(basis: Array, held: Array) -> float:
    """What most errors stay within, in rows that the fit has not seen. It is repeated without its worst rows."""
    is_unseen = np.arange(len(held)) % 3 == 0
    kept = ~is_unseen
    for _ in range(_REFITS):
        weights, *_ = np.linalg.lstsq(basis[kept], held[kept], rcond=None)
        errors = np.abs(held - basis @ weights)
        kept = ~is_unseen & (errors <= np.quantile(errors, _SHARE_OF_ROWS))
    return float(np.quantile(errors[is_unseen], _SHARE_OF_ROWS))
