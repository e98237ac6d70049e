"""Opening a table file. The format is told by content, since extensions are often wrong."""

import re
from collections.abc import Collection
from copy import copy
from pathlib import Path

import pandas as pd

from evenhand.config import ReadSpec
from evenhand.errors import DataError, did_you_mean
from evenhand.tables.files.base import Table
from evenhand.tables.files.excel import sheet_as_csv
from evenhand.tables.files.jsonl import JsonLines
from evenhand.tables.files.layout import find_table
from evenhand.tables.files.limits import MB
from evenhand.tables.files.parquet import Parquet
from evenhand.tables.files.statistical import ARFF, ARFF_START, Statistical, binary_format
from evenhand.tables.files.storage import as_utf8, is_workbook, open_plain
from evenhand.tables.files.text import TextTable

# A comment or a code fence above the objects is an error, and must not make them pass for CSV.
_JSON = re.compile(rb'(\xef\xbb\xbf)?(\s*(#|//|```)[^,;\t\n]*\n)*\s*(\[\s*)?\{\s*["}]')
_NOT_A_TABLE = re.compile(rb"(?i)\s*(<!doctype|<html|<\?xml|version https://git-lfs)")


class TableFile:
    """A table that is read in partitions, each with the same columns and dtypes. It can be pickled.

    Opening it checks the whole file in bounded memory. `expect` names columns that should be in the header, as a hint
    for finding it. `notes` lists what was decided for the user.

    Stray words among numbers are an error in the `strict` columns, by default all. Any other such column is text,
    and `strays` holds its error. `tidied` and `names_in_pandas` say where pandas would read the file otherwise.
    """

    def __init__(
        self,
        path: Path | str,
        options: ReadSpec | None = None,
        expect: Collection[str] = (),
        strict: Collection[str] | None = None,
    ) -> None:
        options = options or ReadSpec()
        self.path = Path(path).expanduser()
        self.notes: list[str] = []
        self._table = _open(self.path, options, expect, self.notes)
        self.rows: int = self._table.rows
        self.columns: list[str] = self._table.names
        self.partitions: int = self._table.partitions
        if not self.rows:
            raise DataError(f"{self.path} has a header but no rows. Export it again.")
        self.strays = {name: error for name, error in self._table.strays.items() if options.cells.get(name) != "pandas"}
        for name, error in self.strays.items():
            if strict is None or name in strict:
                raise DataError(error)
        self.names_in_pandas = self._table.names_in_pandas
        self.tidied = {name: how for name, how in self._table.tidied.items() if name not in options.cells}
        self._as_pandas = [name for name in self._table.tidied if options.cells.get(name) == "pandas"]
        self.notes = notes_without(self.notes, self._as_pandas)
        for option, names in (("text", options.text), ("cells", options.cells)):
            for name in names:
                if name not in self.columns:
                    hint = did_you_mean(name, self.columns)
                    self.notes.append(f"{option} under [read] names no column {name!r}. {hint}")

    def read(self, partition: int) -> pd.DataFrame:
        """The rows of one partition, indexed from 0."""
        frame = self._table.read(partition)
        if self._as_pandas:
            frame[self._as_pandas] = self._table.read_as_pandas(partition, self._as_pandas)
        return frame

    def read_untidied(self, partition: int) -> pd.DataFrame:
        """The `tidied` columns of one partition, as pandas reads them."""
        return self._table.read_as_pandas(partition, self.tidied)

    def reading_as_pandas(self, names: Collection[str]) -> "TableFile":
        """A copy whose `read` gives these of the `tidied` columns as pandas does."""
        other = copy(self)
        other._as_pandas = [*self._as_pandas, *names]
        return other


def notes_without(notes: list[str], names: Collection[str]) -> list[str]:
    """Drops what was said of tidying the cells of these columns, which are read as pandas reads them after all."""
    return [note for note in notes if not note.startswith(tuple(f"In column {name!r}," for name in names))]


def _open(path: Path, options: ReadSpec, expect: Collection[str], notes: list[str]) -> Table:
    file = open_plain(path)
    if file.read(0, 5) == b"PAR1\x15" or file.read(0, 4) == file.read(max(0, file.size() - 4), 4) == b"PAR1":
        return Parquet(file, options, expect)
    if kind := binary_format(file.read(0, 32)):
        return Statistical(file, kind, options)
    if is_workbook(file):
        file, sheet = sheet_as_csv(file, options, expect, notes)
        return TextTable(find_table(file, ",", options, expect, notes), options, expect, notes, sheet)
    file = as_utf8(file, options.encoding, notes)
    head = file.read(0, 4096)
    if _JSON.match(head):
        return TextTable(JsonLines(file), options.changed(decimal=options.decimal or "."), expect, notes)
    if ARFF_START.match(file.read(0, MB)):
        return Statistical(file, ARFF, options)
    if _NOT_A_TABLE.match(head):
        raise DataError(f"{path} is a web page, XML or a Git LFS pointer, not a table. Download or export it again.")
    return TextTable(find_table(file, options.separator_character, options, expect, notes), options, expect, notes)
