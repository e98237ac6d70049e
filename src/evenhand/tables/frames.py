"""Tables held in memory, brought into one form without touching the user's own object."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import DataError, listing, require
from evenhand.numerics.arrays import Array

MAX_COLUMNS = 10_000

MAX_LEVELS = 5_000
"""The most distinct values that a categorical column may have."""

_FIRST_ROWS = 5_000  # these hold every value of most columns


class Container(NamedTuple):
    """The form that the user's rows came in, so that their function can be handed the same."""

    kind: Literal["pandas", "numpy", "polars"] = "pandas"
    dtypes: Any = None  # a NumPy array's dtype, or a Polars table's dtypes by column name

    def holding(self, frame: pd.DataFrame) -> Any:
        """The frame's rows in this form."""
        if self.kind == "numpy":
            is_structured = bool(self.dtypes.names)
            return frame.to_records(index=False) if is_structured else frame.to_numpy()
        if self.kind == "polars":
            # On the way through pandas, dates become datetimes and integers with gaps become floats.
            table = require("polars", "A Polars frame").from_pandas(frame)
            return table.cast({name: self.dtypes[name] for name in table.columns if name in self.dtypes})
        return frame


def container_of(table: Any) -> Container:
    """Every table that is neither NumPy's nor Polars's counts as pandas."""
    if isinstance(table, np.ndarray):
        return Container("numpy", table.dtype)
    polars = sys.modules.get("polars")  # if it has not been imported, this cannot be one of its tables
    is_polars = polars is not None and type(table) in (polars.DataFrame, polars.LazyFrame)
    if is_polars and hasattr(table, "collect_schema"):  # which came with Polars 1
        return Container("polars", dict(table.collect_schema()))
    return Container()


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas view of a DataFrame, NumPy array, Polars or Arrow table, record, or list of records."""
    frame = _to_pandas(table)
    if frame.shape[1] > MAX_COLUMNS:
        raise DataError(f"The data has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}. Is it transposed?")
    names = pd.Index([str(label) for label in frame.columns])
    if names.has_duplicates:
        repeated = names[names.duplicated()].unique()
        raise DataError(f"The data has several columns named {listing(repeated)}. Rename them.")
    return frame


def _to_pandas(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table.copy(deep=False)
    if isinstance(table, np.ndarray) and (table.ndim == 2 or table.dtype.names):
        return pd.DataFrame(table).infer_objects()
    if isinstance(table, pd.Series):  # one record
        return pd.DataFrame([table.to_dict()])
    if isinstance(table, dict):
        holds_columns = all(np.ndim(value) > 0 for value in table.values())
        return pd.DataFrame(table if holds_columns else [table])
    if isinstance(table, list):
        return pd.DataFrame(table)
    if hasattr(table, "collect_schema"):  # Polars, lazy or not
        frame: pd.DataFrame = table.lazy().collect().to_pandas()
        return frame
    if hasattr(table, "to_pandas"):  # Arrow, among others
        return pd.DataFrame(table.to_pandas())
    raise DataError(f"The data is a {type(table).__name__}. Pass a DataFrame, a 2-D array or a file's path.")


def labels_by_name(frame: pd.DataFrame) -> dict[str, Any]:
    """Options name columns by text; a frame may label them with anything, such as integers."""
    return {str(label): label for label in frame.columns}


class Distinct(NamedTuple):
    """A column's distinct values, in the order in which they first occur. All missing cells count as one value."""

    first_rows: Array  # by value
    of_row: Array  # each row's value, as a position in `first_rows`

    @classmethod
    def of(cls, cells: pd.Series[Any]) -> Distinct:
        of_row, values = pd.factorize(cells, use_na_sentinel=False)
        first_rows = np.full(len(values), len(cells))
        np.minimum.at(first_rows, of_row[:_FIRST_ROWS], np.arange(min(_FIRST_ROWS, len(cells))))
        if (first_rows == len(cells)).any():
            np.minimum.at(first_rows, of_row, np.arange(len(cells)))
        return cls(first_rows, of_row)


def distinct_texts(frame: pd.DataFrame) -> dict[Any, Distinct]:
    """By label, for each column of texts. Every pass over such a column is slow, so the later steps share this one."""
    return {label: Distinct.of(cells) for label, cells in frame.items() if pd.api.types.infer_dtype(cells) == "string"}


def one_of_each(frame: pd.DataFrame, texts: Mapping[Any, Distinct] | None = None) -> pd.DataFrame:
    """A few rows that between them hold every value of every column, but for numbers too varied to be categories.

    `texts` saves time: see `distinct_texts`.
    """
    kept = [np.arange(min(1, len(frame)))]
    for label, cells in frame.items():
        try:
            kept.append(texts[label].first_rows if texts and label in texts else _first_rows(cells))
        except TypeError:  # lists, or something else that cannot be hashed
            return frame
    return frame.take(np.unique(np.concatenate(kept)))


def _first_rows(cells: pd.Series[Any]) -> Array:
    """The first row of each value. Of a number with too many values, only the first missing one."""
    is_number = pd.api.types.is_numeric_dtype(cells)
    # The first rows are often enough to show that a number has too many values.
    for some_cells in (cells.head(2 * MAX_LEVELS), cells):
        first_rows = np.flatnonzero(~some_cells.duplicated())
        if is_number and len(first_rows) > MAX_LEVELS:
            return np.flatnonzero(cells.isna())[:1]
    return first_rows


def row_hashes(frame: pd.DataFrame, coded: Mapping[Any, tuple[Array, list[Any]]] | None = None) -> Array:
    """A uint64 for each row, shape (rows,), which pairs the rows of different runs. Results store these.

    A hash does not depend on the order of the columns, nor on which numeric or text dtype a column has. `coded`
    saves time: for any columns, it gives each row's position among the column's distinct values, and those values.
    """
    by_column: list[Array] = []
    for _, label in sorted(labels_by_name(frame).items()):
        positions, values = (coded or {}).get(label, (None, []))
        texts = _as_texts(values)
        if texts is not None:
            by_column.append(pd.util.hash_array(texts, categorize=False)[positions])
        elif pd.api.types.is_numeric_dtype(cells := frame[label]):
            by_column.append(pd.util.hash_array(cells.to_numpy(dtype=float, na_value=np.nan)))
        else:
            by_column.append(pd.util.hash_pandas_object(cells.astype(str).fillna(""), index=False).to_numpy())
    return _combined(by_column)


def _as_texts(values: list[Any]) -> Array | None:
    """With an empty text for a missing value. None unless all others are texts."""
    texts = np.fromiter(values, dtype=object)
    if pd.api.types.infer_dtype(texts) != "string":
        return None
    return np.where(pd.isna(texts), "", texts)


def _combined(by_column: list[Array]) -> Array:
    """What `pd.util.hash_pandas_object` makes of a frame's columns, which is Python's old hash of a tuple."""
    hashes = np.full(len(by_column[0]), 0x345678, dtype=np.uint64)
    factor = 1_000_003
    for done, column in enumerate(by_column):
        hashes ^= column
        hashes *= np.uint64(factor)
        factor += 82_520 + 2 * (len(by_column) - done)
    return hashes + np.uint64(97_531)
