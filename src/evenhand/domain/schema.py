"""The columns of a test: encodes rows, decodes them, and draws and moves them within the domain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.errors import DataError, did_you_mean
from evenhand.numerics.arrays import Array, Rows
from evenhand.summary import ColumnDomain

# The papers step by 1 on integers of up to 200 values. A wider column is crossed in about this many steps.
_UNIT_STEP_SPAN = 250
_STEPS_ACROSS = 50


class Schema:
    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = tuple(columns)
        self.names = [column.name for column in self.columns]
        self.low = np.array([column.low for column in self.columns], dtype=float)
        self.high = np.array([column.high for column in self.columns], dtype=float)
        kinds = np.array([column.kind for column in self.columns])
        self.is_category = kinds == "category"
        self.is_real = kinds == "real"
        self.is_carried = kinds == "carried"
        self.is_read = np.array([column.read for column in self.columns])
        self.span = self.high - self.low
        wide = np.where(self.span > _UNIT_STEP_SPAN, np.round(self.span / _STEPS_ACROSS), 1.0)
        self.step = np.where(self.is_real, self.span / _STEPS_ACROSS, np.where(self.is_category, 1.0, wide))
        self._labels = pd.Index([column.label for column in self.columns], tupleize_cols=False)
        self._plain = [
            column.dtype.name
            if column.numeric and isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"
            else ""
            for column in self.columns
        ]
        self._scale = 10.0 ** np.array([column.decimals for column in self.columns])
        self._single = np.array(
            [str(column.dtype).lower().startswith(("float32", "float[")) for column in self.columns]
        )

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_usable(self) -> Array:
        """Which columns the model reads and a test may vary or measure, shape (columns,)."""
        usable: Array = self.is_read & ~self.is_carried
        return usable

    def index(self, name: str, place: str) -> int:
        if name not in self.names:
            raise DataError(f"{place}: the data has no column {name!r}. {did_you_mean(name, self.names)}")
        return self.names.index(name)

    def covering(self, frame: pd.DataFrame) -> Schema:
        """The same domain, able to encode this frame's values too."""
        return Schema(column.covering(frame[column.label]) for column in self.columns)

    def encode(self, frame: pd.DataFrame) -> Rows:
        rows = np.empty((len(frame), len(self)))
        for position, column in enumerate(self.columns):
            rows[:, position] = column.encode(frame[column.label])
        return rows

    def decode(self, rows: Rows, only: Sequence[int] | None = None) -> pd.DataFrame:
        positions = list(range(len(self)) if only is None else only)
        if len({self._plain[at] for at in positions}) == 1 and (dtype := self._plain[positions[0]]):
            # One block of one dtype is built many times faster than a Series for each column.
            return pd.DataFrame(rows[:, positions].astype(dtype), columns=self._labels[positions], copy=False)
        cells = (
            rows[:, at].astype(self._plain[at]) if self._plain[at] else self.columns[at].decode(rows[:, at])
            for at in positions
        )
        return pd.DataFrame(dict(zip((self.columns[at].label for at in positions), cells, strict=True)), copy=False)

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Rows drawn uniformly from the domain."""
        rows = rng.random((count, len(self)))
        rows *= self.span + ~self.is_real
        if not self.is_real.any():
            np.floor(rows, out=rows)
            rows += self.low
            return rows
        return self.snap(np.where(self.is_real, rows, np.floor(rows)) + self.low, np.arange(len(self)))

    def draw(self, columns: Array, rng: np.random.Generator) -> Array:
        """One uniform value for each of the given columns."""
        real = self.is_real[columns]
        offsets = rng.random(columns.shape) * (self.span[columns] + ~real)
        return self.snap(self.low[columns] + np.where(real, offsets, np.floor(offsets)), columns)

    def snap(self, values: Array, columns: Array) -> Array:
        """The nearest values that the given columns allow."""
        if self.is_real.any():
            values = np.rint(values * self._scale[columns]) / self._scale[columns]
            values = np.where(self._single[columns], values.astype(np.float32), values)
        else:
            values = np.rint(values)
        snapped: Array = np.minimum(np.maximum(values, self.low[columns]), self.high[columns])
        return snapped

    def clip(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Real rows brought into the domain: numbers to the nearest bound, and other strays drawn anew."""
        rows = rows.copy()
        at, columns = np.nonzero(self.outside(rows))
        strays = rows[at, columns]
        redraw = self.is_category[columns] | np.isnan(strays)
        rows[at, columns] = np.where(redraw, self.draw(columns, rng), self.snap(strays, columns))
        return rows

    def outside(self, rows: Rows) -> Array:
        """Which values lie outside the domain."""
        may_miss = np.array([column.missing for column in self.columns])
        beyond: Array = (rows < self.low) | (rows > self.high) | (np.isnan(rows) & ~may_miss)
        return beyond

    def moved(self, values: Array, columns: Array, steps: Array, rng: np.random.Generator) -> Array:
        """Values after the given signed numbers of steps. Any step on a category picks another category."""
        moved = self.snap(values + steps * self.step[columns], columns)
        if self.is_category.any():
            other = (values + 1 + np.floor(rng.random(values.shape) * self.span[columns])) % (self.span[columns] + 1)
            moved = np.where(self.is_category[columns], other, moved)
        absent = np.isnan(moved)
        if absent.any():
            moved[absent] = self.draw(np.broadcast_to(columns, moved.shape)[absent], rng)
        return np.where(steps == 0, values, moved)

    def quarters(self) -> Array:
        """For `hash_cells`: each column's start, the width of its four quarters together, and its last quarter.

        A category stays itself.
        """
        exact = self.is_category | (self.span == 0)
        return np.array([self.low, np.where(exact, 4.0, self.span + ~self.is_real), np.where(exact, np.inf, 3)])

    def describe(self) -> dict[str, ColumnDomain]:
        """The domain in the form of the config's `[columns]`."""
        described: dict[str, ColumnDomain] = {}
        for column in self.columns:
            described[column.name] = {"type": column.kind}
            if column.kind == "category":
                described[column.name]["values"] = [column.value_of(code) for code in range(int(column.high) + 1)]
            elif column.numeric:
                described[column.name] |= {"min": column.value_of(column.low), "max": column.value_of(column.high)}
        return described
