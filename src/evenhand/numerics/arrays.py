"""Names for the arrays that pass between the packages, and a few operations on them that NumPy lacks."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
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


def ranked(values: Array) -> tuple[Array, Array]:
    """The distinct values in ascending order, with NaN last, and each value's position among them.

    `np.unique` gives the same, but sorts all of the values, which is several times slower where most are repeats.
    Small whole numbers, such as codes, are counted, and other values are hashed.
    """
    values = np.ascontiguousarray(values)
    if len(values) and values.min() >= 0 and values.max() < len(values):  # false with a NaN
        codes = values.astype(np.intp)
        if values.dtype.kind in "iu" or (codes == values).all():
            occurs = np.zeros(codes.max() + 1, dtype=bool)
            occurs[codes] = True
            positions = codes if occurs.all() else (occurs.cumsum() - 1).take(codes)
            return np.flatnonzero(occurs).astype(values.dtype), positions
    position, distinct = pd.factorize(values, use_na_sentinel=False)
    order = np.argsort(distinct)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    return distinct[order], rank[position]


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """The distinct rows of a matrix, with the first column varying fastest, and each row's position among them.

    `np.unique(axis=0)` would count each row with a NaN as distinct.
    """
    position = np.zeros(len(values), dtype=np.int64)
    for column in values.T[::-1]:
        levels, ranks = ranked(column)
        _, position = ranked(position * len(levels) + ranks)
    example_rows = np.zeros(position.max(initial=-1) + 1, dtype=np.intp)
    example_rows[position] = np.arange(len(values))
    return values[example_rows], position


def lengthened(array: Array, length: int) -> Array:
    """A copy with room for `length` entries along the first axis. The further ones are unwritten."""
    longer = np.empty((length, *array.shape[1:]), dtype=array.dtype)
    longer[: len(array)] = array
    return longer


def counting_within(sizes: Array) -> Array:
    """0, 1, 2 and so on within each of some consecutive groups: sizes of 2 and 3 give 0, 1, 0, 1, 2."""
    starts = np.cumsum(sizes) - sizes
    numbers: Array = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    return numbers
