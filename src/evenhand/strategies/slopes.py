"""Turns gradients into moves, for numbers and categories alike."""

from __future__ import annotations

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.features import slope_slots


class Mover:
    """Moves rows on their free columns. Gradients are laid out as in `slope_slots`."""

    def __init__(self, space: Space, rng: np.random.Generator, columns: Array | None = None) -> None:
        self.space = space
        self._schema = space.schema
        self._rng = rng
        self.free = space.free if columns is None else columns
        slots = slope_slots(space.schema)
        self._starts = slots[self.free]
        self._categories = [
            (at, column, slice(slots[column], slots[column + 1]))
            for at, column in enumerate(self.free)
            if space.schema.is_category[column]
        ]

    def _level_changes(self, gradient: Array, rows: Rows, column: int, slots: slice) -> Array:
        levels = gradient[:, slots]
        changes: Array = levels - np.take_along_axis(levels, rows[:, column, None].astype(np.intp), axis=1)
        return changes

    def sizes(self, gradient: Array, rows: Rows) -> Array:
        """How much a step on each free column changes the output."""
        sizes: Array = np.abs(gradient.take(self._starts, axis=1))
        for at, column, slots in self._categories:
            changes = np.abs(self._level_changes(gradient, rows, column, slots))
            sizes[:, at] = changes.sum(axis=1) / np.maximum((changes > 0).sum(axis=1), 1)
        return sizes

    def inverse_weights(self, own: Array, partner: Array, rows: Rows, smoothing: float) -> Array:
        """The papers' choice for a local step: the less a column matters to either row, the likelier."""
        weights: Array = 1 / (self.sizes(own, rows) + self.sizes(partner, rows) + smoothing)
        return weights

    def uphill(self, rows: Rows, own: Array, partner: Array) -> tuple[Rows, Array]:
        """One step on every column where both gradients rise the same way, and the steps taken.

        A category goes to the level that raises both most.
        """
        signs = np.sign(own.take(self._starts, axis=1))
        steps = np.where(signs == np.sign(partner.take(self._starts, axis=1)), signs, 0)
        values = self._schema.moved(rows[:, self.free], self.free, steps, self._rng)
        for at, column, slots in self._categories:
            gains = np.minimum(*(self._level_changes(side, rows, column, slots) for side in (own, partner)))
            values[:, at] = np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), rows[:, column])
            steps[:, at] = values[:, at] - rows[:, column]
        return self._with(rows, values), steps

    def step_one(self, rows: Rows, picks: Array, directions: Array | None = None) -> Rows:
        """One step on one free column per row, in a random direction unless given."""
        each = np.arange(len(rows))
        columns = self.free[picks]
        if directions is None:
            directions = self._rng.integers(2, size=len(rows)) * 2 - 1
        moved = rows.copy()
        moved[each, columns] = self._schema.moved(rows[each, columns], columns, directions, self._rng)
        return self.space.relink(moved)

    def step_all(self, rows: Rows, steps: Array) -> Rows:
        return self._with(rows, self._schema.moved(rows[:, self.free], self.free, steps, self._rng))

    def _with(self, rows: Rows, values: Array) -> Rows:
        moved = rows.copy()
        moved[:, self.free] = values
        return self.space.relink(moved)
