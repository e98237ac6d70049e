"""Any table of text cells. A column is held as its distinct texts, so each is surveyed and parsed only once."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.config import ReadSpec
from evenhand.numerics.arrays import Array
from evenhand.tables.files.base import Table
from evenhand.tables.files.columns import SheetNumbers, Survey, TypeChooser
from evenhand.tables.files.delimited import PADDING, Delimited, clean_cell
from evenhand.tables.files.jsonl import JsonLines
from evenhand.tables.files.numbers import MISSING_IN_PANDAS
from evenhand.tables.files.untidied import Untidied

_PARTITIONS_KEPT = 4  # from the survey, so that a file of ordinary size is parsed only once


class _Cells(NamedTuple):
    """A column's distinct texts, as written and trimmed, and each row's position among them."""

    written: pa.Array
    trimmed: pa.Array
    positions: pa.Array

    def taking(self, rows: Array) -> "_Cells":
        """Only the rows of this mask, and only their texts."""
        if rows.all():
            return self
        in_use = self.positions.filter(rows).dictionary_encode()
        return _Cells(self.written.take(in_use.dictionary), self.trimmed.take(in_use.dictionary), in_use.indices)


class TextTable(Table):
    """Surveys the whole file to choose the columns' types, and then reads one partition at a time."""

    def __init__(
        self,
        source: Delimited | JsonLines,
        options: ReadSpec,
        expect: Collection[str],
        notes: list[str],
        sheet: SheetNumbers | None = None,
    ) -> None:
        super().__init__()
        self._source = source
        self._missing = pa.array(["", *map(clean_cell, options.missing)])
        # In JSON, null is the only gap that pandas knows.
        missing_texts = pa.array([] if isinstance(source, JsonLines) else sorted(MISSING_IN_PANDAS), pa.string())
        self._untidied: dict[str, Untidied] = {}
        self._kept: dict[int, tuple[dict[str, _Cells], int]] = {}  # by partition: its columns, and its number of rows
        sizes = []
        repeats = 0
        surveys: dict[str, Survey] = defaultdict(Survey)
        for partition in range(len(source.ranges)):
            columns, size, repeated = self._data_rows(partition)
            for name, cells in columns.items():
                surveys[name].add(self._tidied_texts(cells), partition)
                untidied = self._untidied.setdefault(name, Untidied(missing_texts))
                untidied.add(self._written_texts(cells), cells.trimmed.filter(self._is_kept(cells)))
            if partition < _PARTITIONS_KEPT:
                self._kept[partition] = columns, size
            sizes.append(size)
            repeats += repeated
        if repeats:
            notes.append(f"Rows that repeat the header were dropped ({repeats:,}).")
        self.rows = sum(sizes)
        self._with_rows = [partition for partition, size in enumerate(sizes) if size]
        self.partitions = len(self._with_rows)
        # An empty column without a name is dropped, unless a model that was trained with pandas asks for it.
        dropped = {name for name in source.unnamed if not surveys[name].counts["filled"] and name not in expect}
        self.names = [name for name in surveys if name not in dropped]
        self.names_in_pandas = {name: other for name, other in source.names_in_pandas.items() if name != other}
        chooser = TypeChooser(source, surveys, self.rows, options, notes, sheet)
        self._types = {name: chooser.choose(name) for name in self.names}
        self.strays = chooser.strays
        for name, tidied in self._types.items():
            self._untidied[name].has_empty_cells = surveys[name].counts["filled"] < self.rows
            tidying = self._untidied[name].tidying(tidied, must_be_text=name in options.text)
            was_asked_for = tidied.decimal == options.decimal == ","
            if tidying and not was_asked_for:
                self.tidied[name] = tidying

    def __getstate__(self) -> dict[str, object]:
        """A worker parses only the partitions that it is given."""
        return {**self.__dict__, "_kept": {}}

    def read(self, partition: int) -> pd.DataFrame:
        columns = self._columns(partition, self.names)
        converted = {name: self._types[name].convert(self._tidied_texts(cells)) for name, cells in columns.items()}
        return pd.DataFrame(converted, copy=False)

    def read_as_pandas(self, partition: int, names: Collection[str]) -> pd.DataFrame:
        converted = {
            name: self._untidied[name].convert(self._written_texts(cells), self.tidied[name])
            for name, cells in self._columns(partition, names).items()
        }
        return pd.DataFrame(converted, copy=False)

    def _columns(self, partition: int, names: Collection[str]) -> dict[str, _Cells]:
        number = self._with_rows[partition]
        columns, size = self._kept.get(number) or self._data_rows(number)[:2]
        # A key of JSON Lines can be absent from a whole partition.
        return {name: columns.get(name) or _encoded(pa.nulls(size, pa.string())) for name in names}

    def _data_rows(self, partition: int) -> tuple[dict[str, _Cells], int, int]:
        """The rows that are neither blank nor a repeat of the header, their number, and the number of such repeats."""
        raw = self._source.cells(partition)
        columns = [_encoded(column.combine_chunks()) for column in raw.columns]
        is_blank = _rows_equal_to([""] * len(columns), columns, len(raw))
        is_repeat = sum(map(bool, self._source.header)) > 1 and _rows_equal_to(self._source.header, columns, len(raw))
        is_data = ~(is_blank | is_repeat)
        kept = {name: cells.taking(is_data) for name, cells in zip(raw.column_names, columns, strict=True)}
        return kept, int(is_data.sum()), int(np.sum(is_repeat))

    def _tidied_texts(self, cells: _Cells) -> pa.DictionaryArray:
        """A column whose dictionary holds only texts that do not mean missing."""
        is_missing = pc.is_in(cells.trimmed, self._missing)
        return pc.if_else(is_missing, None, cells.trimmed).dictionary_encode().take(cells.positions)

    def _written_texts(self, cells: _Cells) -> pa.DictionaryArray:
        """Likewise, but with the padding, so that a cell of spaces is a text."""
        is_kept = np.asarray(self._is_kept(cells))
        new_positions = pa.array(is_kept.cumsum() - 1, mask=~is_kept)
        return pa.DictionaryArray.from_arrays(new_positions.take(cells.positions), cells.written.filter(is_kept))

    def _is_kept(self, cells: _Cells) -> pa.Array:
        is_spaces = pc.and_(pc.equal(cells.trimmed, ""), pc.not_equal(cells.written, ""))
        return pc.or_(is_spaces, pc.invert(pc.is_in(cells.trimmed, self._missing)))


def _encoded(column: pa.Array) -> _Cells:
    encoded = column.fill_null("").dictionary_encode()
    trimmed = pc.utf8_trim(encoded.dictionary, PADDING)
    if pc.string_is_ascii(trimmed).false_count:
        trimmed = pa.array(map(clean_cell, trimmed.to_pylist()), pa.string())
    return _Cells(encoded.dictionary, trimmed, encoded.indices)


def _rows_equal_to(row: list[str], columns: list[_Cells], rows: int) -> Array:
    equal = np.ones(rows, dtype=bool)
    for cell, column in zip(row, columns, strict=True):
        if equal.any():
            equal &= np.asarray(pc.equal(column.trimmed, cell).take(column.positions))
    return equal
