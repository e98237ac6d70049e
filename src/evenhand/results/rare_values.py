"""Which of a column's values enough people share for a redacted result to name them."""

from __future__ import annotations

import math

import numpy as np

from evenhand.domain.column import Column
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

FEWEST_PEOPLE = 10
_MOST_DIGITS = 17  # that a float holds


class Crowd:
    """The real rows' values in one column. `codes` has the shape (rows,), and may be a sample of them."""

    def __init__(self, column: Column, codes: Array) -> None:
        self.is_numeric = column.numeric
        distinct, counts = np.unique(codes, return_counts=True)
        self._common = {column.value_of(code) for code in distinct[counts >= FEWEST_PEOPLE]}
        self._sorted = np.sort(codes[np.isfinite(codes)])

    def shares(self, value: Value) -> bool:
        return value in self._common

    def blurred(self, number: float) -> float | None:
        """The number itself if it is common, or else the roundest among its neighbours. None with too few rows.

        The outermost rows are no neighbours, since even the size of an extreme can point to one person.
        """
        if self.shares(number):
            return number
        inner = self._sorted[FEWEST_PEOPLE - 1 : len(self._sorted) - FEWEST_PEOPLE + 1]
        if len(inner) < FEWEST_PEOPLE:
            return None
        first = int(np.searchsorted(inner, number)) - FEWEST_PEOPLE // 2
        first = min(max(first, 0), len(inner) - FEWEST_PEOPLE)
        low = float(inner[first])
        high = float(inner[first + FEWEST_PEOPLE - 1])
        # Where people are as dense as whole numbers, as with ages, one of those numbers marks nobody out.
        if number % 1 == 0 and low <= number <= high < low + FEWEST_PEOPLE:
            return number
        rounded = _roundest(low, high)
        return int(rounded) if isinstance(number, int) else rounded


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0.0
    middle = (low + high) / 2
    coarsest = -math.floor(math.log10(abs(middle)))
    candidates = (round(middle, decimals) for decimals in range(coarsest, coarsest + _MOST_DIGITS))
    return next((rounded for rounded in candidates if low <= rounded <= high), middle)
