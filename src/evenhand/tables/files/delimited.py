"""CSV and its relatives, as partitions of text cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from evenhand.errors import DataError
from evenhand.tables.files.cells import clean_cell
from evenhand.tables.files.layout import find_layout
from evenhand.tables.files.options import ReadOptions, setting
from evenhand.tables.files.records import cut, records
from evenhand.tables.files.storage import Stored


class Delimited:
    def __init__(self, file: Stored, options: ReadOptions, expect: Collection[str], notes: list[str]) -> None:
        layout = find_layout(file, options, expect, notes)
        self.file = file
        self.separator = layout.separator
        self.header = layout.header
        self.names = [name or f"Unnamed: {i}" for i, name in enumerate(self.header)]  # as pandas names them
        self.unnamed = {name for name, cell in zip(self.names, self.header, strict=True) if not cell}
        check_names(file.name, self.names)
        self.ranges = cut(file, layout.start, layout.end, self.separator)

    def cells(self, partition: int) -> Any:
        start, end = self.ranges[partition]
        data = self._unpad(self.file.read(start, end - start)) + b"\n"
        try:
            return csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=self.names, block_size=len(data) + 1, use_threads=False),
                csv.ParseOptions(
                    delimiter=self.separator, newlines_in_values=True, invalid_row_handler=self._skip_if_blank
                ),
                csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid as error:
            place, cells = self._find(partition, lambda cells: any(cells) and len(cells) != len(self.names))
            if not cells:
                raise DataError(f"{place} cannot be read: {error}. Correct that row.") from None
            raise DataError(
                f"{place} has {len(cells)} cells, but the header has {len(self.names)}: "
                f"{self.separator.join(cells)[:80]!r}. Correct the line, and quote any cell that holds "
                f"{self.separator!r}. If the layout was misread, {setting('separator or header_row')}."
            ) from None

    def place(self, partition: int, name: str, text: str) -> str:
        column = self.names.index(name)
        return self._find(partition, lambda cells: [cell[:200] for cell in cells[column : column + 1]] == [text])[0]

    def _find(self, partition: int, wanted: Callable[[list[str]], bool]) -> tuple[str, list[str]]:
        start, end = self.ranges[partition]
        for record in records(self.file.read(start, end - start), self.separator):
            if wanted(record.cells):
                return f"{self.file.name}, line {self.file.line_at(start + record.start)}", record.cells
        return self.file.name, []

    def _skip_if_blank(self, row: Any) -> str:
        return "error" if clean_cell(row.text.replace(self.separator, "").replace('""', "")) else "skip"

    def _unpad(self, data: bytes) -> bytes:
        """Arrow takes a quote after a space for text, and a run of spaces for empty cells."""
        if self.separator == " ":
            pattern = r'(?m)("[^"]*")|^ +|( ) +'
        elif b' "' in data and re.search(f'{re.escape(self.separator)} +"'.encode(), data):
            mark = f"\\x{ord(self.separator):02x}"
            pattern = rf'(?m)(^|{mark}) *("(?:[^"]|"")*")'
        else:
            return data
        return bytes(pc.replace_substring_regex(pa.array([data]), pattern, r"\1\2")[0].as_py())


def check_names(file: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            first, second, *_ = (i for i, other in enumerate(names, 1) if other == name)
            raise DataError(f"{file} has two columns named {name!r} (columns {first} and {second}). Rename one.")
