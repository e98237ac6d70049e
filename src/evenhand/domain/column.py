"""One column's type and domain, and how its values become numbers and back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.values import locate, plain

Kind = Literal["category", "integer", "real", "carried"]


@dataclass(frozen=True, eq=False)
class Column:
    """A category's code indexes `levels`; those up to `high` are its domain, and a missing value is a level.

    A carried column (a date, an id, free text) rides along: its code points at a real row's value, and nothing
    moves it.
    """

    label: Any
    kind: Kind
    low: float
    high: float
    dtype: Any
    levels: pd.Series[Any] | None = None
    missing: bool = False
    read: bool = True
    landmarks: tuple[float, ...] = ()  # of a protected number: values that are usual in the data
    whole_objects: bool = False  # Python ints in an object column, which must not come back as floats

    @property
    def name(self) -> str:
        return str(self.label)

    @property
    def numeric(self) -> bool:
        return self.levels is None

    @property
    def values(self) -> list[Any]:
        """A category's levels, by code."""
        return [] if self.levels is None else self.levels.tolist()

    def encode(self, cells: pd.Series[Any]) -> Array:
        """Codes or numbers for the cells. An unknown level is -1: `covering` rules that out."""
        if self.kind == "carried":
            return np.arange(len(cells), dtype=float)
        if self.levels is None:
            try:
                return cells.to_numpy(dtype=float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                raise DataError(f"Column {self.name!r} should hold numbers: {error}. Correct that cell.") from None
        codes, distinct = pd.factorize(cells)
        absent = self.levels.isna().to_numpy()
        known = {level: code for code, level in enumerate(self.values) if not absent[code]}
        lookup = [known.get(value, -1) for value in distinct.tolist()] + [absent.argmax() if absent.any() else -1]
        encoded: Array = np.array(lookup, dtype=float)[codes]
        return encoded

    def decode(self, codes: Array) -> pd.Series[Any]:
        if self.levels is not None:
            return pd.Series(self.levels.array.take(codes.astype(np.intp)), dtype=self.levels.dtype, copy=False)
        if isinstance(self.dtype, np.dtype) and self.dtype.kind in "iu":
            return pd.Series(codes.astype(self.dtype), copy=False)
        if self.whole_objects:
            return pd.Series(codes).astype("Int64").astype(object).where(~np.isnan(codes), np.nan)
        return pd.Series(codes).astype(self.dtype)

    def covering(self, cells: pd.Series[Any]) -> Column:
        """This column, able to encode the given cells. Its domain stays as it is."""
        if self.kind == "carried":
            return replace(self, levels=cells.reset_index(drop=True), high=len(cells) - 1)
        if self.levels is None:
            return self
        unknown = cells[self.encode(cells) < 0].drop_duplicates()
        return self.with_levels(unknown.tolist()) if len(unknown) else self

    def with_levels(self, extra: list[Any]) -> Column:
        return replace(self, levels=typed(self.values + extra, self.dtype))

    def code_of(self, value: Any, place: str) -> float:
        """The encoded form of a value that the user typed at `place` in the options."""
        if self.levels is not None:
            position = locate(value, self.values)
            if position is None:
                hint = did_you_mean(value, self.levels.dropna())
                raise ConfigError(f"{place}: column {self.name!r} has no value {value!r}. {hint}")
            return float(position)
        try:
            number = float({"true": 1, "false": 0}.get(value, value))
        except (TypeError, ValueError):
            raise ConfigError(f"{place}: column {self.name!r} holds numbers, and {value!r} is not one.") from None
        if not np.isfinite(number) or (
            self.kind == "integer" and self.encode(self.decode(np.array([round(number)], float)))[0] != number
        ):
            raise ConfigError(f"{place}: column {self.name!r} ({self.dtype}) cannot hold {value!r}.")
        return number

    def value_of(self, code: float) -> Any:
        """One encoded value, as JSON would hold it."""
        if self.levels is not None:
            return plain(self.levels.iloc[int(code)])
        return int(code) if self.kind == "integer" and np.isfinite(code) else plain(code)

    @property
    def decimals(self) -> int:
        """Generated reals keep about five digits of the range, so that a step there and back is the same row."""
        span = self.high - self.low
        return 0 if self.kind != "real" else max(0, 4 - int(np.floor(np.log10(span or 1e-9))))


def typed(values: list[Any], dtype: Any) -> pd.Series[Any]:
    """The values in the given dtype, or in a wider one where that would change them."""
    loose = pd.Series(values, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        extra = [value for value in loose.dropna().unique() if value not in dtype.categories]
        dtype = pd.CategoricalDtype([*dtype.categories, *extra], dtype.ordered) if extra else dtype
    try:
        cast: pd.Series[Any] = loose.astype(dtype)
        present = loose.notna()
        if cast.notna().tolist() == present.tolist() and cast[present].tolist() == loose[present].tolist():
            return cast
    except (TypeError, ValueError, OverflowError):
        pass
    return loose.infer_objects()
