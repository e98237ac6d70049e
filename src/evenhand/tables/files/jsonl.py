"""JSON Lines, as partitions of text cells, so that its columns are typed as those of a CSV are."""

import json
import re
from collections.abc import Iterator

import pyarrow as pa

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.delimited import clean_cell, cut
from evenhand.tables.files.storage import Stored

# Numbers stay text, which keeps long integers exact and lets "NA" stand among them.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


class JsonLines:
    """One flat object per line. Its keys name the columns."""

    separator = None

    def __init__(self, file: Stored) -> None:
        self.file = file
        self.header: list[str] = []
        self.unnamed: list[str] = []
        self.names_in_pandas: dict[str, str] = {}  # grows as the partitions are read
        self.ranges = cut(file, 3 if file.read(0, 3) == "\ufeff".encode() else 0, file.size(), None)

    def cells(self, partition: int) -> pa.Table:
        rows = [row for _, row in self._rows(partition)]
        keys = dict.fromkeys(key for row in rows for key in row)
        names = [clean_cell(key) for key in keys]
        limits.check_columns(self.file.name, names)
        self.names_in_pandas.update(zip(names, keys, strict=True))
        try:
            return pa.table([pa.array([row.get(key) for row in rows], pa.string()) for key in keys], names)
        except UnicodeEncodeError as error:
            raise DataError(f"{self.file.name} holds half a character in {error.object[:60]!r}. Correct it.") from None

    def place(self, partition: int, name: str, text: str) -> str:
        """Where a column first holds this text."""
        for offset, row in self._rows(partition):
            if any(clean_cell(key) == name and clean_cell(cell or "") == text for key, cell in row.items()):
                return self.file.place(offset)
        return self.file.name

    def _rows(self, partition: int) -> Iterator[tuple[int, dict[str, str | None]]]:
        start, length = self.ranges[partition]
        # A line, or one object of a line such as {"a": 1}{"a": 2}, which joining two files can leave.
        for line in re.finditer(rb'\S(?:[^\r\n}]+|\}(?! *\{"\w))*+\}?', self.file.read(start, length)):
            offset = start + line.start()
            try:
                row = _DECODER.decode(line[0].decode())
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise DataError(
                    f"{self.file.place(offset)} is not one JSON object: {line[0].decode()[:60]!r}. "
                    'Write one per line, as to_json(orient="records", lines=True) does.'
                )
            for key, cell in row.items():
                if isinstance(cell, bool):
                    row[key] = "true" if cell else "false"
                elif isinstance(cell, (dict, list)):
                    place = self.file.place(offset)
                    raise DataError(f"{place}: {key!r} holds a list or an object. Flatten or remove it.")
            yield offset, row
