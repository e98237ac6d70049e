"""From encoded rows to the features that a network or forest reads, and gradients on the way back."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.domain.twins import Grid
from evenhand.models.base import as_matrix
from evenhand.numerics.arrays import Array, Rows, differ

_PROBES = 64


def slope_slots(schema: Schema) -> Array:
    """Where each column starts in a gradient. A number has one slot, per step; a category has one per level."""
    widths = np.where(schema.is_category, schema.span + 1, 1).astype(int)
    return np.concatenate([[0], np.cumsum(widths)])


class Features:
    """Each feature depends on one column, so a few calls of the model's own transformers tabulate them all.

    Where a column is neither a category nor linear, or a row lies outside the probed range, the transformers run.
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
        self._base = self._run(sample[:1])[0]
        self.width = len(self._base)
        self._tables: dict[int, tuple[Array, Array]] = {}
        self._lines: dict[int, tuple[Array, Array, Array, Array]] = {}
        self._copies: dict[int, int] = {}  # feature to the column that it equals
        self._tabulated = True
        self._slots = slope_slots(schema)
        self.jacobian: Array | None = np.zeros((self.width, self._slots[-1]), dtype=np.float32)
        probes = {at: self._probe_values(at, sample) for at in inputs}
        rows = np.tile(self._template, (sum(map(len, probes.values())), 1))
        starts = np.cumsum([0, *map(len, probes.values())])
        for start, (at, values) in zip(starts, probes.items(), strict=False):
            rows[start : start + len(values), at] = values
        answers = self._run(rows)
        for start, (at, values) in zip(starts, probes.items(), strict=False):
            self._tabulate(at, values, answers[start : start + len(values)])
        self._only_copies = len(self._copies) == self.width
        self._sources = np.array([self._copies.get(feature, 0) for feature in range(self.width)])
        self._same_order = np.array_equal(self._sources, np.arange(len(schema)))
        self._numbers = [at for at in inputs if schema.columns[at].numeric]

    def for_schema(self, schema: Schema, sample: Rows) -> Features:
        return Features(schema, self._inputs, self._transform, sample, exact=self._exact)

    def _run(self, rows: Rows) -> Array:
        return self._transform(self._schema.decode(rows, self._inputs))

    def _probe_values(self, at: int, sample: Rows) -> Array:
        column = self._schema.columns[at]
        if column.kind == "category":
            return np.arange(len(column.values), dtype=float)
        if column.kind == "carried":
            return sample[:_PROBES, at]
        spaced = self._schema.snap(np.linspace(column.low, column.high, _PROBES), np.array(at))
        # Zero is special to a sparse matrix, where XGBoost reads it as missing.
        values = np.unique([column.low, column.high, 0.0, *spaced, *sample[:_PROBES, at]])
        values = values[(values >= column.low) & (values <= column.high)]
        return np.append(values, np.nan) if column.missing else values

    def _tabulate(self, at: int, values: Array, answers: Array) -> None:
        column = self._schema.columns[at]
        slot = self._slots[at]
        features = np.flatnonzero(differ(answers, self._base).any(axis=0))
        answers = answers[:, features]
        if column.kind == "category":
            self._tables[at] = features, answers
            self._set_slopes(features, slot, answers[: int(column.high) + 1].T)
            return
        if column.kind == "carried" or not len(features):
            # A column with one value in the domain shows no effect here, yet a real row may hold another.
            if self._transform is as_matrix and column.numeric:
                self._copies[self._inputs.index(at)] = at
            elif column.kind == "carried" and column.read:
                self._tabulated = False
            return
        present = ~np.isnan(values)
        x = values[present]
        y = answers[present]
        slope = (y[-1] - y[0]) / (x[-1] - x[0] or 1)
        offset = y[0] - slope * x[0]
        self._set_slopes(features, slot, slope[:, None] * self._schema.step[at])
        if not differ(answers, values[:, None]).any():
            self._copies |= dict.fromkeys(features.tolist(), at)
        elif not np.allclose(x[:, None] * slope + offset, y, rtol=1e-6, atol=1e-6):
            self._tabulated = False
            self.jacobian = None
        elif self._exact:
            self._tabulated = False
        else:
            self._lines[at] = features, slope, offset, answers[-1]

    def _set_slopes(self, features: Array, slot: int, slopes: Array) -> None:
        if self.jacobian is not None:
            self.jacobian[features, slot : slot + slopes.shape[1]] = np.nan_to_num(slopes)

    def __call__(self, rows: Rows) -> Array:
        if not self._tabulated or (
            self._transform is not as_matrix and self._schema.outside(rows)[:, self._numbers].any()
        ):
            return self._run(rows)
        if self._only_copies:
            return rows if self._same_order else rows.take(self._sources, axis=1)
        features = np.tile(self._base, (len(rows), 1))
        features[:, list(self._copies)] = rows[:, list(self._copies.values())]
        for at, (targets, table) in self._tables.items():
            features[:, targets] = table[rows[:, at].astype(np.intp)]
        for at, (targets, slope, offset, when_missing) in self._lines.items():
            values = rows[:, at, None]
            features[:, targets] = np.where(np.isnan(values), when_missing, values * slope + offset)
        return features

    def to_slots(self, gradient: Array) -> Array:
        """A gradient by feature, as one by column."""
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
