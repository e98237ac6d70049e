"""One sheet of a workbook, rewritten as CSV so that titles, totals and types follow the same rules."""

from __future__ import annotations

import csv
import html
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evenhand.errors import DataError, did_you_mean, listing
from evenhand.tables.files import limits
from evenhand.tables.files.options import ReadOptions, setting
from evenhand.tables.files.storage import Derived, Stored


def sheet_as_csv(file: Stored, options: ReadOptions, expect: Collection[str], notes: list[str]) -> Stored:
    try:
        _check_size(file)
        sheet = _choose_sheet(file, options.sheet, expect, notes)
        _note_errors(file, notes)
        return Derived(file, _write_csv, sheet, options.decimal or ".")
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again without a password, or as CSV."
        ) from None


def _open(file: Stored) -> CalamineWorkbook:
    with file.path().open("rb") as stream:  # given a path, calamine would trust its extension
        return CalamineWorkbook.from_filelike(stream)


def _sheet_parts(file: Stored) -> Iterator[Any]:
    if file.read(0, 2) == b"PK":
        with zipfile.ZipFile(file.path()) as archive:
            for name in archive.namelist():
                if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                    with archive.open(name) as part:
                        yield part


def _check_size(file: Stored) -> None:
    size = file.size()
    if file.read(0, 2) == b"PK":
        with zipfile.ZipFile(file.path()) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > limits.EXCEL_UNPACKED_BYTES:
        raise DataError(
            f"{file.name} unpacks to {size >> 20:,} MB, and the limit for a workbook is "
            f"{limits.EXCEL_UNPACKED_BYTES >> 20:,} MB. Save the sheet as CSV."
        )
    # A sheet is loaded as a full rectangle, so one stray cell in a far corner can take all memory.
    for part in _sheet_parts(file):
        if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096)):
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
            if columns * int(corner[2]) > limits.EXCEL_CELLS:
                raise DataError(
                    f"A sheet of {file.name} reaches cell {(corner[1] + corner[2]).decode()}, and the limit is "
                    f"{limits.EXCEL_CELLS:,} cells. Delete the unused rows and columns, or save the sheet as CSV."
                )


def _note_errors(file: Stored, notes: list[str]) -> None:
    """Calamine gives a failed formula as an empty cell, which would otherwise pass unremarked."""
    for part in _sheet_parts(file):
        while block := part.read(1 << 20):
            if b't="e"' in block and (cell := re.search(rb'<c r="(\w+)"[^>]* t="e".*?<v>([^<]*)', block)):
                error = html.unescape(cell[2].decode())
                notes.append(f"Failed formulas, such as {error} in cell {cell[1].decode()}, are read as missing.")
                return


def _choose_sheet(file: Stored, wanted: str | None, expect: Collection[str], notes: list[str]) -> str:
    book = _open(file)
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise DataError(f"{file.name} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")
        return wanted
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(names) == 1:
        return names[0]
    hits = {}
    for name in names:
        if rows := book.get_sheet_by_name(name).to_python(nrows=limits.HEADER_SEARCH_ROWS):
            found = max(len({str(cell).strip() for cell in row}.intersection(expect)) for row in rows)
            hits[name] = (len(rows) > 1, found, len(rows[0]) > 1)  # a cover note has one row or one column
    if not hits:
        raise DataError(f"{file.name} is empty. Export it again.")
    best = [name for name in hits if hits[name] == max(hits.values())]
    remedy = setting(f'sheet = "{best[0]}"')
    if len(best) > 1:
        raise DataError(f"{file.name} has tables on the sheets {listing(best)}. Choose one: for example, {remedy}.")
    if len(hits) > 1:
        notes.append(f"Sheet {best[0]!r} was read, of {listing(hits)}. For another, {setting('sheet')}.")
    return best[0]


def _write_csv(file: Stored, sheet: str, decimal: str) -> Iterator[bytes]:
    # Empty rows stay, so that line numbers in messages are the sheet's row numbers.
    rows = _open(file).get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    for start in range(0, len(rows), 10_000):
        text = io.StringIO()
        csv.writer(text).writerows([_text(cell, decimal) for cell in row] for row in rows[start : start + 10_000])
        yield text.getvalue().encode()


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):  # a workbook stores whole numbers as floats too
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)
