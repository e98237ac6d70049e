"""CSV and its relatives, as partitions of text cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.limits import MB, setting
from evenhand.tables.files.storage import Stored

PADDING = " \t\r\n\0\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n)|[^\r\n]++")


class Record(NamedTuple):
    """One row of text: its first line, its byte range and its cleaned cells."""

    line: int
    start: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Delimited:
    """The rows between two offsets of a file. The header has a name for each cell, as written, or else ""."""

    def __init__(self, file: Stored, separator: str, header: list[str], start: int, end: int) -> None:
        limits.check_width(file.name, len(header))
        self.file = file
        self.separator = separator
        self.header = [clean_cell(name) for name in header]
        self.names = _distinct_names(self.header)
        self.names_in_pandas = dict(zip(self.names, _distinct_names(header), strict=True))
        self.unnamed = [name for name, cell in zip(self.names, self.header, strict=True) if not cell]
        self.ranges = cut(file, start, end, separator)

    def cells(self, partition: int) -> pa.Table:
        data = self._unpad(self.file.read(*self.ranges[partition])) + b"\n"
        reading = ReadOptions(column_names=self.names, block_size=len(data) + 1, use_threads=False)
        parsing = ParseOptions(delimiter=self.separator, newlines_in_values=True, invalid_row_handler=self._skip_blank)
        as_text = ConvertOptions(column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False)
        try:
            return read_csv(pa.BufferReader(data), reading, parsing, as_text)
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
        """Where a column first holds this text."""
        column = self.names.index(name)
        return self._find(partition, lambda cells: cells[column : column + 1] == [text])[0]

    def _find(self, partition: int, wanted: Callable[[list[str]], bool]) -> tuple[str, list[str]]:
        start, length = self.ranges[partition]
        for record in records(self.file.read(start, length), self.separator):
            if wanted(record.cells):
                return self.file.place(start + record.start), record.cells
        return self.file.name, []

    def _skip_blank(self, row: InvalidRow) -> str:
        return "error" if clean_cell(row.text.replace(self.separator, "").replace('""', "")) else "skip"

    def _unpad(self, data: bytes) -> bytes:
        """Arrow takes a quote after a space for text, and a run of spaces for empty cells."""
        if self.separator == " ":
            pattern = r'(?m)("[^"]*")|^ +|( ) +'
        elif b' "' in data and re.search(f'{re.escape(self.separator)} +"'.encode(), data):
            pattern = rf'(?m)(^|\x{ord(self.separator):02x}) *("(?:[^"]|"")*")'
        else:
            return data
        return bytes(pc.replace_substring_regex(pa.array([data]), pattern, r"\1\2")[0].as_py())


def _distinct_names(header: list[str]) -> list[str]:
    """As pandas has them: a second "age" is "age.1", and a first column without a name is "Unnamed: 0"."""
    if all(header) and len(set(header)) == len(header):
        return header
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(header)
    line.seek(0)
    return list(pd.read_csv(line, nrows=0, engine="python").columns)


def cells_as_written(data: bytes, separator: str) -> list[str]:
    """The cells of one record, with their padding."""
    text = io.StringIO(data.decode(errors="replace").lstrip("\ufeff"), newline="")
    return next(csv.reader(text, delimiter=separator, skipinitialspace=separator == " "))


def clean_cell(text: str) -> str:
    """Trimmed, with composed accents: macOS stores them as separate characters, which would split a category."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def records(data: bytes, separator: str) -> Iterator[Record]:
    """Records one by one. This is slow, so it serves only the edges of a file and error messages."""
    line_starts = [0]

    def lines() -> Iterator[str]:
        for match in _LINE.finditer(data):
            line_starts.append(match.end())
            yield match[0].decode(errors="replace").lstrip("\ufeff")

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    lines_above = 0
    with suppress(csv.Error):  # a cell above the csv module's size limit, which Arrow does not share
        for cells in reader:
            # One column past the limit is enough to refuse the file, so the rest need no cleaning.
            cells[: limits.COLUMNS + 1] = map(clean_cell, cells[: limits.COLUMNS + 1])
            yield Record(lines_above + 1, line_starts[lines_above], line_starts[-1], cells)
            lines_above = reader.line_num


def cut(file: Stored, start: int, end: int, separator: str | None) -> list[tuple[int, int]]:
    """The start and length of partitions that each hold whole records. Without a separator, every line is a record."""
    ranges = []
    while start < end:
        data = file.read(start, min(limits.PARTITION_BYTES, end - start))
        is_last = start + len(data) == end
        length = min(len(data), _whole_records(data + b"\n" if is_last else data.removesuffix(b"\r"), separator))
        if not length:
            place = file.place(start)
            if is_last or b"\n" in data:
                raise DataError(f'{place} opens a quote (") that is never closed properly. Close it or remove it.')
            raise DataError(f"{place} is longer than {limits.LINE_BYTES // MB} MB, the limit. Put each row on a line.")
        ranges.append((start, length))
        start += length
    return ranges


def _whole_records(data: bytes, separator: str | None) -> int:
    """How many bytes are whole records. Arrow cannot tell: it lets an unclosed quote swallow the rows below."""
    if separator is None or b'"' not in data:
        return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    # Counting quotes is not enough: one inside a cell, as in 5'10", opens nothing.
    mark = re.escape(separator)
    cell_start = rf"(?:(?<![^{mark}\r\n])|(?<={mark} ))"
    quoted = rf'"[^"]*+(?:""[^"]*+)*+"(?= *[{mark}\r\n])|"[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
    record = rf'[^"\r\n]*+(?:(?:{cell_start}(?:{quoted})|(?!{cell_start})")[^"\r\n]*+)*+[\r\n]'
    match = re.match(f"(?:{record})*+".encode(), data)
    return match.end() if match else 0
