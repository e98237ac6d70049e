"""JSON Lines, as partitions of text cells, so that one set of rules types every format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.cells import clean_cell
from evenhand.tables.files.delimited import check_names
from evenhand.tables.files.records import cut
from evenhand.tables.files.storage import Stored

# Quoting every scalar keeps long integers exact, and lets "NA" stand among numbers.
_SCALAR = r'"((?:[^"\\\n]|\\.)*)"|(-?\d[\d.eE+-]*|true|false|NaN|-?Infinity)'


def is_json(file: Stored) -> bool:
    return bool(re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]', file.read(0, 4096)))


class JsonLines:
    separator = None
    header = None
    unnamed: frozenset[str] = frozenset()

    def __init__(self, file: Stored) -> None:
        self.file = file
        self.ranges = cut(file, 3 if file.read(0, 3) == b"\xef\xbb\xbf" else 0, file.size(), None)
        self._keys: list[str] = []

    def cells(self, partition: int) -> Any:
        start, end = self.ranges[partition]
        if not self._keys:
            self._keys = list(next(self._rows(partition), (0, {}))[1])
            limits.check_width(self.file.name, len(self._keys))
        data = pc.replace_substring_regex(pa.array([self.file.read(start, end - start)]), _SCALAR, r'"\1\2"')[0]
        try:
            table = self._parse(data.as_buffer())
            if table.column_names != self._keys:  # new keys had their types guessed, dates included
                limits.check_width(self.file.name, table.num_columns)
                self._keys = table.column_names
                table = self._parse(data.as_buffer())
        except pa.ArrowInvalid as error:
            for _ in self._rows(partition):  # raises at the faulty line
                pass
            raise DataError(f"{self.file.name} cannot be read: {error}. Write one flat object per line.") from None
        names = [clean_cell(key) for key in self._keys]
        check_names(self.file.name, names)
        return table.rename_columns(names)

    def place(self, partition: int, name: str, text: str) -> str:
        for offset, row in self._rows(partition):
            if any(clean_cell(key) == name and clean_cell(str(cell))[:200] == text for key, cell in row.items()):
                return self._place(offset)
        return self.file.name

    def _parse(self, data: Any) -> Any:
        return pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=data.size + 1),
            pyarrow.json.ParseOptions(explicit_schema=pa.schema([(key, pa.string()) for key in self._keys])),
        )

    def _rows(self, partition: int) -> Iterator[tuple[int, dict[str, Any]]]:
        start, end = self.ranges[partition]
        for line in re.finditer(rb"\S[^\r\n]*", self.file.read(start, end - start)):
            offset = start + line.start()
            try:
                row = json.loads(line[0], parse_int=str, parse_float=str)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise DataError(
                    f"{self._place(offset)} is not one JSON object: {line[0][:60].decode(errors='replace')!r}. "
                    'Write one per line, as to_json(orient="records", lines=True) does.'
                )
            for key, cell in row.items():
                if isinstance(cell, dict | list):
                    raise DataError(f"{self._place(offset)}: {key!r} holds a list or an object. Flatten or remove it.")
            yield offset, row

    def _place(self, offset: int) -> str:
        return f"{self.file.name}, line {self.file.line_at(offset)}"
