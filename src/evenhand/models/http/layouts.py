"""A DataFrame as JSON, in each of the layouts that docs/remote.md describes."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd
from pydantic import JsonValue

from evenhand.config.http import Layout
from evenhand.models.http.json_values import SCALAR_TYPES
from evenhand.summary.basics import Value
from evenhand.values import plain


def cells(column: pd.Series[Any], missing: float | None = None) -> list[Value]:
    """One column as Python values. Converting a whole frame at once would turn its integers into floats."""
    values: list[Value] = column.tolist()
    if not set(map(type, values)) <= SCALAR_TYPES:
        values = [value if type(value) in SCALAR_TYPES else plain(value) for value in values]
    if column.hasnans:
        values = [missing if absent else value for value, absent in zip(values, column.isna().tolist(), strict=True)]
    return values


def is_numeric(column: pd.Series[Any]) -> bool:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    return pd.api.types.is_numeric_dtype(dtype)


def lay_out(frame: pd.DataFrame, layout: Layout, *, nan: bool) -> JsonValue:
    """With `nan`, a missing number is the token NaN. Missing text is always null."""
    columns = {}
    for name, column in frame.items():
        columns[str(name)] = cells(column, math.nan if nan and is_numeric(column) else None)
    rows = zip(*columns.values(), strict=True)
    match layout:
        case "columns":
            return {**columns}
        case "frame":
            return [{**columns}]
        case "records":
            return [dict(zip(columns, row, strict=True)) for row in rows]
        case "rows":
            return [list(row) for row in rows]
        case "split":
            return {"columns": list(columns), "data": [list(row) for row in rows]}
