"""Finding the table inside delimited text: its separator, its header, and what stands above and below it."""

import re
from collections.abc import Collection
from itertools import islice
from statistics import multimode

from evenhand.config import ReadSpec
from evenhand.errors import DataError, listing
from evenhand.tables.files import limits
from evenhand.tables.files.delimited import Delimited, Record, cells_as_written, clean_cell, records
from evenhand.tables.files.limits import MB, setting
from evenhand.tables.files.numbers import MISSING_TOKENS
from evenhand.tables.files.storage import Stored

_SEPARATORS = "\t;|,"  # ties go to the earlier: commas also occur in text and in numbers
_EDGE_BYTES = MB // 4  # how much of the start and of the end is examined
_TAIL_LINES = 200
_ROWS_TO_TELL_NUMBERS = 30
_NUMBER = re.compile(r"[-+(\u2212]?[.,]?\d[\d.,' ]*([eE][-+]?\d+)?[-)]?")
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|average|mean|合計|合计|итого) ?:?")
_REMARK = re.compile(r"(?i)#|```|\(?\d+ (rows?|records?)\b|(source|notes?|exported|generated|total)\b.*[: ]|end of ")


def find_table(
    file: Stored, separator: str | None, options: ReadSpec, expect: Collection[str], notes: list[str]
) -> Delimited:
    header_row = options.header_row
    head = file.read(0, limits.LINE_BYTES)
    if len(head) == limits.LINE_BYTES and b"\n" not in head and b"\r" not in head:
        raise DataError(f"{file.name}, line 1 is longer than {len(head) // MB} MB, the limit. Put each row on a line.")
    wanted = {_fold(name) for name in expect}
    declared = re.match(rb'(?i)(?:\xef\xbb\xbf)?"?sep=([\t -~])"?[,;\t]*[\r\n]', head)
    first_line = header_row or (2 if declared else 1)
    separator = separator or (declared[1].decode() if declared else _separator(head, first_line, wanted))
    rows = _first_rows(head, separator, first_line)
    if not rows and header_row:
        raise DataError(f"{file.name} has nothing from line {header_row} on. Check header_row again.")
    if not rows and re.search(rb"\w{4}", head[16:]):
        raise DataError(f"{file.name} starts with a cell too long to be a column name. Check for an unclosed quote.")
    if not rows:
        raise DataError(f"{file.name} is empty. Export it again.")
    limits.check_width(file.name, max(len(row.cells) for row in rows))

    if options.names:
        start = _start_without_header(file, rows, options, notes)
        names = [*options.names, *[""] * (_width(rows) - len(options.names))]
        return Delimited(file, separator, names, start, _data_end(file, start, separator, len(names), notes))

    at = 0 if header_row else _header_index(rows, wanted)
    header, *body = rows[at:]
    if not header_row and not _hits(header, wanted) and _is_data(header, body):
        raise DataError(
            f"{file.name}, line {header.line} looks like data ({_shown(header)}), not column names. If the file has "
            f"no header, {setting('names = [...]')}. If these are the names, set header_row = {header.line}."
        )
    if at:
        notes.append(f"The header is on line {header.line}; what stands above it was skipped ({_shown(rows[0])}).")
    start = header.end
    if len(body) > 1 and _is_units(body[0], body[1:]):
        notes.append(f"Line {body[0].line} was skipped as a row of units ({_shown(body[0])}).")
        start = body[0].end
    names = _with_padding(_names(header, body), cells_as_written(head[header.start : header.end], separator))
    table = Delimited(file, separator, names, start, _data_end(file, start, separator, len(names), notes))
    if renamed := [name for name, cell in zip(table.names, table.header, strict=True) if cell not in ("", name)]:
        notes.append(f"Columns that repeat an earlier name are called {listing(renamed)}, as in pandas.")
    return table


def _start_without_header(file: Stored, rows: list[Record], options: ReadSpec, notes: list[str]) -> int:
    """Where the rows begin when the user gives the names. The line of `header_row`, if any, is skipped."""
    count = len(options.names)
    width = _width(rows)
    usual = [row for row in rows if len(row.cells) == width]
    if width < count or any(any(row.cells[count:]) for row in usual):
        raise DataError(
            f"{file.name}, line {usual[0].line} has {width} cells, but names under [read] lists {count}. "
            "Give one name for each column."
        )
    if options.header_row:
        return rows[0].end
    at = next((i for i, row in enumerate(rows) if len(row.cells) > 1), 0)  # a title has no separator
    first, *body = rows[at:]
    if at:
        notes.append(f"The rows start on line {first.line}; what stands above it was skipped ({_shown(rows[0])}).")
    is_number = _are_numbers([first.cells[i] for i in _numeric_columns(body) if i < len(first.cells)])
    if is_number and not any(is_number) and first.cells[:count] != list(options.names):
        raise DataError(
            f"{file.name}, line {first.line} looks like column names ({_shown(first)}), but names under [read] is "
            f"for a file without them. To replace them, {setting(f'header_row = {first.line}')}."
        )
    return first.start


def _with_padding(names: list[str], written: list[str]) -> list[str]:
    """Each name as it is written. A quote after a space can cut the line otherwise, and then the name stays tidy."""
    return [written[i] if i < len(written) and clean_cell(written[i]) == name else name for i, name in enumerate(names)]


def _first_rows(head: bytes, separator: str, first_line: int) -> list[Record]:
    rows = []
    filled = (row for row in records(head, separator) if row.line >= first_line and any(row.cells))
    for row in islice(filled, limits.HEADER_SEARCH_ROWS):
        rows.append(row)
        if row.end - rows[0].start > _EDGE_BYTES and (len(rows) > 5 or len(row.cells) > limits.COLUMNS):
            break
    return rows


def _separator(head: bytes, first_line: int, wanted: set[str]) -> str:
    """The one that splits the header, then that finds most expected names, then that gives most rows one width."""
    scores = {}
    for separator in _SEPARATORS:
        rows = _first_rows(head, separator, first_line) if separator.encode() in head else []
        if (width := _width(rows)) > 1:
            splits_header = len(rows[_header_index(rows, wanted)].cells) > 1
            regular = sum(len(row.cells) == width for row in rows) / len(rows)
            scores[separator] = (splits_header, max(_hits(row, wanted) for row in rows), regular)
    if scores:
        return max(scores, key=lambda separator: scores[separator])
    rows = _first_rows(head, " ", first_line)
    if len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1 and _numeric_columns(rows[1:]):
        return " "
    return next((mark for mark in _SEPARATORS if mark.encode() in re.split(rb"[\r\n]", head, maxsplit=1)[0]), ",")


def _width(rows: list[Record]) -> int:
    """The commonest number of cells in a row."""
    return max(multimode(len(row.cells) for row in rows), default=0)


def _header_index(rows: list[Record], wanted: set[str]) -> int:
    """The row with the expected names, or else the first that is more than half filled and as wide as the table."""
    width = _width(rows)
    used = max(len(row.filled) for row in rows if len(row.cells) == width)
    # A saved index leaves the first name empty, which in a table of two columns is half of them.
    full = [i for i, row in enumerate(rows) if len(row.filled) > used / 2 or (not row.cells[0] and all(row.cells[1:]))]
    hinted = max(full, key=lambda i: _hits(rows[i], wanted))
    hits = _hits(rows[hinted], wanted)
    if hits > 1 or (hits and len(rows[hinted].cells) == width and not _is_data(rows[hinted], rows[hinted:])):
        return hinted
    fitting = next((i for i in full if len(rows[i].cells) >= width and not any(rows[i].cells[width:])), full[0])
    # A row above that has the wrong width is the header, faulty as it is, unless `fitting` is clearly a header too.
    body = rows[fitting + 1 :]
    above = [i for i in full if i < fitting and not _REMARK.match(rows[i].cells[0])]
    if above and (_is_data(rows[fitting], body) or not _numeric_columns(body)):
        return above[-1]
    return fitting


def _names(header: Record, body: list[Record]) -> list[str]:
    """The header's cells, allowing for a separator that ends the header alone or the rows alone."""
    names = header.cells
    width = _width(body) or len(names)
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(any(row.cells[len(names) :]) for row in body):
        return names + [""] * (width - len(names))
    return names


def _numeric_columns(rows: list[Record]) -> list[int]:
    width = _width(rows)
    columns = zip(*[row.cells for row in rows[:_ROWS_TO_TELL_NUMBERS] if len(row.cells) == width], strict=True)
    flags = [_are_numbers(column) for column in columns]
    return [i for i, is_number in enumerate(flags) if sum(is_number) > len(is_number) / 2]


def _are_numbers(cells: Collection[str]) -> list[bool]:
    """For each cell that is not missing, whether it looks like a number."""
    return [bool(_NUMBER.fullmatch(cell)) for cell in cells if cell and cell.lower() not in MISSING_TOKENS]


def _is_data(row: Record, body: list[Record]) -> bool:
    if row.filled == [str(i) for i in range(len(row.filled))] and len(row.filled) > 1:
        return False  # the names that pandas gives to an array's columns
    is_number = _are_numbers([row.cells[i] for i in _numeric_columns(body) if i < len(row.cells)])
    return bool(is_number) and all(is_number)


def _is_units(row: Record, body: list[Record]) -> bool:
    numeric = set(_numeric_columns(body))
    return (
        0 < len(numeric) < len(row.cells) == _width(body)
        and all(i in numeric for i, cell in enumerate(row.cells) if cell)
        and not any(re.search(r"^\W*\d", cell) or cell.lower() in MISSING_TOKENS - {"-"} for cell in row.filled)
    )


def _data_end(file: Stored, start: int, separator: str, width: int, notes: list[str]) -> int:
    """The offset at which the rows end, before any totals and footer."""
    offset = max(start, file.size() - _EDGE_BYTES)
    tail = file.read(offset, _EDGE_BYTES)
    # Spreadsheets leave thousands of rows of bare separators, which would hide a totals row.
    if blank := re.compile(rb"[\r\n]").search(tail, len(tail.rstrip(separator.encode() + b" \r\n"))):
        tail = tail[: blank.start()]
    end = offset + len(tail)
    first_whole_line = 1 if offset > start else 0
    lines = tail.splitlines(keepends=True)[first_whole_line:][-_TAIL_LINES:]
    rows = [next(records(line, separator), Record(0, 0, 0, [""])) for line in lines]
    while rows and lines[-1].count(b'"') % 2 == 0:  # an odd quote ends a cell of several lines
        row = rows.pop()
        if row.filled and _is_total(row, rows):
            notes.append(f"A totals row at the end was dropped ({_shown(row)}).")
        elif row.filled and _is_footer(row, rows, width):
            notes.append(f"A footer line was dropped ({_shown(row)}).")
        elif row.filled:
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
    if above and not above[-1].filled and " " in row.cells[0]:
        return True  # a sentence below a blank line
    return bool(_REMARK.match(row.cells[0]) and not re.fullmatch(r"#\w+", row.cells[0]))


def _hits(row: Record, wanted: set[str]) -> int:
    """How many of the expected column names a row holds."""
    return len(wanted & {_fold(cell) for cell in row.cells}) if wanted else 0


def _fold(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _shown(row: Record) -> str:
    return repr(", ".join(row.filled)[:60])
