"""Any table of text cells. A column is held as its distinct texts, so each is surveyed and parsed only once."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.config import ReadSpec
from evenhand.numerics.arrays import Array
from evenhand.tables.files.columns import Survey, TypeChooser
from evenhand.tables.files.delimited import PADDING, Delimited, clean_cell
from evenhand.tables.files.jsonl import JsonLines


class TextTable:
    """Surveys the whole file to choose the columns' types, and then reads one partition at a time."""

    def __init__(self, source: Delimited | JsonLines, options: ReadSpec, notes: list[str]) -> None:
        self._source = source
        self._missing = pa.array(["", *map(clean_cell, options.missing)])
        sizes = []
        repeats = 0
        surveys: dict[str, Survey] = defaultdict(Survey)
        for partition in range(len(source.ranges)):
            table, repeated = self._data_rows(partition)
            for name in table.column_names:
                surveys[name].add(self._distinct_texts(table, name), partition)
            sizes.append(len(table))
            repeats += repeated
        if repeats:
            notes.append(f"Rows that repeat the header were dropped ({repeats:,}).")
        self.rows = sum(sizes)
        self._with_rows = [partition for partition, size in enumerate(sizes) if size]
        self.partitions = len(self._with_rows)
        named = set(source.header or surveys)  # JSON Lines has no header, and names all its columns
        self.names = [name for name in surveys if surveys[name].counts["filled"] or name in named]
        chooser = TypeChooser(source, surveys, self.rows, options, notes)
        self._types = {name: chooser.choose(name) for name in self.names}

    def read(self, partition: int) -> pd.DataFrame:
        table, _ = self._data_rows(self._with_rows[partition])
        columns = {name: self._types[name].convert(self._distinct_texts(table, name)) for name in self.names}
        return pd.DataFrame(columns, copy=False)

    def _data_rows(self, partition: int) -> tuple[pa.Table, int]:
        """The rows that are neither blank nor a repeat of the header, and the number of such repeats."""
        raw = self._source.cells(partition)
        columns = [_clean_cells(column) for column in raw.columns]
        is_blank = _rows_equal_to([""] * len(columns), columns, len(raw))
        is_repeat = sum(map(bool, self._source.header)) > 1 and _rows_equal_to(self._source.header, columns, len(raw))
        return pa.table(columns, raw.column_names).filter(~(is_blank | is_repeat)), int(np.sum(is_repeat))

    def _distinct_texts(self, table: pa.Table, name: str) -> pa.DictionaryArray:
        """A column whose dictionary holds only texts that are in use and do not mean missing."""
        if table.schema.get_field_index(name) < 0:  # a key of JSON Lines can be absent from a whole partition
            return pa.nulls(len(table), pa.string()).dictionary_encode()
        column = table[name].combine_chunks()
        in_use = column.indices.dictionary_encode()
        texts = column.dictionary.take(in_use.dictionary)
        return pc.if_else(pc.is_in(texts, self._missing), None, texts).dictionary_encode().take(in_use.indices)


def _clean_cells(column: pa.ChunkedArray) -> pa.DictionaryArray:
    encoded = column.combine_chunks().fill_null("").dictionary_encode()
    texts = pc.utf8_trim(encoded.dictionary, PADDING)
    if pc.string_is_ascii(texts).false_count:
        texts = pa.array(map(clean_cell, texts.to_pylist()), pa.string())
    return pa.DictionaryArray.from_arrays(encoded.indices, texts)


def _rows_equal_to(row: list[str], columns: list[pa.DictionaryArray], rows: int) -> Array:
    equal = np.ones(rows, dtype=bool)
    for cell, column in zip(row, columns, strict=True):
        if equal.any():
            equal &= np.asarray(pc.equal(column.dictionary, cell).take(column.indices))
    return equal
