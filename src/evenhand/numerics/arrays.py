"""Names for the arrays that pass between the packages, and a few operations on them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[Any]
"""Encoded rows: float64, one column per schema column. A category is the index of its level."""


def differ(first: Array, second: Array) -> Array:
    """Elementwise inequality under which two missing values are equal."""
    unequal: Array = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return unequal
