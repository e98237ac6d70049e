"""Works out each column's type and domain from the data and from what the config declares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from evenhand.config import ColumnSpec
from evenhand.domain.column import Column, typed
from evenhand.domain.dates import LAST_YEAR, DateForm
from evenhand.domain.words import Words
from evenhand.errors import ConfigError, DataError, did_you_mean
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.tables.frames import MAX_LEVELS
from evenhand.values import locate

MAX_CODES = 12  # a protected number with more distinct values is never taken for a category

_MIN_ROWS_PER_CODE = 5
_ROWS_BESIDE_A_HOLE = 8
_MAX_LANDMARKS = 128
_LANDMARK_QUANTILES = 17
_FEW_LEVELS = 50  # text with no more distinct values is a category, however short the table
_LARGEST_EXACT_INTEGER = 2**53  # in a float64


@dataclass(frozen=True)
class Role:
    """What the rest of the test knows about a column."""

    read: bool = True  # the model receives it
    protected: bool = False
    linked: bool = False
    encoded: bool = False  # the model treats it as a category
    measured: bool = False  # the options compare it with other numbers than those in the data
    computed: bool = False  # a formula sets it
    in_years: bool = False  # if it holds dates, they count as numbers of years
    words: Words | None = None  # twins change these in its text


def infer_column(cells: pd.Series[Any], spec: ColumnSpec | None, role: Role) -> Column:
    """The column for these cells. `spec` is its entry under `[columns]`, if it has one."""
    if (dates := _dates_in(cells, spec, role)) is not None:
        column = _date_column(cells, dates, spec)
    elif role.words is not None and types.infer_dtype(cells.dropna().astype(object)) == "string":
        column = Column(cells.name, "carried", 0, 0, cells.dtype, words=role.words).covering(cells)
    elif spec is not None:
        column = _declared_category(cells, spec) if spec.type == "category" else _declared_number(cells, spec)
    elif _is_carried(cells, role):
        column = Column(cells.name, "carried", 0, 0, cells.dtype).covering(cells)
    elif _is_number(cells, role):
        column = _observed_number(cells)
    else:
        column = _observed_category(cells)
    if role.computed and column.numeric:
        column = replace(column, dtype=_wide_enough(column.dtype))
    whole_objects = (
        column.kind == "integer" and types.is_object_dtype(column.dtype) and types.infer_dtype(cells) == "integer"
    )
    landmarks = _landmarks(column.encode(cells)) if column.numeric and role.protected else ()
    may_be_codes = column.kind == "integer" and role.protected and not role.measured and spec is None
    holes = _holes(column.encode(cells)) if may_be_codes else 0
    return replace(column, read=role.read, whole_objects=whole_objects, landmarks=landmarks, holes=holes)


def _wide_enough(dtype: Any) -> Any:
    """A twin's square may not fit the small integer type that holds every real one."""
    if not types.is_integer_dtype(dtype) or str(dtype).lower().startswith("int64"):
        return dtype
    return np.dtype(np.int64) if isinstance(dtype, np.dtype) else pd.Int64Dtype()


def _dates_in(cells: pd.Series[Any], spec: ColumnSpec | None, role: Role) -> DateForm | None:
    is_declared_category = spec is not None and spec.type == "category"
    has_bounds_of_numbers = spec is not None and max(spec.min or 0, spec.max or 0) > LAST_YEAR
    if not role.in_years or is_declared_category or has_bounds_of_numbers:
        return None
    # A handful of protected dates are cohorts, and a model's encoder knows no other dates than its own.
    names_groups = role.protected and not role.measured and (role.encoded or cells.nunique() <= MAX_CODES)
    return None if names_groups else DateForm.of(cells)


def _date_column(cells: pd.Series[Any], dates: DateForm, spec: ColumnSpec | None) -> Column:
    years = dates.years(cells)
    low = float(np.nanmin(years)) if spec is None or spec.min is None else spec.min
    high = float(np.nanmax(years)) if spec is None or spec.max is None else spec.max
    if low > high:
        raise ConfigError(f"columns.{cells.name}: no year lies between {low:g} and {high:g}. Give both min and max.")
    return Column(cells.name, "real", low, high, dates.dtype, missing=bool(np.isnan(years).any()), dates=dates)


def _holes(values: Array) -> int:
    """Were the numbers a quantity, some rows would lie between two neighbours that are both common."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) > _MAX_LANDMARKS:
        return 0
    is_common = counts >= _ROWS_BESIDE_A_HOLE
    return int(np.count_nonzero((np.diff(distinct) > 1) & is_common[:-1] & is_common[1:]))


def _landmarks(values: Array) -> tuple[float, ...]:
    """Every value if there are few, and else some quantiles.

    Twins are compared at these as well as on an even grid, because one outlier can stretch that grid so far that
    all other rows lie between two of its points.
    """
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) <= _MAX_LANDMARKS:
        return tuple(distinct)
    return tuple(np.quantile(values, np.linspace(0, 1, _LANDMARK_QUANTILES), method="lower"))


# Which kind an undeclared column is


def _is_carried(cells: pd.Series[Any], role: Role) -> bool:
    """Whether the column is empty or holds ids, dates or free text, which a test passes on unchanged."""
    if role.protected or role.linked:
        return False
    if cells.isna().all():
        return True
    if _holds_numbers(cells):
        return _holds_huge_integers(cells)
    if _holds_times(cells):
        return True
    try:
        distinct = cells.nunique()
    except TypeError:  # the cells are lists, or something else that cannot be hashed
        return True
    is_mostly_unique = distinct > max(_FEW_LEVELS, len(cells) // 2)
    return distinct > MAX_LEVELS or (is_mostly_unique and not role.encoded)


def _is_number(cells: pd.Series[Any], role: Role) -> bool:
    """Whether the column holds quantities, as opposed to text or to numbers that only name categories."""
    if role.computed and types.is_bool_dtype(cells.dtype):
        return True
    if not _holds_numbers(cells) or role.encoded or _holds_huge_integers(cells):
        return False
    if role.protected and not role.measured:
        return not _looks_coded(cells)
    return True


def _holds_numbers(cells: pd.Series[Any]) -> bool:
    if cells.dtype == object:
        return types.infer_dtype(cells) in ("integer", "integer-na", "floating", "mixed-integer-float")
    return types.is_numeric_dtype(cells.dtype) and not types.is_bool_dtype(cells.dtype)


def _holds_times(cells: pd.Series[Any]) -> bool:
    is_timedelta_or_datetime = cells.dtype.kind in "mM"
    return is_timedelta_or_datetime or types.infer_dtype(cells) in ("date", "datetime", "time")


def _holds_huge_integers(cells: pd.Series[Any]) -> bool:
    """Whether there are integers that a float would round, such as ids and hashes."""
    if types.infer_dtype(cells) != "integer":
        return False
    present = cells.dropna()
    if not len(present):
        return False
    return max(int(present.max()), -int(present.min())) > _LARGEST_EXACT_INTEGER


def _looks_coded(cells: pd.Series[Any]) -> bool:
    """Codes such as 1, 2 and 9 are categories: the values between them mean nothing."""
    values = np.unique(cells.dropna().to_numpy(dtype=float))
    are_consecutive_integers = (np.diff(values) == 1).all() and _are_whole(values)
    are_few = len(values) <= MAX_CODES and len(cells) >= _MIN_ROWS_PER_CODE * len(values)
    return are_few and not are_consecutive_integers


def _are_whole(values: Array) -> bool:
    return bool((values == np.rint(values)).all())


# Domains that the data shows


def _observed_number(cells: pd.Series[Any]) -> Column:
    column = Column(cells.name, "real", 0, 0, cells.dtype)
    values = column.encode(cells)
    finite = values[np.isfinite(values)]
    if not len(finite):
        return column
    return replace(
        column,
        kind="integer" if _are_whole(finite) else "real",
        low=float(finite.min()),
        high=float(finite.max()),
        missing=bool(np.isnan(values).any()),
    )


def _observed_category(cells: pd.Series[Any]) -> Column:
    present = cells.dropna().drop_duplicates().tolist()
    if len(present) > MAX_LEVELS:
        raise DataError(
            f"Column {cells.name!r} has {len(present):,} distinct values; the limit for a category is {MAX_LEVELS:,}. "
            "Group them, or list the ones to test under [columns]."
        )
    # The data's own form of a missing value (None, NaN or pd.NA) becomes the last level.
    missing_level = cells[cells.isna()].head(1).tolist()
    levels = typed(_in_order(present) + missing_level, cells.dtype)
    return Column(cells.name, "category", 0, len(levels) - 1, cells.dtype, levels, missing=bool(missing_level))


def _in_order(values: list[Value]) -> list[Value]:
    """Numbers by size, then everything else by its text."""
    numbers = [value for value in values if isinstance(value, int | float)]
    others = [value for value in values if not isinstance(value, int | float)]
    return [*sorted(numbers), *sorted(others, key=str)]


# Domains that the config declares


def _declared_category(cells: pd.Series[Any], spec: ColumnSpec) -> Column:
    observed = _observed_category(cells)
    if spec.values is None:
        return observed
    in_data = observed.values
    positions = [locate(value, in_data) for value in spec.values]
    if all(position is None for position in positions):
        example = spec.values[0]
        raise ConfigError(
            f"columns.{cells.name}: none of its values occurs in the data, {example!r} for one. "
            f"{did_you_mean(example, in_data)}"
        )
    # Where the data holds a value, its form wins: the config may say "1" for the number 1.
    values = []
    for declared, position in zip(spec.values, positions, strict=True):
        values.append(declared if position is None else in_data[position])
    without_repeats = list(dict.fromkeys(values))
    levels = typed(without_repeats, cells.dtype)
    return Column(cells.name, "category", 0, len(levels) - 1, levels.dtype, levels).covering(cells)


def _declared_number(cells: pd.Series[Any], spec: ColumnSpec) -> Column:
    place = f"columns.{cells.name}"
    observed = _observed_number(cells)
    if spec.type == "integer" and observed.kind == "real" and cells.notna().any():
        raise DataError(f'{place} is declared an integer, but the data holds fractions. Use type = "real".')
    low = observed.low if spec.min is None else spec.min
    high = observed.high if spec.max is None else spec.max
    if spec.type == "integer":
        low = float(np.ceil(low))
        high = float(np.floor(high))
    if low > high:
        raise ConfigError(f"{place}: no value lies between {low:g} and {high:g}. Give both min and max.")
    # The data's own dtype is kept where it can hold every value of the declared domain.
    dtype = cells.dtype
    if spec.type == "real" and not types.is_float_dtype(dtype):
        dtype = np.dtype(float)
    elif not _holds_numbers(cells) or typed([low, high], dtype).dtype != dtype:
        needs_floats = observed.missing or spec.type == "real"
        dtype = np.dtype(float if needs_floats else np.int64)
    return Column(cells.name, spec.type, low, high, dtype)


def declared_frame(specs: dict[str, ColumnSpec]) -> pd.DataFrame:
    """Stands in for the data when there is none: a few rows that hold every declared value and bound."""
    declared = {name: _declared_values(name, spec) for name, spec in specs.items()}
    row_count = max(len(values) for values in declared.values())
    cells = {}
    for name, values in declared.items():
        cells[name] = [values[row % len(values)] for row in range(row_count)]
    return pd.DataFrame(cells)


def _declared_values(name: str, spec: ColumnSpec) -> list[Value]:
    if spec.values is not None:
        return spec.values
    if spec.min is None or spec.max is None:
        raise ConfigError(f"Without data, columns.{name} needs its values, or both min and max.")
    if spec.type == "integer":
        return [int(spec.min), int(spec.max)]
    return [spec.min, spec.max]
