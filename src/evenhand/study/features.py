"""From encoded rows to the features that a network or forest reads, and gradients on the way back."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.domain.twins import Grid
from evenhand.models.base import as_matrix
from evenhand.numerics.arrays import Array, Rows, differ

_PROBES = 64  # values of each number that are tried, both evenly spaced and from the sample
_LINEAR_WITHIN = 1e-6


def slope_slots(schema: Schema) -> Array:
    """Where each column starts in a gradient, and then the gradient's length.

    A number has one slot, for the slope of one step. A category has one for each level.
    """
    widths = np.where(schema.is_category, schema.span + 1, 1).astype(int)
    return np.concatenate([[0], np.cumsum(widths)])


class _Lookup(NamedTuple):
    """The features that a category sets."""

    features: Array
    by_level: Array  # levels by features


class _Line(NamedTuple):
    """The features that are linear in a number. Each array has one entry for each feature."""

    features: Array
    slope: Array
    offset: Array
    when_missing: Array


class Features:
    """Computes the features (rows by `width`) that the model's own transformers would give, mostly without them.

    Each feature depends on one column, so one call of the transformers, with each column varied in turn, shows how:
    as a lookup by category, a copy of a number, or a line. Where a column is none of these, or a row lies outside
    the probed range, the transformers run after all. With `exact`, they also run in place of a line, whose rounding
    could move a row across a tree's split.
    """

    def __init__(
        self,
        schema: Schema,
        inputs: list[int],
        transform: Callable[[pd.DataFrame], Array],
        sample: Rows,
        *,
        exact: bool,
    ) -> None:
        self._schema = schema
        self._inputs = inputs
        self._transform = transform
        self._exact = exact
        self._template = sample[0]
        self._template_features = self._run_transformers(sample[:1])[0]
        self.width = len(self._template_features)

        self._lookups: dict[int, _Lookup] = {}  # by column
        self._lines: dict[int, _Line] = {}  # by column
        self._copies: dict[int, int] = {}  # each feature that equals a column, and that column
        self._all_understood = True
        self._slots = slope_slots(schema)
        self.jacobian: Array | None = np.zeros((self.width, self._slots[-1]), dtype=np.float32)
        """Features by slots, or None if some feature is not linear."""
        self._probe(sample)

        self._only_copies = len(self._copies) == self.width
        self._sources = np.array([self._copies.get(feature, 0) for feature in range(self.width)])
        self._same_order = np.array_equal(self._sources, np.arange(len(schema)))
        self._numbers = [column for column in inputs if schema.columns[column].numeric]

    def for_schema(self, schema: Schema, sample: Rows) -> Features:
        return Features(schema, self._inputs, self._transform, sample, exact=self._exact)

    def __call__(self, rows: Rows) -> Array:
        if self._needs_transformers(rows):
            return self._run_transformers(rows)
        if self._only_copies:
            return rows if self._same_order else rows.take(self._sources, axis=1)
        features = np.tile(self._template_features, (len(rows), 1))
        features[:, list(self._copies)] = rows[:, list(self._copies.values())]
        for column, lookup in self._lookups.items():
            features[:, lookup.features] = lookup.by_level[rows[:, column].astype(np.intp)]
        for column, line in self._lines.items():
            values = rows[:, column, None]
            features[:, line.features] = np.where(
                np.isnan(values), line.when_missing, values * line.slope + line.offset
            )
        return features

    def to_slots(self, gradient: Array) -> Array:
        """A gradient as rows by features, turned into rows by slots."""
        assert self.jacobian is not None
        if self._only_copies and self._same_order and self._slots[-1] == self.width:
            return gradient * self.jacobian.diagonal()
        return gradient @ self.jacobian

    def of_twins(self, grid: Grid) -> tuple[Array, Array]:
        """Which features differ among twins, and their values for each entry of the grid's table."""
        rows = np.tile(self._template, (len(grid.table), 1))
        rows[:, grid.columns] = grid.table
        features = self(rows)
        varied = np.flatnonzero(differ(features, features[0]).any(axis=0))
        return varied, features[:, varied]

    def _needs_transformers(self, rows: Rows) -> bool:
        if not self._all_understood:
            return True
        if self._transform is as_matrix:  # it changes no number, inside the probed range or outside
            return False
        return bool(self._schema.outside(rows)[:, self._numbers].any())

    def _run_transformers(self, rows: Rows) -> Array:
        return self._transform(self._schema.decode(rows, self._inputs))

    def _probe(self, sample: Rows) -> None:
        """Varies one column at a time in the template row, and records what each does to the features."""
        tried = {column: self._values_to_try(column, sample) for column in self._inputs}
        blocks = []
        for column, values in tried.items():
            block = np.tile(self._template, (len(values), 1))
            block[:, column] = values
            blocks.append(block)
        ends = np.cumsum([len(block) for block in blocks])
        responses = np.split(self._run_transformers(np.vstack(blocks)), ends[:-1])
        for (column, values), response in zip(tried.items(), responses, strict=True):
            self._record(column, values, response)

    def _values_to_try(self, position: int, sample: Rows) -> Array:
        column = self._schema.columns[position]
        if column.kind == "category":
            return np.arange(len(column.values), dtype=float)
        if column.kind == "carried":
            return sample[:_PROBES, position]
        spaced = self._schema.snap(np.linspace(column.low, column.high, _PROBES), np.array(position))
        # Zero is special to a sparse matrix, where XGBoost reads it as missing.
        values = np.unique([column.low, column.high, 0.0, *spaced, *sample[:_PROBES, position]])
        values = values[(values >= column.low) & (values <= column.high)]
        return np.append(values, np.nan) if column.missing else values

    def _record(self, position: int, values: Array, response: Array) -> None:
        """`response` holds all features (values by `width`) for each of the column's tried values."""
        column = self._schema.columns[position]
        moved = np.flatnonzero(differ(response, self._template_features).any(axis=0))
        response = response[:, moved]
        if column.kind == "category":
            self._lookups[position] = _Lookup(moved, response)
            self._set_slopes(position, moved, response[: int(column.high) + 1].T)
        elif column.kind == "carried":
            if column.read:
                self._all_understood = False
        elif len(moved):
            self._record_number(position, values, moved, response)
        elif self._transform is as_matrix:
            # A column with one value in the domain shows no effect here, yet a real row may hold another.
            self._copies[self._inputs.index(position)] = position

    def _record_number(self, position: int, values: Array, moved: Array, response: Array) -> None:
        present = ~np.isnan(values)
        x = values[present]
        y = response[present]
        slope = (y[-1] - y[0]) / (x[-1] - x[0] or 1)
        offset = y[0] - slope * x[0]
        self._set_slopes(position, moved, slope[:, None] * self._schema.step[position])
        if not differ(response, values[:, None]).any():
            self._copies |= dict.fromkeys(moved.tolist(), position)
        elif not np.allclose(x[:, None] * slope + offset, y, rtol=_LINEAR_WITHIN, atol=_LINEAR_WITHIN):
            self._all_understood = False
            self.jacobian = None
        elif self._exact:
            self._all_understood = False
        else:
            self._lines[position] = _Line(moved, slope, offset, when_missing=response[-1])

    def _set_slopes(self, position: int, features: Array, slopes: Array) -> None:
        """`slopes` is features by the column's slots."""
        if self.jacobian is not None:
            first = self._slots[position]
            self.jacobian[features, first : first + slopes.shape[1]] = np.nan_to_num(slopes)
