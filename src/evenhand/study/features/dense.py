"""Every feature of each row, as the model's transformers would give them, and gradients on the way back."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.domain.twins import Grid
from evenhand.models.base import as_matrix
from evenhand.numerics.arrays import Array, Rows, differ, ranked
from evenhand.numerics.jit import compiled
from evenhand.study.features.probing import Line, Lookup, Transformers, probe

_CELLS_AT_ONCE = 4_000_000


def slope_slots(schema: Schema) -> Array:
    """Where each column starts in a gradient, and then the gradient's length.

    A number has one slot, for the slope of one step. A category has one for each level.
    """
    widths = np.where(schema.is_category, schema.span + 1, 1).astype(int)
    return np.concatenate([[0], np.cumsum(widths)])


class Features:
    """Computes the features (rows by `width`) that the model's own transformers would give, mostly without them.

    Probing shows each column's features to be a lookup by category, a copy of a number, or a line. Where a column is
    none of these, or a row lies outside the probed range, the transformers run after all. With `exact`, they also run
    in place of a line, whose rounding could move a row across a tree's split.
    """

    def __init__(self, transformers: Transformers, sample: Rows, *, exact: bool) -> None:
        self._transformers = transformers
        self._schema = schema = transformers.schema
        self._exact = exact
        self._effects = effects = probe(transformers, sample)
        self.width = len(effects.template_features)
        self.has_slopes = not effects.has_curves

        # The columns of each kind are joined, so that a wide table takes no more steps than a narrow one.
        self._categories = np.array(list(effects.lookups), dtype=int)
        self._first_levels = np.cumsum([0, *(lookup.level_count for lookup in effects.lookups.values())])[:-1]
        self._lookup = Lookup.joined(list(effects.lookups.values()))
        self._line = Line.joined(list(effects.lines.values()))
        features_by_line = [len(line.features) for line in effects.lines.values()]
        self._line_columns = np.repeat(np.array(list(effects.lines), dtype=int), features_by_line)
        self._copied_features = np.array(list(effects.copies), dtype=int)
        self._copied_columns = np.array(list(effects.copies.values()), dtype=int)
        self._only_copies = len(effects.copies) == self.width
        self._sources = self._copied_columns[np.argsort(self._copied_features)]
        self._is_the_row = self._only_copies and np.array_equal(self._sources, np.arange(len(schema)))
        self._is_number = np.zeros(len(schema), dtype=bool)
        self._is_number[[column for column in transformers.inputs if schema.columns[column].numeric]] = True

    def for_schema(self, schema: Schema, sample: Rows) -> Self:
        return type(self)(replace(self._transformers, schema=schema), sample, exact=self._exact)

    def __call__(self, rows: Rows) -> Array:
        if self._needs_transformers(rows):
            return self._transformers(rows)
        if self._only_copies:
            return rows if self._is_the_row else rows.take(self._sources, axis=1)
        features = np.tile(self._effects.template_features, (len(rows), 1))
        features[:, self._copied_features] = rows[:, self._copied_columns]
        if len(self._categories):
            self._look_up_categories(rows, features)
        features[:, self._line.features] = self._on_lines(rows)
        return features

    def of_twins(self, grid: Grid) -> tuple[Array, Array]:
        """Which features differ among twins, and their values for each entry of the grid's table."""
        # Under a formula the table has an entry for each twin, so only a part of it is ever held at full width.
        count = 1 + len(grid.table) * max(self.width, len(self._schema)) // _CELLS_AT_ONCE
        first = None
        parts = []
        for entries in np.array_split(grid.table, min(count, len(grid.table))):
            rows = np.tile(self._effects.template, (len(entries), 1))
            rows[:, grid.columns] = entries
            features = self(rows)
            first = features[0].copy() if first is None else first
            moved = np.flatnonzero(differ(features, first).any(axis=0))
            parts.append((moved, features[:, moved]))
        assert first is not None
        varied = np.unique(np.concatenate([moved for moved, _ in parts]))
        table = np.tile(first[varied], (len(grid.table), 1))
        for (moved, values), into in zip(parts, np.array_split(table, len(parts)), strict=True):
            into[:, np.searchsorted(varied, moved)] = values
        return varied, table

    def to_slots(self, gradient: Array) -> Array:
        """A gradient as rows by features, turned into rows by slots."""
        by_slot: Array
        if self._is_the_row:
            by_slot = gradient * self._schema.step.astype(np.float32)
        else:
            by_slot = np.ascontiguousarray(gradient @ self._jacobian)
        return by_slot

    def _needs_transformers(self, rows: Rows) -> bool:
        if self._effects.has_curves or self._effects.reads_carried:
            return True
        if self._transformers.transform is as_matrix:  # it changes no number, inside the probed range or outside
            return False
        return bool((self._schema.outside(rows) & self._is_number).any())

    def _look_up_categories(self, rows: Rows, features: Array) -> None:
        """Makes, in place, the changes to the template's features that each row's levels bring."""
        starts, changed, values = self._lookup
        levels = rows.take(self._categories, axis=1).astype(np.intp) + self._first_levels
        _make_changes(features, starts[:-1].take(levels), starts[1:].take(levels), changed, values)

    def _on_lines(self, rows: Rows) -> Array:
        """The features that are linear in a number, shape (rows, those features)."""
        line = self._line
        if self._exact and len(line.features):
            return self._exactly_on_lines(rows)
        values = rows.take(self._line_columns, axis=1)
        return np.where(np.isnan(values), line.when_missing, values * line.slope + line.offset)

    def _exactly_on_lines(self, rows: Rows) -> Array:
        """The transformers get each column's distinct values once, side by side in the same rows."""
        columns, place_of_feature = np.unique(self._line_columns, return_inverse=True)
        distinct = [ranked(values) for values in rows.T[columns]]
        packed = np.tile(self._effects.template, (max(len(values) for values, _ in distinct), 1))
        for column, (values, _) in zip(columns, distinct, strict=True):
            packed[: len(values), column] = values
        packed_rows = np.array([packed_row for _, packed_row in distinct])[place_of_feature]
        return np.take_along_axis(self._transformed(packed, self._line.features), packed_rows.T, axis=0)

    def _transformed(self, rows: Rows, wanted: Array) -> Array:
        """Some of the features, from the transformers themselves."""
        parts = self._transformers.in_parts(rows, len(self._effects.template_features))
        return np.vstack([part.take(wanted, axis=1) for part in parts])

    @cached_property
    def _jacobian(self) -> Any:
        """A sparse matrix of features by slots."""
        from scipy.sparse import coo_array

        effects = self._effects
        step = self._schema.step
        slots = slope_slots(self._schema)
        entries = [
            (step[self._copied_columns], self._copied_features, slots[self._copied_columns]),
            (self._line.slope * step[self._line_columns], self._line.features, slots[self._line_columns]),
        ]
        for column, lookup in effects.lookups.items():
            moved = np.unique(lookup.features)
            in_domain = lookup.by_level(moved, effects.template_features)[: slots[column + 1] - slots[column]]
            levels, places = np.nonzero(in_domain)
            entries.append((in_domain[levels, places], moved[places], slots[column] + levels))
        slopes, features, own_slots = (np.concatenate(parts) for parts in zip(*entries, strict=True))
        finite_slopes = np.nan_to_num(slopes).astype(np.float32)
        return coo_array((finite_slopes, (features, own_slots)), shape=(self.width, slots[-1])).tocsc()


@compiled
def _make_changes(features: Array, firsts: Array, ends: Array, changed: Array, values: Array) -> None:
    """`firsts` and `ends`, each of shape (rows, categories), bound each level's changes in a `Lookup`."""
    for row in range(firsts.shape[0]):
        for place in range(firsts.shape[1]):
            for change in range(np.uint64(firsts[row, place]), np.uint64(ends[row, place])):
                features[row, np.uint64(changed[change])] = values[change]
