"""Finding the table inside delimited text: its separator, its header, and what stands above and below it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from evenhand.errors import DataError
from evenhand.tables.files import limits
from evenhand.tables.files.numbers import MISSING_TOKENS
from evenhand.tables.files.options import ReadOptions, setting
from evenhand.tables.files.records import Record, records
from evenhand.tables.files.storage import Stored

_SEPARATORS = "\t;|,"  # ties go to the earlier: commas also occur in text and in numbers
_TAIL_BYTES = 1 << 18
_NUMBER = re.compile(r"[-+(\u2212]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[-)]?")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|average|mean|合計|合计|итого) ?:?")
_REMARK = re.compile(r"(?i)#|```|\(?\d+ (rows?|records?)\b|(source|notes?|exported|generated|total)\b.*[: ]|end of ")


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str]  # one name per cell of a row, empty where the header has none
    start: int
    end: int


def find_layout(file: Stored, options: ReadOptions, expect: Collection[str], notes: list[str]) -> Layout:
    head = file.read(0, limits.LINE_BYTES)
    if len(head) == limits.LINE_BYTES and b"\n" not in head and b"\r" not in head:
        raise DataError(f"{file.name}, line 1 is longer than {len(head) >> 20} MB, the limit. Put each row on a line.")
    wanted = {_fold(name) for name in expect}
    declared = re.match(rb'(?i)(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;\t]*[\r\n]', head)
    first = options.header_row or (2 if declared else 1)
    separator = options.separator or (declared[1].decode() if declared else _separator(head, first, wanted))
    rows = _sample(head, separator, first)
    if not rows and not options.header_row and re.search(rb"\w{4}", head[16:]):
        raise DataError(f"{file.name} starts with a cell too long to be a column name. Check for an unclosed quote.")
    if not rows:
        cause = f"has nothing from line {first} on. Check header_row" if options.header_row else "is empty. Export it"
        raise DataError(f"{file.name} {cause} again.")
    limits.check_width(file.name, len(max(rows, key=lambda row: len(row.cells)).cells))

    at = 0 if options.header_row else _header_index(rows, wanted)
    header = rows[at]
    body = rows[at + 1 :]
    if not options.header_row and not _hits(header, wanted) and _is_data(header, body):
        raise DataError(
            f"{file.name}, line {header.line} looks like data ({_shown(header)}), not column names. Add a header "
            f"line, or if these are the names, {setting(f'header_row = {header.line}')}."
        )
    if at:
        notes.append(f"The header is on line {header.line}; what stands above it was skipped ({_shown(rows[0])}).")
    start = header.end
    if len(body) > 1 and _is_units(body[0], body[1:]):
        notes.append(f"Line {body[0].line} was skipped as a row of units ({_shown(body[0])}).")
        start = body[0].end
    names = _names(header, body)
    return Layout(separator, names, start, _data_end(file, start, separator, len(names), notes))


def _sample(head: bytes, separator: str, first_line: int) -> list[Record]:
    rows = []
    filled = (row for row in records(head, separator) if row.line >= first_line and any(row.cells))
    for row in islice(filled, limits.HEADER_SEARCH_ROWS):
        rows.append(row)
        if row.end - rows[0].start > 1 << 18 and (len(rows) > 5 or len(row.cells) > limits.COLUMNS):
            break
    return rows


def _separator(head: bytes, first_line: int, wanted: set[str]) -> str:
    scores = {}
    for separator in _SEPARATORS:
        rows = _sample(head, separator, first_line) if separator.encode() in head else []
        if rows and (width := _width(rows)) > 1:
            regular = sum(len(row.cells) == width for row in rows) / len(rows)
            named = len(rows[_header_index(rows, wanted)].cells) > 1
            scores[separator] = (named, bool(wanted) and max(_hits(row, wanted) for row in rows), regular)
    if scores:
        return max(scores, key=lambda separator: scores[separator])
    rows = _sample(head, " ", first_line)
    if len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1 and _numeric_columns(rows[1:]):
        return " "
    return next((mark for mark in _SEPARATORS if mark.encode() in re.split(rb"[\r\n]", head, maxsplit=1)[0]), ",")


def _width(rows: list[Record]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width))


def _header_index(rows: list[Record], wanted: set[str]) -> int:
    width = _width(rows)
    used = max(len(row.filled) for row in rows if len(row.cells) == width)
    # A saved index leaves the first name empty, which in a table of two columns is half of them.
    full = [i for i, row in enumerate(rows) if 2 * len(row.filled) > used or (not row.cells[0] and all(row.cells[1:]))]
    hinted = max(full, key=lambda i: _hits(rows[i], wanted)) if wanted else full[0]
    if _hits(rows[hinted], wanted) > 1:
        return hinted
    fitting = next((i for i in full if len(_names(rows[i], [], width)) == width), full[0])
    if _hits(rows[hinted], wanted) and len(rows[hinted].cells) == width and not _is_data(rows[hinted], rows[hinted:]):
        return hinted
    # A header of the wrong length is a fault to report, not a title above a header that is really the first row.
    body = rows[fitting + 1 :]
    above = [i for i in full if i < fitting and not _REMARK.match(rows[i].cells[0])]
    if above and (_is_data(rows[fitting], body) or not _numeric_columns(body)):
        return above[-1]
    return fitting


def _names(header: Record, body: list[Record], width: int | None = None) -> list[str]:
    """The header's cells, allowing for a separator that ends the header alone or the rows alone."""
    names = header.cells
    width = width or (_width(body) if body else len(names))
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if body and len(names) < width and not any(any(row.cells[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    return names


def _numeric_columns(rows: list[Record]) -> list[int]:
    width = _width(rows) if rows else 0
    columns = zip(*[row.cells for row in rows[:30] if len(row.cells) == width], strict=True)
    values = ([cell for cell in column if cell and cell.lower() not in MISSING_TOKENS] for column in columns)
    return [i for i, cells in enumerate(values) if 2 * sum(bool(_NUMBER.fullmatch(c)) for c in cells) > len(cells)]


def _is_data(row: Record, body: list[Record]) -> bool:
    if row.filled == [str(i) for i in range(len(row.filled))] and len(row.filled) > 1:
        return False  # the names that pandas gives to an array's columns
    cells = [row.cells[i] for i in _numeric_columns(body) if i < len(row.cells) and row.cells[i]]
    cells = [cell for cell in cells if cell.lower() not in MISSING_TOKENS]
    return bool(cells) and all(_NUMBER.fullmatch(cell) for cell in cells)


def _is_units(row: Record, body: list[Record]) -> bool:
    numeric = set(_numeric_columns(body))
    return (
        0 < len(numeric) < len(row.cells) == _width(body)
        and all(i in numeric for i, cell in enumerate(row.cells) if cell)
        and not any(re.search(r"^\W*\d", cell) or cell.lower() in MISSING_TOKENS - {"-"} for cell in row.filled)
    )


def _data_end(file: Stored, start: int, separator: str, width: int, notes: list[str]) -> int:
    end = file.size()
    offset = max(start, end - _TAIL_BYTES)
    tail = file.read(offset, _TAIL_BYTES)
    # Spreadsheets leave thousands of rows of bare separators, which would hide a totals row.
    if blank := re.compile(rb"[\r\n]").search(tail, len(tail.rstrip(separator.encode() + b" \r\n"))):
        tail = tail[: blank.start()]
        end = offset + blank.start()
    lines = tail.splitlines(keepends=True)[offset > start :][-200:]
    rows = [next(records(line, separator), Record(0, 0, 0, [""])) for line in lines]
    while rows and lines[-1].count(b'"') % 2 == 0:  # an odd quote ends a cell of several lines
        row = rows.pop()
        if row.filled:
            if _is_total(row, rows):
                notes.append(f"A totals row at the end was dropped ({_shown(row)}).")
            elif _is_footer(row, rows, width):
                notes.append(f"A footer line was dropped ({_shown(row)}).")
            else:
                break
        end -= len(lines.pop())
    return end


def _is_total(row: Record, above: list[Record]) -> bool:
    label, *rest = row.filled
    if not (above and rest and _TOTAL.fullmatch(label) and all(_NUMBER.fullmatch(cell) for cell in rest)):
        return False
    column = row.cells.index(label)
    if any(other.cells[column : column + 1] == [label] for other in above):
        return False
    # "average" and "mean" are also ordinary categories, so they count only where a number belongs.
    return label.lower() not in ("average", "mean") or column in _numeric_columns(above)


def _is_footer(row: Record, above: list[Record], width: int) -> bool:
    if len(row.filled) > 1 or not row.cells[0]:
        return False
    if width == 1:
        return row.cells[0] == "```"
    apart = any(not other.filled for other in above[-1:]) and " " in row.cells[0]
    return apart or bool(_REMARK.match(row.cells[0]) and not re.fullmatch(r"#\w+", row.cells[0]))


def _hits(row: Record, wanted: set[str]) -> int:
    return len(wanted & {_fold(cell) for cell in row.cells}) if wanted else 0


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _shown(row: Record) -> str:
    return repr(", ".join(row.filled)[:60])
