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
