"""The chance of each of a few classes, as a tree of choices between two halves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from evenhand.indirect.design import Design, Sparse
from evenhand.indirect.people import Sample, Trip
from evenhand.indirect.regression import fit
from evenhand.numerics.arrays import Array

_MOST_RESPONSES = 12
_SUREST = 30  # in log-odds, so that no chance is exactly 0


class Classes:
    """`classes` numbers each row's, from 0. Neighbours in that order share a branch."""

    def __init__(self, classes: Array, design: Design, rows: Sparse, sample: Sample, rng: np.random.Generator) -> None:
        sizes = np.bincount(classes)
        self._count = len(sizes)
        self._splits = list(_splits(sizes, 0, len(sizes)))
        self.regressions = []
        for low, middle, high in self._splits:
            within = np.flatnonzero((classes >= low) & (classes < high))
            is_upper = classes[within] >= middle
            self.regressions.append(fit("log odds", is_upper, design, rows.take(within), sample.take(within), rng))

    def chances(self, rows: Sparse, version: Array, group: Array) -> Array:
        """Shape (classes, rows)."""
        return self._from_log_odds([each.at(rows, version, group) for each in self.regressions], len(group))

    def chances_at_target(self, rows: Sparse, trip: Trip) -> Array:
        return self._from_log_odds([each.at_target(rows, trip) for each in self.regressions], len(trip.group))

    def _from_log_odds(self, log_odds: Sequence[Array], row_count: int) -> Array:
        chances = np.ones((self._count, row_count))
        for (low, middle, high), of_upper in zip(self._splits, log_odds, strict=True):
            upper = expit(of_upper.clip(-_SUREST, _SUREST))
            chances[low:middle] *= 1 - upper
            chances[middle:high] *= upper
        return chances


def indicators(classes: Array) -> Array:
    """Responses that describe the classes, shape (responses, rows). The first class follows from the others."""
    return np.asarray(classes == np.arange(1, max(min(classes.max(), _MOST_RESPONSES), 1) + 1)[:, None], dtype=float)


def _splits(sizes: Array, low: int, high: int) -> Iterator[tuple[int, int, int]]:
    """Each splits the classes from `low` up to `high` at `middle`, with the rows as even as can be."""
    if high - low < 2:
        return
    below = np.cumsum(sizes[low:high])
    middle = low + 1 + int(np.abs(below[:-1] - below[-1] / 2).argmin())
    yield low, middle, high
    yield from _splits(sizes, low, middle)
    yield from _splits(sizes, middle, high)
