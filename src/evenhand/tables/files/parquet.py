"""Parquet, whose own types are kept."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.delimited import check_names
from evenhand.tables.files.options import ReadOptions
from evenhand.tables.files.storage import Derived, Stored


class Parquet:
    def __init__(self, file: Stored, options: ReadOptions) -> None:
        self.file = file
        self.options = options
        with _opened(self.file) as parquet:
            schema = parquet.schema_arrow
            metadata = parquet.metadata
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            self.names = [name for name in schema.names if name not in index]
            limits.check_width(file.name, len(self.names))
            check_names(file.name, self.names)
            self.rows = metadata.num_rows if self.names else 0
            sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self.partitions = max(1, round(self.rows / limits.PARTITION_ROWS))
        if self.partitions > 1 and max(sizes) > 10 * limits.PARTITION_ROWS:
            # A row group can only be read from its start, which for a huge one would take quadratic time.
            self.file = Derived(file, _regroup)
        self.gaps: set[str] = set()
        self.categories: dict[str, pd.Index] = {}
        if self.partitions > 1:
            self._survey(schema)

    def read(self, partition: int) -> pd.DataFrame:
        start, end = (self.rows * i // self.partitions for i in (partition, partition + 1))
        with _opened(self.file) as parquet:
            table = self._apply_options(self._slice(parquet, start, end))
            # Apart from the rest, or pandas would restore the type that the file records for them.
            texts = {name: table[name].to_pandas() for name in self.names if name in self.options.text}
            frame: pd.DataFrame = table.drop_columns(list(texts)).to_pandas(use_threads=False).reset_index(drop=True)
        frame.columns = pd.Index([name for name in self.names if name not in texts])
        frame = frame.assign(**texts)[self.names]
        for name in self.gaps:  # pandas widens these types only in the partitions that have a gap
            if not isinstance(frame[name].dtype, pd.api.extensions.ExtensionDtype):
                frame[name] = frame[name].astype(object if pa.types.is_boolean(table[name].type) else "float64")
        for name, categories in self.categories.items():
            frame[name] = frame[name].cat.set_categories(categories)
        return frame

    def _slice(self, parquet: Any, start: int, end: int) -> Any:
        sizes = (parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups))
        spans = list(pairwise(accumulate(sizes, initial=0)))
        groups = [i for i, (first, last) in enumerate(spans) if first < end and last > start]
        at = spans[groups[0]][0]
        batches = []
        for batch in parquet.iter_batches(row_groups=groups, columns=self.names, use_threads=False):
            if at + len(batch) > start:
                batches.append(batch.slice(max(0, start - at), end - max(at, start)))
            at += len(batch)
            if at >= end:
                break
        return pa.Table.from_batches(batches)

    def _apply_options(self, table: Any) -> Any:
        for i, name in enumerate(table.column_names):
            column = pc.cast(table[name], pa.string()) if name in self.options.text else table[name]
            if self.options.missing and (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
                column = pc.if_else(pc.is_in(column, pa.array(self.options.missing)), None, column)
            table = table.set_column(i, name, column)
        return table

    def _survey(self, schema: Any) -> None:
        kinds = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_dictionary)
        names = [n for n in self.names if n not in self.options.text and any(f(schema.field(n).type) for f in kinds)]
        values: dict[str, Any] = {}
        with _opened(self.file) as parquet:
            for batch in parquet.iter_batches(columns=names, use_threads=False) if names else ():
                for name in names:
                    column = batch[name]
                    if pa.types.is_dictionary(column.type):
                        known = values.get(name, column.dictionary)
                        values[name] = pc.unique(pa.concat_arrays([known, column.dictionary]))
                    elif column.null_count:
                        self.gaps.add(name)
        self.categories = {name: pd.Index(categories.to_pandas()) for name, categories in values.items()}


@contextlib.contextmanager
def _opened(file: Stored) -> Iterator[Any]:
    try:
        with pq.ParquetFile(file.path(), buffer_size=1 << 20, pre_buffer=False) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} cannot be read as Parquet ({error}). Copy or export it again.") from None


def _regroup(file: Stored) -> Iterator[bytes]:
    sink = _Sink()
    with _opened(file) as parquet, pq.ParquetWriter(sink, parquet.schema_arrow) as writer:
        for batch in parquet.iter_batches(use_threads=False):
            writer.write_batch(batch)
            yield from sink.drain()
    yield from sink.drain()


class _Sink:
    """A file that hands on what is written to it."""

    closed = False

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        self._pieces.append(bytes(data))

    def drain(self) -> list[bytes]:
        pieces = self._pieces
        self._pieces = []
        return pieces
