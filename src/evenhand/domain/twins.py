"""Twins: a row with other values in the protected columns and their links, all else identical."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.summary import Definition

MAX_TWINS = 10_000


@dataclass(frozen=True)
class Grid:
    """Rows and their twins, without the copies: twin (i, j) is row i with `table[index[i, j]]` in `columns`.

    Slot 0 of a whole grid is the row itself, and -1 is no twin. The table holds every row's own values.
    """

    rows: Rows
    columns: Array
    table: Array
    index: Array

    def pick(self, at: Array, slots: Array) -> Rows:
        picked = self.rows[at]
        picked[:, self.columns] = self.table[self.index[at, slots]]
        return picked

    def slots_like(self, others: Rows, positions: Array) -> Array:
        """Each row's twin that equals the other row in the given columns; the row itself if there is none."""
        alike = self.index >= 0
        for position in positions:
            alike &= self.table[:, list(self.columns).index(position)].take(self.index) == others[:, position, None]
        slots: Array = alike.argmax(axis=1)
        return slots

    def part(self, at: Array | slice, slots: Array | slice = slice(None)) -> Grid:
        return Grid(self.rows[at], self.columns, self.table, self.index[at][:, slots])


class Twins:
    def __init__(self, attributes: Sequence[Attribute]) -> None:
        self.attributes = tuple(attributes)
        self.names = [attribute.name for attribute in attributes]
        self.protected = np.array([attribute.position for attribute in attributes])
        self.columns = np.array([position for attribute in attributes for position in attribute.positions])
        self.size = math.prod(len(attribute.values) for attribute in attributes)
        if len(set(self.columns)) < len(self.columns):
            raise ConfigError(
                "A linked column is also protected, or linked twice. Let each column follow one attribute."
            )
        if self.size > MAX_TWINS:
            sizes = " x ".join(f"{len(attribute.values)} ({attribute.name})" for attribute in attributes)
            raise ConfigError(
                f"Each row would have {self.size:,} twins: {sizes}. The limit is {MAX_TWINS:,}. Test fewer attributes "
                "together, or narrow one under [twins.NAME] with values = [...] or within = N."
            )

    def definition(self) -> dict[str, Definition]:
        return {attribute.name: attribute.definition for attribute in self.attributes}

    def grid(self, rows: Rows) -> tuple[Grid, Array]:
        """All twins of the rows, and which attributes each slot changes (slots by attributes)."""
        parts = [attribute.variants(rows[:, attribute.positions]) for attribute in self.attributes]
        tables, slots, patterns = ([part[at] for part in parts] for at in range(3))
        # The longest table varies fastest, so that a tree's split on it sends long runs of twins each way.
        order = sorted(range(len(parts)), key=lambda at: len(tables[at]))
        strides = {at: math.prod(len(tables[later]) for later in order[rank + 1 :]) for rank, at in enumerate(order)}
        scaled = [np.where(slot < 0, -(2**56), slot * strides[at]) for at, slot in enumerate(slots)]
        counts = [len(slot) for slot in slots]
        if math.prod(counts) < len(rows):
            index = _combine(scaled, list(np.indices(counts).reshape(len(counts), -1)))
            used, index = _compact(index, math.prod(map(len, tables)))
            index = index.take(np.ravel_multi_index(patterns, counts), axis=0)
        else:
            used, index = _compact(_combine(scaled, patterns), math.prod(map(len, tables)))
        table = np.hstack([table[used // strides[at] % len(table)] for at, table in enumerate(tables)])
        changes = np.indices([slot.shape[1] for slot in slots]).reshape(len(slots), -1).T > 0
        return Grid(rows, self.columns, table, index), changes

    def assign(self, rows: Rows, values: Array) -> Rows:
        """The twins of the rows that hold the given protected values (rows by attributes)."""
        twins = rows.copy()
        for at, attribute in enumerate(self.attributes):
            if attribute.links:
                twins[:, attribute.positions] = attribute.assign(rows[:, attribute.positions], values[:, at])
            else:
                twins[:, attribute.position] = values[:, at]
        return twins

    def conform(self, rows: Rows) -> Rows:
        """Generated rows made consistent: each holds a compared value, and its links agree with it."""
        rows = rows.copy()
        for attribute in self.attributes:
            own = rows[:, attribute.position]
            if attribute.window:
                own[np.isnan(own)] = attribute.column.low
            else:
                middles = (attribute.values[1:] + attribute.values[:-1]) / 2
                own[:] = attribute.values[np.searchsorted(middles, own)]
            for link in attribute.links:
                rows[:, link.column] = link.follow(own, rows[:, link.column])
        return rows

    def randomised(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Uniform rows, changed in place so that their protected values are even over the compared ones."""
        for attribute in self.attributes:
            if not attribute.window:
                rows[:, attribute.position] = attribute.values.take(rng.integers(len(attribute.values), size=len(rows)))
            for link in attribute.links:
                rows[:, link.column] = link.follow(rows[:, attribute.position], rows[:, link.column])
        return rows

    def canonical(self, rows: Rows, *, keep_windows: bool = False) -> Rows:
        """One row for all rows that are twins of each other."""
        rows = rows.copy()
        for attribute in self.attributes:
            if attribute.window and keep_windows:
                continue
            rows[:, attribute.position] = 0
            for link in attribute.links:
                anchor = np.full(len(rows), getattr(link, "keys", attribute.values)[0])
                rows[:, link.column] = link.follow(anchor, rows[:, link.column])
        return rows

    def extremes(self) -> tuple[Array, Array]:
        """Each attribute's first and last value."""
        ends = [
            (each.column.low, each.column.high) if each.window else each.values[[0, -1]] for each in self.attributes
        ]
        lowest, highest = np.array(ends).T
        return lowest, highest

    def changed(self, rows: Rows, twins: Rows) -> Array:
        """Which attributes differ within each pair (pairs by attributes)."""
        return differ(rows[:, self.protected], twins[:, self.protected])


def _combine(scaled: list[Array], patterns: list[Array]) -> Array:
    index = scaled[0][patterns[0]]
    for slots, pattern in zip(scaled[1:], patterns[1:], strict=True):
        index = (index[:, :, None] + slots[pattern][:, None, :]).reshape(len(index), -1)
    return index


def _compact(index: Array, size: int) -> tuple[Array, Array]:
    """Keeps the table no longer than the index, when own values lie off the compared ones."""
    if size <= max(index.size, 256):
        return np.arange(size), np.maximum(index, -1).astype(np.int32)
    used = np.unique(index[index >= 0])
    return used, np.where(index < 0, -1, np.searchsorted(used, index)).astype(np.int32)
