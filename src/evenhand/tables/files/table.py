"""The way in. The format is told by content, since extensions are often wrong."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.errors import DataError, did_you_mean
from evenhand.tables.files.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from evenhand.tables.files.parquet import Parquet
    from evenhand.tables.files.text import TextTable

_DEFAULTS = ReadOptions()


class TableFile:
    """A table that is read in partitions, each with the same columns and dtypes. It can be pickled.

    Opening it checks the whole file in bounded memory. `expect` names columns that should be in the header, as a hint
    for finding it. `notes` lists what was decided for the user.
    """

    def __init__(self, path: Path | str, options: ReadOptions = _DEFAULTS, expect: Collection[str] = ()) -> None:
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
        if not 0 <= partition < self.partitions:
            raise IndexError(f"{self.path} has partitions 0 to {self.partitions - 1}, not {partition}")
        frame = self._table.read(partition)
        frame.attrs["notes"] = list(self.notes)
        return frame


def read_table(path: Path | str, options: ReadOptions = _DEFAULTS, expect: Collection[str] = ()) -> pd.DataFrame:
    """A whole table. `frame.attrs["notes"]` lists what was decided for the user."""
    import pandas as pd

    table = TableFile(path, options, expect)
    frames = [table.read(partition) for partition in range(table.partitions)]
    frame = frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
    frame.attrs["notes"] = list(table.notes)
    return frame


def _open(path: Path, options: ReadOptions, expect: Collection[str], notes: list[str]) -> Parquet | TextTable:
    from evenhand.tables.files.delimited import Delimited
    from evenhand.tables.files.encoding import as_utf8
    from evenhand.tables.files.jsonl import JsonLines, is_json
    from evenhand.tables.files.storage import is_workbook, open_plain
    from evenhand.tables.files.text import TextTable

    file = open_plain(path)
    if file.read(0, 5) == b"PAR1\x15" or file.read(0, 4) == file.read(max(0, file.size() - 4), 4) == b"PAR1":
        from evenhand.tables.files.parquet import Parquet

        return Parquet(file, options)
    if is_workbook(file):
        from evenhand.tables.files.excel import sheet_as_csv

        file = sheet_as_csv(file, options, expect, notes)
        return TextTable(Delimited(file, dataclasses.replace(options, separator=","), expect, notes), options, notes)
    file = as_utf8(file, options.encoding, notes)
    if is_json(file):
        return TextTable(JsonLines(file), dataclasses.replace(options, decimal=options.decimal or "."), notes)
    if file.read(0, 256).lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml", b"version https://git-lfs")):
        raise DataError(f"{path} is a web page, XML or a Git LFS pointer, not a table. Download or export it again.")
    return TextTable(Delimited(file, options, expect, notes), options, notes)
