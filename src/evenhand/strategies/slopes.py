"""Turns gradients into moves, for numbers and categories alike."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.features import slope_slots


class _Category(NamedTuple):
    """Where a free category is found in three kinds of array."""

    place: int  # among the free columns
    column: int  # in a row
    slots: slice  # in a gradient, one for each level

    def level_changes(self, gradient: Array, rows: Rows) -> Array:
        """(rows, levels): how the output would change if each row took that level in place of its own."""
        levels = gradient[:, self.slots]
        own_levels = rows[:, self.column, None].astype(np.intp)
        changes: Array = levels - np.take_along_axis(levels, own_levels, axis=1)
        return changes


class Mover:
    """Moves rows on their free columns, or else on the given `columns`, and keeps their links consistent.

    A gradient is (rows, slots), laid out as in `slope_slots`.
    """

    def __init__(self, space: Space, rng: np.random.Generator, columns: Array | None = None) -> None:
        self.space = space
        self.free = space.free if columns is None else columns
        self._schema = space.schema
        self._rng = rng
        slots = slope_slots(space.schema)
        self._first_slots = slots[self.free]
        self._categories = [
            _Category(place, column, slice(slots[column], slots[column + 1]))
            for place, column in enumerate(self.free)
            if space.schema.is_category[column]
        ]

    def sizes(self, gradient: Array, rows: Rows) -> Array:
        """(rows, free): how much a step on each column changes the output. A category has its levels' mean."""
        sizes: Array = np.abs(gradient.take(self._first_slots, axis=1))
        for category in self._categories:
            changes = np.abs(category.level_changes(gradient, rows))
            changing_levels = (changes > 0).sum(axis=1)
            sizes[:, category.place] = changes.sum(axis=1) / np.maximum(changing_levels, 1)
        return sizes

    def inverse_weights(self, own: Array, partner: Array, rows: Rows, smoothing: float) -> Array:
        """(rows, free): weights for a local step. The less a column matters to both gradients, the heavier it is."""
        weights: Array = 1 / (self.sizes(own, rows) + self.sizes(partner, rows) + smoothing)
        return weights

    def uphill(self, rows: Rows, own: Array, partner: Array) -> tuple[Rows, Array]:
        """The rows after one step on every column where both gradients rise the same way, and the steps (rows, free).

        A category goes to the level that raises both most.
        """
        own_signs = np.sign(own.take(self._first_slots, axis=1))
        partner_signs = np.sign(partner.take(self._first_slots, axis=1))
        steps = np.where(own_signs == partner_signs, own_signs, 0)
        values = self._schema.moved(rows[:, self.free], self.free, steps, self._rng)
        for category in self._categories:
            gains = np.minimum(category.level_changes(own, rows), category.level_changes(partner, rows))
            old_levels = rows[:, category.column]
            new_levels = np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), old_levels)
            values[:, category.place] = new_levels
            steps[:, category.place] = new_levels - old_levels
        return self._with_values(rows, values), steps

    def step_one(self, rows: Rows, picks: Array, directions: Array | None = None) -> Rows:
        """One step for each row, on the column whose place in `free` is in `picks` (rows,).

        `directions` (rows,) holds 1 or -1. By default they are random.
        """
        row_numbers = np.arange(len(rows))
        columns = self.free[picks]
        if directions is None:
            directions = self._rng.integers(2, size=len(rows)) * 2 - 1
        moved = rows.copy()
        moved[row_numbers, columns] = self._schema.moved(rows[row_numbers, columns], columns, directions, self._rng)
        return self.space.relink(moved)

    def step_all(self, rows: Rows, steps: Array) -> Rows:
        """The rows after `steps` (rows, free), a signed number of steps on each column."""
        values = self._schema.moved(rows[:, self.free], self.free, steps, self._rng)
        return self._with_values(rows, values)

    def _with_values(self, rows: Rows, values: Array) -> Rows:
        moved = rows.copy()
        moved[:, self.free] = values
        return self.space.relink(moved)
