"""The groups between which people are moved."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.indirect.choice import is_banded
from evenhand.measure.groups import grouping
from evenhand.numerics.arrays import Array

MOST_GROUPS = 12
FEWEST_GROUP_ROWS = 30  # whatever `min_group_rows` allows


@dataclass(frozen=True)
class Groups:
    """Those that are large enough. `names`, `codes` and `is_target` have one entry for each."""

    of_row: Array  # -1 for a row in none of them
    names: list[str]
    codes: Array  # the protected value of a twin in it; for a band, its median
    is_target: Array  # false where the attribute's `values` leave it out
    has_value: Array  # (rows,)
    beyond_limit: int  # how many more would have been large enough


def groups_of(attribute: Attribute, codes: Array, weights: Array | None, min_group_rows: int) -> Groups:
    """`codes` are the rows' protected values."""
    column = attribute.column
    found = grouping(column, codes)
    has_value = column.is_filled(codes) | np.isin(codes, attribute.values)
    sizes = found.totals(has_value if weights is None else has_value & (weights > 0))
    large = np.flatnonzero(sizes >= max(min_group_rows, FEWEST_GROUP_ROWS))
    kept = np.sort(large[np.argsort(-sizes[large], kind="stable")[:MOST_GROUPS]])
    numbers = np.full(len(sizes), -1)
    numbers[kept] = np.arange(len(kept))
    typical = np.array([np.quantile(codes[found.of_row == group], 0.5, method="lower") for group in kept])
    compares_all = attribute.definition["compare"] == "grid" or column.dates is not None or is_banded(attribute, codes)
    return Groups(
        of_row=numbers[found.of_row],
        names=[found.names[group] for group in kept],
        codes=typical,
        is_target=np.isin(typical, attribute.values) | compares_all,
        has_value=has_value,
        beyond_limit=len(large) - len(kept),
    )
