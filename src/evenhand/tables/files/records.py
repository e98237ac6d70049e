"""Where records begin and end in delimited text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.cells import clean_cell
from evenhand.tables.files.storage import Stored

_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")


@dataclass(frozen=True)
class Record:
    line: int
    start: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def records(data: bytes, separator: str) -> Iterator[Record]:
    """Records one by one. This is slow, so it serves only the edges of a file and error messages."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in _LINE.finditer(data):
            end = match.end()
            yield match[0].decode(errors="replace").lstrip("\ufeff")

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = 1
    start = 0
    try:
        for cells in reader:
            # One column past the limit is enough to refuse the file, so the rest need no cleaning.
            cells[: limits.COLUMNS + 1] = map(clean_cell, cells[: limits.COLUMNS + 1])
            yield Record(line, start, end, cells)
            line = reader.line_num + 1
            start = end
    except csv.Error:  # a cell above the csv module's size limit, which the real parser does not share
        return


def cut(file: Stored, start: int, end: int, separator: str | None) -> list[tuple[int, int]]:
    """Byte ranges that each hold whole records. Without a separator, every line is a record."""
    ranges = []
    while start < end:
        for length in (limits.PARTITION_BYTES, limits.LINE_BYTES):
            data = file.read(start, min(length, end - start))
            last = start + len(data) == end
            whole = min(len(data), _whole_records(data + b"\n" if last else data.removesuffix(b"\r"), separator))
            if whole:
                break
        else:
            place = f"{file.name}, line {file.line_at(start)}"
            if last or b"\n" in data:
                raise DataError(f'{place} opens a quote (") that is never closed properly. Close it or remove it.')
            raise DataError(f"{place} is longer than {limits.LINE_BYTES >> 20} MB, the limit. Put each row on a line.")
        ranges.append((start, start + whole))
        start += whole
    return ranges


def _whole_records(data: bytes, separator: str | None) -> int:
    if separator is None or b'"' not in data:
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    # Counting quotes is not enough: one inside a cell, as in 5'10", opens nothing.
    mark = re.escape(separator)
    opening = rf"(?:(?<![^{mark}\r\n])|(?<={mark} ))"
    quoted = rf'"[^"]*+(?:""[^"]*+)*+"(?= *[{mark}\r\n])|"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
    record = rf'[^"\r\n]*+(?:(?:{opening}(?:{quoted})|(?!{opening})")[^"\r\n]*+)*+[\r\n]'
    match = re.match(f"(?:{record})*+".encode(), data)
    return match.end() if match else 0
