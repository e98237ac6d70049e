"""Tables held in memory, brought into one form without touching the user's own object."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import DataError, listing, require

MAX_COLUMNS = 10_000


class Container(NamedTuple):
    """The form that the user's rows came in, so that their function can be handed the same."""

    kind: Literal["pandas", "numpy", "polars"] = "pandas"
    dtypes: Any = None

    def holding(self, frame: pd.DataFrame) -> Any:
        if self.kind == "numpy":
            return frame.to_records(index=False) if self.dtypes.names else frame.to_numpy()
        if self.kind == "polars":
            # On the way through pandas, dates become datetimes and integers with gaps become floats.
            table = require("polars", "A Polars frame").from_pandas(frame)
            return table.cast({name: self.dtypes[name] for name in table.columns})
        return frame


def container_of(table: Any) -> Container:
    if isinstance(table, np.ndarray):
        return Container("numpy", table.dtype)
    if type(table).__module__.startswith("polars") and hasattr(table, "collect_schema"):
        return Container("polars", dict(table.collect_schema()))
    return Container()


def as_frame(table: Any) -> pd.DataFrame:
    """A pandas view of a DataFrame, NumPy array, Polars or Arrow table, record, or list of records."""
    if isinstance(table, pd.DataFrame):
        frame = table.copy(deep=False)
    elif isinstance(table, np.ndarray) and (table.ndim == 2 or table.dtype.names):
        frame = pd.DataFrame(table).infer_objects()
    elif isinstance(table, pd.Series):
        frame = pd.DataFrame([table.to_dict()])
    elif isinstance(table, dict):
        frame = pd.DataFrame(table if all(np.ndim(cell) for cell in table.values()) else [table])
    elif isinstance(table, list):
        frame = pd.DataFrame(table)
    elif hasattr(table, "collect_schema"):
        frame = table.lazy().collect().to_pandas()
    elif hasattr(table, "to_pandas"):
        frame = pd.DataFrame(table.to_pandas())
    else:
        raise DataError(f"The data is a {type(table).__name__}. Pass a DataFrame, a 2-D array or a file's path.")
    if frame.shape[1] > MAX_COLUMNS:
        raise DataError(f"The data has {frame.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}. Is it transposed?")
    names = pd.Index([str(label) for label in frame.columns])
    if names.has_duplicates:
        raise DataError(
            f"The data has several columns named {listing(names[names.duplicated()].unique())}. Rename them."
        )
    return frame


def labels_by_name(frame: pd.DataFrame) -> dict[str, Any]:
    """Options name columns by text; a frame may label them with anything, such as integers."""
    return {str(label): label for label in frame.columns}


def row_hashes(frame: pd.DataFrame) -> Any:
    """64 bits per row that outlast the order of the columns and their dtypes, for pairing rows across runs."""
    columns = {}
    for name, label in sorted(labels_by_name(frame).items()):
        cells = frame[label]
        numeric = pd.api.types.is_numeric_dtype(cells)
        columns[name] = cells.to_numpy(dtype=float, na_value=np.nan) if numeric else cells.astype(str).fillna("").array
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


MAX_LEVELS = 5_000
