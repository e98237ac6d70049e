"""Scales on which a number may be modelled: as it is, as its logarithm, or as the normal score of its rank."""

from __future__ import annotations

from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from evenhand.numerics.arrays import Array

Scale = Literal["plain", "log", "ranks"]

_EXTREME_RANK = 1e-9


class Values:
    """The values that a number takes in the data. A moved number is always one of them, so it keeps their bounds and
    their rounding. `luck` is uniform, and spreads equal values apart.
    """

    def __init__(self, values: Array) -> None:
        self.distinct, self._counts = np.unique(values, return_counts=True)
        self._below = np.cumsum(self._counts) - self._counts
        self._total = len(values)
        gaps = np.diff(self.distinct)
        self._midpoints = self.distinct[:-1] + gaps / 2
        self._widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        # A logarithm needs values above 0, even once they are spread apart.
        self._origin = min(0.0, self.distinct[0] - self._widths[0])

    @property
    def scales(self) -> list[Scale]:
        return ["plain", "log", "ranks"] if self.distinct[0] >= 0 else ["plain", "ranks"]

    def ranks(self, values: Array, luck: Array) -> Array:
        """From 0 to 1."""
        at = np.searchsorted(self._midpoints, values)
        return np.asarray((self._below[at] + luck * self._counts[at]) / self._total)

    def at_ranks(self, ranks: Array) -> Array:
        return self.distinct[np.searchsorted(self._below[1:], ranks * self._total, side="right")]

    def onto(self, scale: Scale, values: Array, luck: Array) -> Array:
        if scale == "ranks":
            return normal_scores(self.ranks(values, luck))
        spread = values + (luck - 0.5) * self._widths[np.searchsorted(self._midpoints, values)]
        return np.asarray(np.log(spread - self._origin) if scale == "log" else spread)

    def back_from(self, scale: Scale, scaled: Array) -> Array:
        if scale == "ranks":
            return self.at_ranks(ndtr(scaled))
        midpoints = np.log(self._midpoints - self._origin) if scale == "log" else self._midpoints
        return self.distinct[np.searchsorted(midpoints, scaled)]


def normal_scores(ranks: Array) -> Array:
    return np.asarray(ndtri(ranks.clip(_EXTREME_RANK, 1 - _EXTREME_RANK)))


def entropy(values: Array) -> float:
    """Vasicek's estimate from the spacings of the sorted values, up to a constant."""
    ordered = np.sort(values)
    reach = max(1, int(np.sqrt(len(values)) / 2))
    spacings = (ordered[reach:] - ordered[:-reach]) * len(values) / reach
    return float(np.log(np.maximum(spacings, np.finfo(float).tiny)).mean())
