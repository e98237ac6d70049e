"""One sheet of a workbook, rewritten as CSV so that titles, totals and types are found in the same way."""

import csv
import html
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from evenhand.config import ReadSpec
from evenhand.errors import DataError, did_you_mean, listing
from evenhand.tables.files import limits
from evenhand.tables.files.columns import SheetNumbers
from evenhand.tables.files.limits import MB, setting
from evenhand.tables.files.storage import Derived, Stored

_AMBIGUOUS = re.compile(r"\W*[1-9]\d{0,2}\.\d{3}\W*")  # 1.073, with any sign or padding


def sheet_as_csv(
    file: Stored, options: ReadSpec, expect: Collection[str], notes: list[str]
) -> tuple[Stored, SheetNumbers]:
    try:
        _check_size(file)
        sheet = _choose_sheet(file, options.sheet, expect, notes)
        _note_failed_formulas(file, notes)
        found = SheetNumbers()
        return Derived(file, partial(_write_csv, sheet=sheet, decimal=options.decimal or ".", found=found)), found
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again without a password, or as CSV."
        ) from None


def _open(file: Stored) -> CalamineWorkbook:
    with file.path().open("rb") as stream:  # given a path, calamine would trust its extension
        return CalamineWorkbook.from_filelike(stream)


def _sheets_as_xml(file: Stored) -> Iterator[IO[bytes]]:
    if file.read(0, 2) == b"PK":
        with zipfile.ZipFile(file.path()) as archive:
            sheets = [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
            yield from map(archive.open, sheets)


def _check_size(file: Stored) -> None:
    size = file.size()
    if file.read(0, 2) == b"PK":
        with zipfile.ZipFile(file.path()) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > limits.EXCEL_UNPACKED_BYTES:
        raise DataError(
            f"{file.name} unpacks to {size // MB:,} MB, and the limit for a workbook is "
            f"{limits.EXCEL_UNPACKED_BYTES // MB:,} MB. Save the sheet as CSV."
        )
    # Calamine loads a sheet as a full rectangle, so one stray cell in a far corner can take all memory.
    for xml in _sheets_as_xml(file):
        if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096)):
            columns = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(corner[1])))
            if columns * int(corner[2]) > limits.EXCEL_CELLS:
                raise DataError(
                    f"A sheet of {file.name} reaches cell {(corner[1] + corner[2]).decode()}, and the limit is "
                    f"{limits.EXCEL_CELLS:,} cells. Delete the unused rows and columns, or save the sheet as CSV."
                )


def _note_failed_formulas(file: Stored, notes: list[str]) -> None:
    """Calamine gives a failed formula as an empty cell, which would otherwise pass unremarked."""
    for xml in _sheets_as_xml(file):
        while block := xml.read(MB):
            if b't="e"' in block and (cell := re.search(rb'<c r="(\w+)"[^>]* t="e".*?<v>([^<]*)', block)):
                address, error = (html.unescape(group.decode()) for group in cell.groups())
                notes.append(f"Failed formulas, such as {error} in cell {address}, are read as missing.")
                return


def _choose_sheet(file: Stored, wanted: str | None, expect: Collection[str], notes: list[str]) -> str:
    book = _open(file)
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise DataError(f"{file.name} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")
        return wanted
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) == 1:
        return names[0]
    scores = {}
    for name in names:
        if rows := book.get_sheet_by_name(name).to_python(nrows=limits.HEADER_SEARCH_ROWS):
            expected = max(len({str(cell).strip() for cell in row}.intersection(expect)) for row in rows)
            scores[name] = (len(rows) > 1, expected, len(rows[0]) > 1)  # a cover note has one row or one column
    if not scores:
        raise DataError(f"{file.name} is empty. Export it again.")
    best = [name for name in scores if scores[name] == max(scores.values())]
    if len(best) > 1:
        remedy = setting(f'sheet = "{best[0]}"')
        raise DataError(f"{file.name} has tables on the sheets {listing(best)}. Choose one: for example, {remedy}.")
    if len(scores) > 1:
        notes.append(f"Sheet {best[0]!r} was read, of {listing(scores)}. For another, {setting('sheet')}.")
    return best[0]


def _write_csv(file: Stored, target: Path, sheet: str, decimal: str, found: SheetNumbers) -> None:
    """Also fills in `found`, since loading the sheet once more would take as long again."""
    # Empty rows stay, so that line numbers in messages are the sheet's row numbers.
    rows = _open(file).get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    for row in rows:
        for position, cell in enumerate(row):
            if isinstance(cell, float) and not cell.is_integer():
                found.with_fractions.add(position)
            elif isinstance(cell, str) and _AMBIGUOUS.fullmatch(cell):
                found.ambiguous_texts.setdefault(position, cell.strip())
    with target.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text).writerows([_as_text(cell, decimal) for cell in row] for row in rows)


def _as_text(cell: object, decimal: str) -> str:
    """A workbook stores whole numbers as floats too."""
    return str(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)
