"""Set-ups in which twins move too little, so that a low indirect rate proves nothing.

Each reason completes "No limit can pass, because ...", and names no value, since a redacted result keeps it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from evenhand.indirect.basis import Basis
from evenhand.indirect.categories import MOST_CLASSES
from evenhand.indirect.choice import Choice, Variable
from evenhand.indirect.classes import indicators
from evenhand.indirect.people import Sample
from evenhand.indirect.screening import QuickFit, design_for, quick_rows, share_explained
from evenhand.numerics.arrays import Array

_FEWEST_LEVEL_ROWS = 30
_MOST_IN_THIN_LEVELS = 0.1  # of all rows
_LEAST_FREE_VARIANCE = 0.02  # of a shifted column's, once the held columns are known


def hindrances(choice: Choice, shifted: Array, bases: Sequence[Basis], sample: Sample) -> Iterator[str]:
    """`shifted` has the shape (rows, shifted). The held columns come first in `bases` and in the sample's places."""
    for variable, values in zip(choice.shifted, shifted.T, strict=True):
        if variable.is_category and _share_in_thin_levels(values) > _MOST_IN_THIN_LEVELS:
            yield (
                f"many values of {variable.name!r} have under {_FEWEST_LEVEL_ROWS} rows, too few to tell how the "
                "groups differ in them (use more rows, or a column of coarser values)"
            )
        elif (fixer := _fixed_by(choice.held, _responses(variable, values), bases, sample)) is not None:
            yield (
                f"the held columns, above all {fixer!r}, leave {variable.name!r} almost no room to move (add any "
                "column that is computed from it to shifts, after it)"
            )


def _share_in_thin_levels(codes: Array) -> float:
    """The commonest levels have regressions of their own, whose draws cover the lack of rows."""
    sizes = np.sort(np.bincount(codes.astype(np.intp)))[::-1]
    beyond_classes = sizes[MOST_CLASSES:]
    return float(beyond_classes[beyond_classes < _FEWEST_LEVEL_ROWS].sum() / len(codes))


def _responses(variable: Variable, values: Array) -> Array:
    """Numbers that describe the column, shape (responses, rows). A missing number ranks lowest."""
    if variable.is_category:
        codes = values.astype(np.intp)
        commonest_first = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        return indicators(commonest_first[codes])
    return np.asarray(rankdata(np.nan_to_num(values, nan=-np.inf))[None] / len(values))


def _fixed_by(held: list[Variable], responses: Array, bases: Sequence[Basis], sample: Sample) -> str | None:
    """The held column that says most about the responses, if all of them together leave almost nothing open."""
    quick = quick_rows(len(sample))
    responses = responses[:, quick]
    pooled = replace(sample.take(quick), group=np.zeros(len(quick), dtype=np.intp), group_count=1)
    design = design_for(responses, bases, range(len(held)), pooled)
    freedom = len(quick) - len(design.shapes)
    if not held or freedom <= 0:
        return None
    free_variance = np.square(QuickFit(design, pooled).residuals(responses)).sum() / freedom
    if free_variance >= _LEAST_FREE_VARIANCE * responses.var(axis=1).sum():
        return None
    explained = [share_explained(pooled.places[:, number], responses) for number in range(len(held))]
    return held[int(np.argmax(explained))].name
