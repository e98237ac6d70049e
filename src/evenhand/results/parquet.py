"""Writes an evidence table as Parquet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def write_parquet(parts: Iterable[pd.DataFrame], path: Path) -> None:
    tables = _as_arrow(parts)
    first = next(tables, pa.table({}))
    # A text column with nothing but gaps in the first part may hold text later.
    fields = [field.with_type(pa.large_string()) if pa.types.is_null(field.type) else field for field in first.schema]
    schema = pa.schema(fields, first.schema.metadata)
    with pq.ParquetWriter(path, schema) as writer:
        writer.write_table(first.cast(schema))
        for table in tables:
            writer.write_table(table.cast(schema))


def _as_arrow(parts: Iterable[pd.DataFrame]) -> Iterator[Any]:
    for part in parts:
        columns = {str(name): _storable(cells.reset_index(drop=True)) for name, cells in part.items()}
        yield pa.Table.from_pandas(pd.DataFrame(columns, copy=False), preserve_index=False)


def _storable(cells: pd.Series[Any]) -> pd.Series[Any]:
    """The column in the nearest type that comes back from Parquet."""
    dtype = cells.dtype
    if isinstance(dtype, pd.SparseDtype):
        return pd.Series(cells.to_numpy())
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        return cells.astype(pd.ArrowDtype(dtype.pyarrow_dtype.value_type))
    if isinstance(dtype, pd.CategoricalDtype) and isinstance(dtype.categories, pd.IntervalIndex):
        return cells.cat.rename_categories(str)
    if pd.api.types.is_object_dtype(dtype):
        try:
            pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # mixed types
            return cells.map(str, na_action="ignore")
    return cells
