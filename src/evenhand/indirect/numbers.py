"""Moves a number to the same rank in the other group.

Many numbers have heaps: half of all people work 40 hours, and most have no capital gain. So the values are cut into
pieces, which are the heaps and the stretches between them. A rank is the chance of the lower pieces, plus the rank
within one's own. Those on a heap share its ranks by luck.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from evenhand.indirect.basis import Basis
from evenhand.indirect.categories import CategoryMover
from evenhand.indirect.classes import Classes, indicators
from evenhand.indirect.people import Sample, Trip
from evenhand.indirect.regression import keep_effects
from evenhand.indirect.screening import design_for
from evenhand.indirect.stretch import FEWEST_ROWS, FlatStretch, Stretch
from evenhand.numerics.arrays import Array

_FEW_VALUES = 7  # with no more, each is a heap
_LARGE_SHARE = 0.25  # a value so common is a heap
_SMALL_SHARE = 0.1  # one so common is a heap if it towers over its neighbours
_TOWERING = 2


class NumberMover:
    """Whether a value is missing moves first, as a category. Someone who gains a value gets any rank."""

    def __init__(
        self, values: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample, rng: np.random.Generator
    ) -> None:
        is_known = np.isfinite(values)
        known = np.flatnonzero(is_known)
        self._missing = None if is_known.all() else CategoryMover(is_known, bases, inputs, sample, rng)
        self._ranks = _RankMover(values[known], bases, inputs, sample.take(known), rng) if len(known) else None
        self.has_effect = any(part.has_effect for part in (self._missing, self._ranks) if part is not None)
        self._blank = np.nan if self._missing is None else values[~is_known][0]

    def move(self, values: Array, trip: Trip) -> Array:
        if self._ranks is None:
            return values
        if self._missing is None:
            return self._ranks.at_ranks(self._ranks.ranks(values, trip), trip)
        is_known = np.isfinite(values)
        ranks = trip.luck[:, 1].copy()
        ranks[is_known] = self._ranks.ranks(values[is_known], trip.take(is_known))
        with_other_luck = Trip(**vars(trip) | {"luck": trip.luck[:, 2:]})
        will_be_known = self._missing.move(is_known, with_other_luck) == 1
        moved = np.where(is_known, self._blank, values)
        moved[will_be_known] = self._ranks.at_ranks(ranks[will_be_known], trip.take(will_be_known))
        return moved


class _RankMover:
    def __init__(
        self, values: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample, rng: np.random.Generator
    ) -> None:
        self._starts = _starts_of_pieces(values)
        piece = self._piece_of(values)
        self._pieces: list[Stretch | FlatStretch] = []
        for number in range(len(self._starts)):
            within = np.flatnonzero(piece == number)
            if len(within) < FEWEST_ROWS or not np.ptp(values[within]):
                self._pieces.append(FlatStretch(values[within]))
            else:
                self._pieces.append(Stretch(values[within], bases, inputs, sample.take(within), rng))
        regressions = [regression for each in self._pieces for regression in each.regressions]
        self._classes = None
        if len(self._pieces) > 1:
            self._design = design_for(indicators(piece), bases, inputs, sample)
            self._classes = Classes(piece, self._design, self._design.expand(sample.places), sample, rng)
            regressions += self._classes.regressions
        self.has_effect = keep_effects(regressions) or any(each.has_own_shapes for each in self._pieces)

    def _piece_of(self, values: Array) -> Array:
        return np.searchsorted(self._starts[1:], values, side="right")

    def ranks(self, values: Array, trip: Trip) -> Array:
        if self._classes is None:
            return self._pieces[0].ranks(values, trip)
        piece = self._piece_of(values)
        within = np.empty(len(values))
        for number, each in enumerate(self._pieces):
            people = np.flatnonzero(piece == number)
            within[people] = each.ranks(values[people], trip.take(people))
        chances = self._classes.chances(self._design.expand(trip.before), trip.version, trip.group)
        own = (piece, np.arange(len(values)))
        return np.asarray(chances.cumsum(axis=0)[own] - (1 - within) * chances[own])

    def at_ranks(self, ranks: Array, trip: Trip) -> Array:
        if self._classes is None:
            return self._pieces[0].at_ranks(ranks, trip)
        chances = self._classes.chances_at_target(self._design.expand(trip.after), trip)
        running = chances.cumsum(axis=0)
        piece = (running[:-1] < ranks).sum(axis=0)
        reached = (piece, np.arange(len(ranks)))
        within = 1 - (running[reached] - ranks) / chances[reached]
        values = np.empty(len(ranks))
        for number, each in enumerate(self._pieces):
            people = np.flatnonzero(piece == number)
            values[people] = each.at_ranks(within[people], trip.take(people))
        return values


def _starts_of_pieces(values: Array) -> Array:
    """Each piece's lowest value."""
    distinct, counts = np.unique(values, return_counts=True)
    shares = counts / len(values)
    neighbours = np.maximum(np.append(shares[1:], 0), np.append(0, shares[:-1]))
    is_heap = (shares >= _LARGE_SHARE) | ((shares >= _SMALL_SHARE) & (shares >= _TOWERING * neighbours))
    is_heap |= len(distinct) <= _FEW_VALUES
    starts: Array = distinct[is_heap | np.append(True, is_heap[:-1])]
    return starts
