"""Takes people to another group: each shifted column in turn, given the held columns and the earlier shifted ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evenhand.indirect.basis import Basis
from evenhand.indirect.categories import CategoryMover
from evenhand.indirect.numbers import NumberMover
from evenhand.indirect.people import FOLDS, LUCKS, Sample, Trip
from evenhand.numerics.arrays import Array, differ
from evenhand.study.subject import slices

_CELLS_AT_A_TIME = 400_000


class Route(NamedTuple):
    """Some of the sample's rows, each with a group to go to and the version of the fit that takes it there."""

    rows: Array
    target: Array
    version: Array


class Transport:
    """`values` holds the shifted columns, shape (rows, shifted). They are the last variables of `bases`."""

    def __init__(self, values: Array, bases: Sequence[Basis], sample: Sample, rng: np.random.Generator) -> None:
        self._values = values
        self._bases = bases
        self._sample = sample
        self._first_shifted = len(bases) - values.shape[1]
        self._luck = rng.random((values.shape[1], len(values), LUCKS))
        self._movers: list[CategoryMover | NumberMover] = []
        for number, own in enumerate(values.T, start=self._first_shifted):
            mover = CategoryMover if bases[number].knots is None else NumberMover
            self._movers.append(mover(own, bases, range(number), sample, rng))

    def move(self, route: Route) -> Array:
        """The shifted columns on arrival, shape (the route's rows, shifted)."""
        moved = self._values[route.rows]
        for part in slices(len(moved), max(1000, _CELLS_AT_A_TIME // len(self._bases))):
            self._move_in_place(moved[part], Route(*(array[part] for array in route)))
        return moved

    def _move_in_place(self, moved: Array, route: Route) -> None:
        before = self._sample.places[route.rows]
        after = before.copy()
        group = self._sample.group[route.rows]
        may_move = route.version >= FOLDS
        for column, mover in enumerate(self._movers):
            may_move |= mover.has_effect
            people = np.flatnonzero(may_move)
            if not len(people):
                continue
            trip = Trip(before, after, group, route.target, route.version, self._luck[column, route.rows])
            arrived = mover.move(moved[people, column], trip if may_move.all() else trip.take(people))
            changed = people[differ(arrived, moved[people, column])]
            moved[people, column] = arrived
            number = self._first_shifted + column
            after[changed, number] = self._bases[number].places(moved[changed, column])
