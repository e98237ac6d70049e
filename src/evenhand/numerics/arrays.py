"""Names for the arrays that pass between the packages, and a comparison that allows for missing values."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any shape and dtype. The function or field that uses one gives its shape, as in (rows, slots)."""

Rows: TypeAlias = NDArray[Any]
"""A table encoded by a `Schema`: float64, with the shape (rows, columns).

A number is itself, or NaN where it is missing. A category is the position of its value among the column's levels.
To mypy this is the same type as `Array`; the name tells the reader what the array holds.
"""


def differ(first: Array, second: Array) -> Array:
    """Where the two arrays are unequal, element by element. Unlike with `!=`, two missing values are equal."""
    both_missing = np.isnan(first) & np.isnan(second)
    unequal: Array = (first != second) & ~both_missing
    return unequal


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The distinct rows of a matrix, with the first column varying fastest, and each row's position among them.

    `np.unique(axis=0)` would count each row with a NaN as distinct.
    """
    position = np.zeros(len(values), dtype=np.int64)
    first_rows = np.arange(min(1, len(values)))
    for column in values.T[::-1]:
        levels, ranks = np.unique(column, return_inverse=True)
        combined = position * len(levels) + ranks
        _, first_rows, position = np.unique(combined, return_index=True, return_inverse=True)
    return values[first_rows], position


def counting_within(sizes: Array) -> Array:
    """0, 1, 2 and so on within each of some consecutive groups: sizes of 2 and 3 give 0, 1, 0, 1, 2."""
    starts = np.cumsum(sizes) - sizes
    numbers: Array = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    return numbers
