"""Tables as JSON values, and back."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from evenhand.config.http import Layout
from evenhand.errors import DataError, listing
from evenhand.values import plain

_SCALARS = {str, int, float, bool, type(None)}


def cells(column: pd.Series[Any], missing: float | None = None) -> list[Any]:
    """Python values, column by column: a matrix would turn the integers into floats."""
    values: list[Any] = column.tolist()
    if not set(map(type, values)) <= _SCALARS:
        values = [value if type(value) in _SCALARS else plain(value) for value in values]
    if column.hasnans:
        values = [missing if absent else value for value, absent in zip(values, column.isna().tolist(), strict=True)]
    return values


def is_numeric(column: pd.Series[Any]) -> bool:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    return pd.api.types.is_numeric_dtype(dtype)


def lay_out(frame: pd.DataFrame, layout: Layout, *, nan: bool) -> Any:
    """With `nan`, a missing number is the token NaN. Missing text is always null."""
    columns = {str(name): cells(one, math.nan if nan and is_numeric(one) else None) for name, one in frame.items()}
    if layout == "columns":
        return columns
    rows = list(map(list, zip(*columns.values(), strict=True)))
    if layout == "records":
        return [dict(zip(columns, row, strict=True)) for row in rows]
    return rows if layout == "rows" else {"columns": list(columns), "data": rows}


def read_table(value: Any, columns: list[str]) -> pd.DataFrame:
    """The given columns of a table in any layout. Rows without names are taken to be in this order."""
    if isinstance(value, dict) and "data" in value and value.keys() <= {"columns", "data", "index"}:
        named = _from_rows(value["data"], value.get("columns", columns))
    elif isinstance(value, dict):
        named = {name: one if isinstance(one, list) else [one] for name, one in value.items()}
    elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        present = set().union(*value)
        named = {name: [row.get(name) for row in value] for name in columns if name in present}
    else:
        named = _from_rows(value, columns)
    if absent := [name for name in columns if name not in named]:
        raise DataError(f"The request lacks the columns {listing(absent)}.")
    if len({len(named[name]) for name in columns}) > 1:
        raise DataError("The request's columns differ in length.")
    return pd.DataFrame({name: _series(name, named[name]) for name in columns})


def _from_rows(rows: Any, names: Any) -> dict[str, list[Any]]:
    if not isinstance(names, list) or len(set(map(str, names))) != len(names):
        raise DataError("The request's column names must be a list without repeats.")
    if not isinstance(rows, list):
        raise DataError("The request's rows must be a list.")
    if rows and not any(isinstance(row, list | dict) for row in rows):
        rows = [[cell] for cell in rows] if len(names) == 1 else [rows]
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        raise DataError(f"Each row of the request must be a list of {len(names)} values.")
    return {str(name): [row[at] for row in rows] for at, name in enumerate(names)}


def _series(name: str, values: list[Any]) -> pd.Series[Any]:
    # A tensor of shape (n, 1) wraps each cell in a list.
    values = [value[0] if isinstance(value, list) and len(value) == 1 else value for value in values]
    if not set(map(type, values)) <= _SCALARS:
        raise DataError(f"Column {name!r} of the request holds a list or an object where one value belongs.")
    return pd.Series([math.nan if value is None else value for value in values])
