"""Finds exactly where a condition changes, among whole numbers or among all floats."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from evenhand.numerics.arrays import Array


def neighbours_at_change(
    has_changed: Callable[[Array], Array], low: Array, high: Array, is_whole: Array | bool = False
) -> tuple[Array, Array]:
    """The last value at which the condition is false, and the first at which it is true, each in the shape of `low`.

    It must be false at `low`, true at `high`, and change only once between them.
    """
    low = low.astype(float)
    high = high.astype(float)
    while True:
        middle = np.where(is_whole, np.floor(low / 2 + high / 2), _middle_float(low, high))
        is_between = (low < middle) & (middle < high)
        if not is_between.any():
            return low, high
        is_beyond = has_changed(np.where(is_between, middle, low))
        high = np.where(is_between & is_beyond, middle, high)
        low = np.where(is_between & ~is_beyond, middle, low)


def _middle_float(low: Array, high: Array) -> Array:
    """It has as many floats below it as above, so that 64 halvings are enough even next to zero."""
    first = _rank(low)
    second = _rank(high)
    middle = (first >> 1) + (second >> 1) + (first & second & 1)  # their sum could overflow
    return np.asarray(np.sign(middle) * np.abs(middle).view(np.float64))


def _rank(values: Array) -> Array:
    """How many floats away from zero each one is. The bits of a positive float, read as an integer, say just that."""
    return np.asarray(np.sign(values).astype(np.int64) * np.abs(values).view(np.int64))
