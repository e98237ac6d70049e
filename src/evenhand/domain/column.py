"""One column's type and domain, and how its values become numbers and back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from evenhand.domain.dates import DateForm
from evenhand.domain.words import Words
from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.values import locate, plain

Kind = Literal["category", "integer", "real", "carried"]

_UNKNOWN_LEVEL = -1
_TRUTH_VALUES: Mapping[Any, Any] = {"true": 1, "false": 0}
_DIGITS_OF_RANGE = 5
_DECIMALS_OF_A_DAY = 3  # in a number of years
_SPAN_OF_A_CONSTANT = 1e-9  # stands in for zero, which has no logarithm


@dataclass(frozen=True, eq=False)
class Column:
    """A column of the user's table. Each of its cells is encoded as one float, called its code.

    - A number ("integer" or "real") is its own code, and a missing one is NaN.
    - A category's code is the position of its value in `levels`. A missing value is a level like any other. The
      codes up to `high` are the domain; any later levels occur in the data but were not declared.
    - A carried column (a date, an id, free text) is passed to the model but never changed. Its code is the number
      of the real row that holds the value.
    - A date that twins change, or that a formula reads, is a real number of years: see `dates`.
    - A text whose `words` twins change is carried in several versions. Its code is the real row's number times the
      count of versions, plus the version.
    """

    label: Any  # as in the DataFrame, so it need not be text
    kind: Kind
    low: float
    high: float
    dtype: Any
    levels: pd.Series[Any] | None = None  # None for a number
    missing: bool = False  # whether the domain includes a missing value
    read: bool = True  # whether the model receives the column
    landmarks: tuple[float, ...] = ()  # of a protected number: values that are usual in the data
    holes: int = 0  # of a protected integer: the stretches of numbers that the data skips, too clearly for chance
    whole_objects: bool = False  # Python ints in an object column, which must not come back as floats
    dates: DateForm | None = None
    words: Words | None = None

    @property
    def name(self) -> str:
        return str(self.label)

    @property
    def numeric(self) -> bool:
        return self.levels is None

    @property
    def is_float32(self) -> bool:
        """Whether the table stores single precision. Arrow calls that type `float[pyarrow]`."""
        return str(self.dtype).lower().startswith(("float32", "float["))

    @cached_property
    def values(self) -> list[Value]:
        """A category's levels, by code."""
        return [] if self.levels is None else self.levels.tolist()

    @property
    def decimals(self) -> int:
        """The decimal places of a generated value. Rounding makes a step there and back reach the same row again."""
        if self.kind != "real":
            return 0
        if self.dates is not None:
            return _DECIMALS_OF_A_DAY
        span = (self.high - self.low) or _SPAN_OF_A_CONSTANT
        digits_before_point = int(np.floor(np.log10(span))) + 1
        return max(0, _DIGITS_OF_RANGE - digits_before_point)

    @property
    def _versions(self) -> int:
        return 1 if self.words is None else self.words.versions

    def encode(self, cells: pd.Series[Any]) -> Array:
        """The code of each cell, shape (cells,). An unknown level is -1; call `covering` first to rule that out."""
        if self.kind == "carried":
            return np.arange(len(cells), dtype=float) * self._versions
        if self.levels is not None:
            return _level_codes(cells, self.levels)
        try:
            return cells.to_numpy(dtype=float, na_value=np.nan) if self.dates is None else self.dates.years(cells)
        except (TypeError, ValueError) as error:
            expected = "numbers" if self.dates is None else "dates"
            raise DataError(f"Column {self.name!r} should hold {expected}: {error}. Correct that cell.") from None

    def decode(self, codes: Array) -> pd.Series[Any]:
        """The cells that the codes stand for, in the column's own dtype."""
        if self.dates is not None:
            return self.dates.cells(codes)
        if self.levels is not None and self.words is not None:
            rows, versions = np.divmod(codes.astype(np.intp), self._versions)
            return self.words.rewritten(self.levels.take(rows), versions.tolist())
        if self.levels is not None:
            cells = self.levels.array.take(codes.astype(np.intp))
            return pd.Series(cells, dtype=self.levels.dtype, copy=False)
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "iu":
            return pd.Series(codes.astype(self.dtype), copy=False)
        if self.whole_objects:
            integers = pd.Series(codes).astype("Int64").astype(object)
            return integers.where(~np.isnan(codes), np.nan)
        return pd.Series(codes).astype(self.dtype)

    def is_filled(self, codes: Array) -> Array:
        """Which codes stand for a value, and not for a missing cell."""
        if self.levels is None:
            return np.asarray(~np.isnan(codes))
        return np.asarray(pd.notna(self.levels.array)).take(codes.astype(np.intp) // self._versions)

    def covering(self, cells: pd.Series[Any]) -> Column:
        """This column, able to encode the given cells. The domain of a number or a category stays as it is."""
        if self.kind == "carried":
            return replace(self, levels=cells.reset_index(drop=True), high=len(cells) * self._versions - 1)
        if self.levels is None:
            return self
        unknown = cells[self.encode(cells) == _UNKNOWN_LEVEL].drop_duplicates()
        return self.with_levels(unknown.tolist()) if len(unknown) else self

    def with_levels(self, extra: list[Value]) -> Column:
        """This category with more levels, which can be encoded but lie outside the domain."""
        return replace(self, levels=typed(self.values + extra, self.dtype))

    def code_of(self, value: Value, place: str) -> float:
        """The code of a value that the user typed. `place` names the option, for error messages."""
        if self.levels is not None:
            position = locate(value, self.values)
            if position is None:
                hint = did_you_mean(value, self.levels.dropna())
                raise ConfigError(f"{place}: column {self.name!r} has no value {value!r}. {hint}")
            return float(position)
        try:
            number = float(_TRUTH_VALUES.get(value, value))
        except (TypeError, ValueError):
            raise ConfigError(f"{place}: column {self.name!r} holds numbers, and {value!r} is not one.") from None
        if not self._can_hold(number):
            raise ConfigError(f"{place}: column {self.name!r} ({self.dtype}) cannot hold {value!r}.")
        return number

    def value_of(self, code: float) -> Value:
        """The value that one code stands for, as JSON would hold it. A date is its number of years."""
        if self.words is not None:
            return self.cell_of(code)
        if self.levels is not None:
            return plain(self.levels.iloc[int(code)])
        if self.kind == "integer" and np.isfinite(code):
            return int(code)
        if self.dates is not None and code % 1 == 0:
            return int(code)
        return plain(code)

    def cell_of(self, code: float) -> Value:
        """Like `value_of`, but a date is a date."""
        return plain(self.decode(np.array([code])).iloc[0])

    def _can_hold(self, number: float) -> bool:
        if not np.isfinite(number):
            return False
        if self.kind != "integer":
            return True
        # A fraction, or a number too large for the dtype, comes back as another number.
        stored = self.decode(np.array([round(number)], dtype=float))
        return bool(self.encode(stored)[0] == number)


def _level_codes(cells: pd.Series[Any], levels: pd.Series[Any]) -> Array:
    """Each cell's position among the levels, shape (cells,)."""
    is_missing = levels.isna().to_numpy()
    code_by_level = {level: code for code, level in enumerate(levels.tolist()) if not is_missing[code]}
    positions, distinct = pd.factorize(cells)
    lookup = [code_by_level.get(value, _UNKNOWN_LEVEL) for value in distinct.tolist()]
    # factorize gives a missing cell the position -1, which selects this last entry.
    lookup.append(int(is_missing.argmax()) if is_missing.any() else _UNKNOWN_LEVEL)
    codes: Array = np.array(lookup, dtype=float)[positions]
    return codes


def typed(values: list[Value], dtype: Any) -> pd.Series[Any]:
    """The values in the given dtype, or in a wider one where that dtype would change them."""
    objects = pd.Series(values, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        extra = [value for value in objects.dropna().unique() if value not in dtype.categories]
        if extra:
            dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered)
    try:
        converted: pd.Series[Any] = objects.astype(dtype)
        if _same_values(converted, objects):
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    return objects.infer_objects()


def _same_values(first: pd.Series[Any], second: pd.Series[Any]) -> bool:
    present = second.notna()
    if first.notna().tolist() != present.tolist():
        return False
    return first[present].tolist() == second[present].tolist()
