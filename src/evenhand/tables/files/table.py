"""Opening a table file. The format is told by content, since extensions are often wrong."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from evenhand.config import ReadSpec
from evenhand.errors import DataError, did_you_mean
from evenhand.tables.files.excel import sheet_as_csv
from evenhand.tables.files.jsonl import JsonLines
from evenhand.tables.files.layout import find_table
from evenhand.tables.files.parquet import Parquet
from evenhand.tables.files.storage import as_utf8, is_workbook, open_plain
from evenhand.tables.files.text import TextTable

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*["}]')
_NOT_A_TABLE = re.compile(rb"(?i)\s*(<!doctype|<html|<\?xml|version https://git-lfs)")


class TableFile:
    """A table that is read in partitions, each with the same columns and dtypes. It can be pickled.

    Opening it checks the whole file in bounded memory. `expect` names columns that should be in the header, as a hint
    for finding it. `notes` lists what was decided for the user.
    """

    def __init__(self, path: Path | str, options: ReadSpec | None = None, expect: Collection[str] = ()) -> None:
        options = options or ReadSpec()
        self.path = Path(path).expanduser()
        self.notes: list[str] = []
        self._table = _open(self.path, options, expect, self.notes)
        self.rows: int = self._table.rows
        self.columns: list[str] = self._table.names
        self.partitions: int = self._table.partitions
        if not self.rows:
            raise DataError(f"{self.path} has a header but no rows. Export it again.")
        for name in options.text:
            if name not in self.columns:
                self.notes.append(f"text under [read] names no column {name!r}. {did_you_mean(name, self.columns)}")

    def read(self, partition: int) -> pd.DataFrame:
        """The rows of one partition, indexed from 0."""
        return self._table.read(partition)


def _open(path: Path, options: ReadSpec, expect: Collection[str], notes: list[str]) -> Parquet | TextTable:
    file = open_plain(path)
    if file.read(0, 5) == b"PAR1\x15" or file.read(0, 4) == file.read(max(0, file.size() - 4), 4) == b"PAR1":
        return Parquet(file, options)
    if is_workbook(file):
        file = sheet_as_csv(file, options, expect, notes)
        return TextTable(find_table(file, ",", options.header_row, expect, notes), options, notes)
    file = as_utf8(file, options.encoding, notes)
    head = file.read(0, 4096)
    if _JSON.match(head):
        return TextTable(JsonLines(file), options.model_copy(update={"decimal": options.decimal or "."}), notes)
    if _NOT_A_TABLE.match(head):
        raise DataError(f"{path} is a web page, XML or a Git LFS pointer, not a table. Download or export it again.")
    return TextTable(find_table(file, options.separator_character, options.header_row, expect, notes), options, notes)
