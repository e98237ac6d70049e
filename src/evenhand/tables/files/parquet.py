"""Parquet, whose own types are kept."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evenhand.config import ReadSpec
from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.base import Table
from evenhand.tables.files.storage import Derived, Stored

_MOST_PARTITIONS_PER_GROUP = 10
_LARGEST_EXACT_FLOAT = 2**53
_LARGEST_INT64 = 2**63 - 1


class Parquet(Table):
    """A Parquet file, cut into partitions of equal length whatever its row groups.

    A level of a stored index is a column only if `expect` names it, since pandas gives the model no such column.
    """

    def __init__(self, file: Stored, options: ReadSpec, expect: Collection[str]) -> None:
        super().__init__()
        self.file = file
        self.options = options
        with _opened(file) as parquet:
            index = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
            self._stored = [name for name in parquet.schema_arrow.names if name not in index or name in expect]
            limits.check_columns(file.name, self._stored)
            # pandas stores evenly spaced whole numbers as a description, and not as a column.
            ranges = [level for level in index if isinstance(level, dict) and level["name"] in expect]
            self._ranges = {level["name"]: level for level in ranges if level["name"] not in self._stored}
            self.names = [*self._stored, *self._ranges]
            self._number_types = self._types_for_decimals(parquet)
            self.tidied = dict.fromkeys(self._number_types, "numbers")
            self.rows = parquet.metadata.num_rows if self._stored else 0
            self.partitions = max(1, round(self.rows / limits.PARTITION_ROWS))
            self._dtypes = self._common_dtypes(parquet) if self.partitions > 1 else {}
            # A row group can only be read from its start, which for a huge one would take quadratic time.
            if max(_group_sizes(parquet), default=0) > _MOST_PARTITIONS_PER_GROUP * limits.PARTITION_ROWS:
                self.file = Derived(file, _regroup)

    def read(self, partition: int) -> pd.DataFrame:
        return self._read(partition, self._number_types)

    def read_as_pandas(self, partition: int, names: Collection[str]) -> pd.DataFrame:
        return self._read(partition, {})[list(names)]

    def _read(self, partition: int, number_types: dict[str, str]) -> pd.DataFrame:
        start = self.rows * partition // self.partitions
        end = self.rows * (partition + 1) // self.partitions
        with _opened(self.file) as parquet:
            table = pa.Table.from_batches(self._batches(parquet, start, end))
            frame = _to_frame(table).astype(self._dtypes)
            for name, number_type in number_types.items():
                # By way of text, each decimal becomes the nearest float.
                frame[name] = table[name].cast(pa.string()).cast(number_type).to_pandas()
            for name, level in self._ranges.items():
                frame[name] = level["start"] + level["step"] * np.arange(start, end)
            for name in self._stored:
                if name in self.options.text:
                    frame[name] = table[name].cast(pa.string()).to_pandas()
                if self.options.missing and (name in self.options.text or table[name].type in ("utf8", "large_utf8")):
                    frame[name] = frame[name].mask(frame[name].isin(self.options.missing))
        return frame

    def _types_for_decimals(self, parquet: pq.ParquetFile) -> dict[str, str]:
        """The type that each DECIMAL column becomes. Whole numbers that it would change, such as long ids, stay."""
        types = {}
        for field in parquet.schema_arrow:
            if not pa.types.is_decimal(field.type) or field.name not in self._stored or field.name in self.options.text:
                continue
            if field.type.scale > 0:
                types[field.name] = "float64"
                continue
            largest = 0
            has_gaps = False
            for batch in parquet.iter_batches(columns=[field.name], use_threads=False):
                extremes = pc.min_max(batch[0]).as_py().values()
                largest = max(largest, *(abs(extreme or 0) for extreme in extremes))
                has_gaps |= batch[0].null_count > 0
            if largest <= (_LARGEST_EXACT_FLOAT if has_gaps else _LARGEST_INT64):
                types[field.name] = "float64" if has_gaps else "int64"
        return types

    def _batches(self, parquet: pq.ParquetFile, start: int, end: int) -> Iterator[pa.RecordBatch]:
        group_starts = np.cumsum([0, *_group_sizes(parquet)])
        groups = range(group_starts.searchsorted(start, "right") - 1, group_starts.searchsorted(end))
        at = int(group_starts[groups[0]])
        for batch in parquet.iter_batches(row_groups=groups, columns=self._stored, use_threads=False):
            if at + len(batch) > start:
                yield batch[max(0, start - at) : end - at]
            at += len(batch)
            if at >= end:
                break

    def _common_dtypes(self, parquet: pq.ParquetFile) -> dict[str, np.dtype | pd.api.extensions.ExtensionDtype]:
        """The dtypes that depend on the rows: a gap widens integers and booleans, and a batch can add categories."""
        kinds = (pa.types.is_integer, pa.types.is_boolean, pa.types.is_dictionary)
        varying = [field.name for field in parquet.schema_arrow if any(is_kind(field.type) for is_kind in kinds)]
        samples: list[pa.RecordBatch] = []
        for batch in parquet.iter_batches(columns=list(set(varying) & set(self._stored)), use_threads=False):
            first_gaps = {np.argmax(column.is_null(), axis=0) for column in batch.columns}
            samples = pa.Table.from_batches([*samples, batch.take([0, *first_gaps])]).combine_chunks().to_batches()
        return dict(_to_frame(pa.Table.from_batches(samples)).dtypes) if samples else {}


def _to_frame(table: pa.Table) -> pd.DataFrame:
    """A level of the index that the table holds becomes a column, at the end."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    levels = [name for name in table.column_names if name in index]
    columns = table.drop_columns(levels)
    frame: pd.DataFrame = columns.to_pandas(use_threads=False)
    frame = frame.reset_index(drop=True).set_axis(columns.column_names, axis="columns")
    return frame.assign(**{name: table[name].to_pandas().array for name in levels})


def _group_sizes(parquet: pq.ParquetFile) -> list[int]:
    return [parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups)]


@contextmanager
def _opened(file: Stored) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file.path(), buffer_size=limits.MB, pre_buffer=False) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file.name} cannot be read as Parquet ({error}). Copy or export it again.") from None


def _regroup(file: Stored, target: Path) -> None:
    with _opened(file) as parquet, pq.ParquetWriter(target, parquet.schema_arrow) as writer:
        for batch in parquet.iter_batches(use_threads=False):
            writer.write_batch(batch)
