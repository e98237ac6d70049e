"""The columns of a test: encodes rows, decodes them, and draws and moves them within the domain."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.errors import DataError, did_you_mean
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import QUARTERS
from evenhand.summary.provenance import ColumnDomain

# The published searches step by 1, on integers of up to 200 values. A column that spans more than _UNIT_STEP_SPAN,
# or a real one, takes larger steps, so that about _STEPS_ACROSS of them cross its range.
_UNIT_STEP_SPAN = 250
_STEPS_ACROSS = 50


class Schema:
    """The columns of the table, in order. Together they define the domain: every row that their bounds allow.

    `low`, `high`, `span`, `step` and each `is_*` mask have the shape (columns,). Where a method takes `values` and
    `columns`, `columns` holds the position of each value's column and broadcasts against `values`.
    """

    def __init__(self, columns: Iterable[Column]) -> None:
        self.columns = tuple(columns)
        self.names = [column.name for column in self.columns]
        self.positions = {name: position for position, name in enumerate(self.names)}

        kinds = np.array([column.kind for column in self.columns])
        self.is_category = kinds == "category"
        self.is_real = kinds == "real"
        self.is_carried = kinds == "carried"
        self.is_read = np.array([column.read for column in self.columns])

        self.low = np.array([column.low for column in self.columns], dtype=float)
        self.high = np.array([column.high for column in self.columns], dtype=float)
        self.span = self.high - self.low
        self.step = self._step_sizes()
        # A whole-valued column takes both of its bounds, so it has one value more than its span.
        self._width = self.span + ~self.is_real

        self._labels = pd.Index([column.label for column in self.columns], tupleize_cols=False)
        self._numpy_dtypes = [_numpy_dtype(column) for column in self.columns]
        self._rounding_scale = 10.0 ** np.array([column.decimals for column in self.columns])
        self._is_float32 = np.array([column.is_float32 for column in self.columns])

    def _step_sizes(self) -> Array:
        even_step = self.span / _STEPS_ACROSS
        is_wide = (self.span > _UNIT_STEP_SPAN) & ~self.is_category
        whole_step = np.where(is_wide, np.round(even_step), 1.0)
        return np.where(self.is_real, even_step, whole_step)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_usable(self) -> Array:
        """Which columns the model reads and a test may vary or measure, shape (columns,)."""
        usable: Array = self.is_read & ~self.is_carried
        return usable

    def index(self, name: str, place: str) -> int:
        """The position of a column that the user named. `place` names the option, for the error message."""
        if name not in self.positions:
            raise DataError(f"{place}: the data has no column {name!r}. {did_you_mean(name, self.names)}")
        return self.positions[name]

    def covering(self, frame: pd.DataFrame) -> Schema:
        """The same domain, able to encode this frame's values too."""
        return Schema(column.covering(frame[column.label]) for column in self.columns)

    def encode(self, frame: pd.DataFrame) -> Rows:
        by_column = np.empty((len(self), len(frame)))
        for position, column in enumerate(self.columns):
            by_column[position] = column.encode(frame[column.label])
        return np.ascontiguousarray(by_column.T)

    def decode(self, rows: Rows, only: Sequence[int] | None = None) -> pd.DataFrame:
        """The rows with the user's own labels, values and dtypes. `only` selects columns by position."""
        positions = list(range(len(self)) if only is None else only)
        dtypes = {self._numpy_dtypes[position] for position in positions}
        shared_dtype = dtypes.pop() if len(dtypes) == 1 else None
        if shared_dtype is not None:
            # One block of one dtype is built many times faster than a Series for each column.
            block = rows[:, positions].astype(shared_dtype)
            return pd.DataFrame(block, columns=self._labels[positions], copy=False)
        cells = {}
        for position, codes in zip(positions, rows.T[positions], strict=True):
            column = self.columns[position]
            dtype = self._numpy_dtypes[position]
            cells[column.label] = column.decode(codes) if dtype is None else codes.astype(dtype)
        return pd.DataFrame(cells, copy=False)

    def sample(self, count: int, rng: np.random.Generator) -> Rows:
        """Rows drawn uniformly from the domain."""
        rows = rng.random((count, len(self)))
        rows *= self._width
        if not self.is_real.any():
            # Whole numbers need no snapping, so the work can be done in place.
            np.floor(rows, out=rows)
            rows += self.low
            return rows
        offsets = np.where(self.is_real, rows, np.floor(rows))
        return self.snap(offsets + self.low, np.arange(len(self)))

    def draw(self, columns: Array, rng: np.random.Generator) -> Array:
        """One uniform value for each entry of `columns`, in the same shape."""
        offsets = rng.random(columns.shape) * self._width[columns]
        offsets = np.where(self.is_real[columns], offsets, np.floor(offsets))
        return self.snap(self.low[columns] + offsets, columns)

    def snap(self, values: Array, columns: Array) -> Array:
        """The nearest values that their columns allow, in the shape of `values`."""
        if self.is_real.any():
            scale = self._rounding_scale[columns]
            values = np.rint(values * scale) / scale
            values = np.where(self._is_float32[columns], values.astype(np.float32), values)
        else:
            values = np.rint(values)
        values = np.maximum(values, self.low[columns])
        snapped: Array = np.minimum(values, self.high[columns])
        return snapped

    def clip(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """Real rows brought into the domain. A number moves to the nearest bound; any other value is drawn anew."""
        rows = rows.copy()
        row_numbers, columns = np.nonzero(self.outside(rows))
        strays = rows[row_numbers, columns]
        has_no_nearest = self.is_category[columns] | np.isnan(strays)
        rows[row_numbers, columns] = np.where(has_no_nearest, self.draw(columns, rng), self.snap(strays, columns))
        return rows

    def outside(self, rows: Rows) -> Array:
        """Which values lie outside the domain, shape (rows, columns)."""
        beyond: Array = (rows < self.low) | (rows > self.high)
        if (is_missing := np.isnan(rows)).any():
            beyond |= is_missing & ~np.array([column.missing for column in self.columns])
        return beyond

    def moved(self, values: Array, columns: Array, steps: Array, rng: np.random.Generator) -> Array:
        """The values after the given signed numbers of steps, in the shape of `values`.

        A category has no order, so any step picks another level at random. A step from a missing number draws one.
        """
        moved = self.snap(values + steps * self.step[columns], columns)
        if self.is_category.any():
            span = self.span[columns]
            levels_skipped = np.floor(rng.random(values.shape) * span)
            other_level = (values + 1 + levels_skipped) % (span + 1)
            moved = np.where(self.is_category[columns], other_level, moved)
        is_missing = np.isnan(moved)
        if is_missing.any():
            missing_columns = np.broadcast_to(columns, moved.shape)[is_missing]
            moved[is_missing] = self.draw(missing_columns, rng)
        return np.where(steps == 0, values, moved)

    def quarters(self) -> Array:
        """How `hash_cells` cuts each column, shape (3, columns): its start, its width and its last quarter's number.

        A category or a constant is not cut. It gets quarters that are one code wide, and as many as it needs.
        """
        is_uncut = self.is_category | (self.span == 0)
        width = np.where(is_uncut, float(QUARTERS), self._width)
        last_quarter = np.where(is_uncut, np.inf, QUARTERS - 1)
        return np.array([self.low, width, last_quarter])

    def describe(self) -> dict[str, ColumnDomain]:
        """The domain in the form of the config's `[columns]`."""
        return {column.name: _domain_of(column) for column in self.columns}


def _numpy_dtype(column: Column) -> str | None:
    """The name of the column's dtype, if a plain NumPy cast is enough to decode it."""
    if column.numeric and column.dates is None and isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return column.dtype.name
    return None


def _domain_of(column: Column) -> ColumnDomain:
    domain: ColumnDomain = {"type": column.kind}
    if column.kind == "category":
        domain["values"] = [column.value_of(code) for code in range(int(column.high) + 1)]
    elif column.numeric:
        domain["min"] = column.value_of(column.low)
        domain["max"] = column.value_of(column.high)
    return domain
