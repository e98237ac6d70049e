"""Works out each column's type and domain from the data and from what the config declares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from evenhand.config import ColumnSpec
from evenhand.domain.column import Column, typed
from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.tables.frames import MAX_LEVELS
from evenhand.values import locate

MAX_CODES = 12
_MAX_LANDMARKS = 128
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Role:
    """What the rest of the test knows about a column."""

    read: bool = True
    protected: bool = False
    linked: bool = False
    encoded: bool = False  # the model treats it as a category
    measured: bool = False  # the options compare it with other numbers than those in the data


def infer_column(cells: pd.Series[Any], spec: ColumnSpec | None, role: Role) -> Column:
    if spec is not None:
        column = _declared(cells, spec)
    elif _rides_along(cells, role):
        column = Column(cells.name, "carried", 0, 0, cells.dtype).covering(cells)
    elif (
        _holds_numbers(cells)
        and not role.encoded
        and not _too_long(cells)
        and (role.measured or not (role.protected and _looks_coded(cells)))
    ):
        column = _numbers(cells)
    else:
        column = _category(cells)
    boxed = column.kind == "integer" and types.is_object_dtype(column.dtype) and types.infer_dtype(cells) == "integer"
    landmarks = _landmarks(column.encode(cells)) if column.numeric and role.protected else ()
    return replace(column, read=role.read, whole_objects=boxed, landmarks=landmarks)


def _landmarks(values: Array) -> tuple[float, ...]:
    """Every value if there are few, and else some quantiles. One outlier must not stretch a grid past all the rows."""
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    return tuple(
        distinct if len(distinct) <= _MAX_LANDMARKS else np.quantile(values, np.linspace(0, 1, 17), method="lower")
    )


def _holds_numbers(cells: pd.Series[Any]) -> bool:
    if cells.dtype == object:
        return types.infer_dtype(cells) in ("integer", "integer-na", "floating", "mixed-integer-float")
    return types.is_numeric_dtype(cells.dtype) and not types.is_bool_dtype(cells.dtype)


def _rides_along(cells: pd.Series[Any], role: Role) -> bool:
    if role.protected or role.linked:
        return False
    if cells.isna().all():
        return True
    if _holds_numbers(cells):
        return _too_long(cells)
    if cells.dtype.kind in "mM" or types.infer_dtype(cells) in ("date", "datetime", "time"):
        return True
    try:
        distinct = cells.nunique()
    except TypeError:  # lists and the like
        return True
    return distinct > MAX_LEVELS or (distinct > max(50, len(cells) // 2) and not role.encoded)


def _too_long(cells: pd.Series[Any]) -> bool:
    """Integers that a float would round, such as ids and hashes."""
    if types.infer_dtype(cells) != "integer":
        return False
    present = cells.dropna()
    return len(present) > 0 and max(int(present.max()), -int(present.min())) > _EXACT_INTEGERS


def _looks_coded(cells: pd.Series[Any]) -> bool:
    """Codes such as 1, 2 and 9 are categories: the values between them mean nothing."""
    values = np.unique(cells.dropna().to_numpy(dtype=float))
    consecutive = (np.diff(values) == 1).all() and (values == np.rint(values)).all()
    return len(values) <= MAX_CODES and len(cells) >= 5 * len(values) and not consecutive


def _numbers(cells: pd.Series[Any]) -> Column:
    column = Column(cells.name, "real", 0, 0, cells.dtype)
    values = column.encode(cells)
    finite = values[np.isfinite(values)]
    if not len(finite):
        return column
    whole = (finite == np.rint(finite)).all()
    low = float(finite.min())
    high = float(finite.max())
    missing = bool(np.isnan(values).any())
    return replace(column, kind="integer" if whole else "real", low=low, high=high, missing=missing)


def _category(cells: pd.Series[Any]) -> Column:
    present = cells.dropna().drop_duplicates().tolist()
    if len(present) > MAX_LEVELS:
        raise DataError(
            f"Column {cells.name!r} has {len(present):,} distinct values; the limit for a category is {MAX_LEVELS:,}. "
            "Group them, or list the ones to test under [columns]."
        )
    present.sort(key=lambda value: (0, value, "") if isinstance(value, int | float) else (1, 0, str(value)))
    absent = cells[cells.isna()].head(1).tolist()
    levels = typed(present + absent, cells.dtype)
    return Column(cells.name, "category", 0, len(levels) - 1, cells.dtype, levels, missing=bool(absent))


def _declared(cells: pd.Series[Any], spec: ColumnSpec) -> Column:
    place = f"columns.{cells.name}"
    if spec.type == "category":
        seen = _category(cells)
        if spec.values is None:
            return seen
        found = [locate(value, seen.values) for value in spec.values]
        if all(position is None for position in found):
            hint = did_you_mean(spec.values[0], seen.values)
            raise ConfigError(f"{place}: none of its values occurs in the data, {spec.values[0]!r} for one. {hint}")
        values = [given if at is None else seen.values[at] for given, at in zip(spec.values, found, strict=True)]
        levels = typed(list(dict.fromkeys(values)), cells.dtype)
        return Column(cells.name, "category", 0, len(levels) - 1, levels.dtype, levels).covering(cells)
    seen = _numbers(cells)
    if spec.type == "integer" and seen.kind == "real" and cells.notna().any():
        raise DataError(f'{place} is declared an integer, but the data holds fractions. Use type = "real".')
    low = seen.low if spec.min is None else spec.min
    high = seen.high if spec.max is None else spec.max
    if spec.type == "integer":
        low = float(np.ceil(low))
        high = float(np.floor(high))
    if low > high:
        raise ConfigError(f"{place}: no value lies between {low:g} and {high:g}. Give both min and max.")
    dtype = cells.dtype
    if spec.type == "real" and not types.is_float_dtype(dtype):
        dtype = np.dtype(float)
    elif not _holds_numbers(cells) or typed([low, high], dtype).dtype != dtype:
        dtype = np.dtype(float if seen.missing or spec.type == "real" else np.int64)
    return Column(cells.name, spec.type, low, high, dtype)


def declared_frame(specs: dict[str, ColumnSpec]) -> pd.DataFrame:
    """Stands in for the data when there is none: a few rows that hold every declared value and bound."""
    cells: dict[str, list[Any]] = {}
    for name, spec in specs.items():
        if spec.values is not None:
            cells[name] = spec.values
        elif spec.min is not None and spec.max is not None:
            cells[name] = [int(spec.min), int(spec.max)] if spec.type == "integer" else [spec.min, spec.max]
        else:
            raise ConfigError(f"Without data, columns.{name} needs its values, or both min and max.")
    length = max(map(len, cells.values()))
    return pd.DataFrame({name: [values[at % len(values)] for at in range(length)] for name, values in cells.items()})
