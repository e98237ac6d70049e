"""Paragraphs and tables of plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from evenhand.report.formats import printable

_WIDTH = 100


def wrapped(text: str, prefix: str = "") -> str:
    """The prefix starts the first line, and the others are indented as far."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        yield ("  " + "  ".join(padded)).rstrip()
