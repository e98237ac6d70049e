"""Counting what a column holds, partition by partition, in memory that does not grow with the file."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.tables.files import numbers

_MOST_CATEGORIES = 500
BOOLEANS = ["True", "TRUE", "true", "False", "FALSE", "false"]


@dataclass
class Tally:
    """How many cells are of one sort, and the first of them."""

    count: int = 0
    example: str = ""
    partition: int = 0

    def __bool__(self) -> bool:
        return self.count > 0


@dataclass
class Survey:
    """The sorts of cell in a column.

    `filled` cells are a `number`, a `token` for missing, or a `word`. A number that needs one decimal mark is counted
    under that mark, and one such as 1,234, whose value depends on the mark, is `ambiguous`.
    """

    sorts: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    overflows: bool = False
    categories: dict[str, None] | None = field(default_factory=dict)  # None once there are too many

    def __getitem__(self, sort: str) -> Tally:
        return self.sorts[sort]

    def add(self, column: Any, partition: int) -> None:
        counts = np.bincount(column.indices.drop_null().to_numpy(), minlength=len(column.dictionary))
        cells = _Cells(self, partition, column.dictionary, counts).where(counts > 0, "filled")
        if not cells:
            return
        if self.categories is not None:
            self.categories.update(dict.fromkeys(cells.texts[: _MOST_CATEGORIES + 1].to_pylist()))
            if len(self.categories) > _MOST_CATEGORIES:
                self.categories = None

        digits = _mask(pc.ascii_is_decimal(cells.texts))  # the common case needs no patterns
        if whole := cells.where(digits, "number"):
            padded = _mask(pc.starts_with(whole.texts, "0")) & _mask(pc.not_equal(whole.texts, "0"))
            whole.where(padded, "code")
            self.overflows |= numbers.overflows(whole.texts)
        if rest := cells.where(~digits):
            point = rest.matching(numbers.pattern("."))
            comma = rest.matching(numbers.pattern(","))
            if found := rest.where(point | comma, "number"):
                self._add_numbers(found, point[point | comma], comma[point | comma])
            if others := rest.where(~(point | comma)):
                self._add_words(others)

    def _add_numbers(self, cells: _Cells, point: Any, comma: Any) -> None:
        cells.where(point & ~comma, ".")
        cells.where(comma & ~point, ",")
        cells.where(point & comma & cells.matching("[.]"), "ambiguous .")
        cells.where(point & comma & cells.matching("[,]"), "ambiguous ,")
        for decimal, valid in ((".", point), (",", comma)):
            fractions = cells.matching(numbers.fraction(decimal))
            cells.where(valid & fractions, f"fraction {decimal}")
            self.overflows |= numbers.overflows(cells.where(valid & ~fractions).texts)
        if styled := cells.where(~cells.matching(numbers.PLAIN), "styled"):
            styled.where(styled.matching(r"^\("), "bracketed")

    def _add_words(self, cells: _Cells) -> None:
        tokens = _mask(numbers.is_token(cells.texts))
        cells.where(tokens, "token")
        words = cells.where(~tokens, "word")
        words.where(_mask(pc.is_in(words.texts, pa.array(BOOLEANS))), "boolean")
        words.where(words.matching(numbers.AMOUNT), "amount")


@dataclass
class _Cells:
    """Distinct texts and how often each occurs."""

    survey: Survey
    partition: int
    texts: Any
    counts: Any

    def __bool__(self) -> bool:
        return len(self.texts) > 0

    def matching(self, pattern: str) -> Any:
        return _mask(numbers.matches(self.texts, pattern))

    def where(self, mask: Any, sort: str | None = None) -> _Cells:
        """The chosen cells, which are added to the tally of `sort` if one is named."""
        chosen = _Cells(self.survey, self.partition, self.texts.filter(pa.array(mask)), self.counts[mask])
        if sort and chosen:
            tally = self.survey[sort]
            if not tally:
                tally.example = chosen.texts[0].as_py()[:200]
                tally.partition = self.partition
            tally.count += int(chosen.counts.sum())
        return chosen


def _mask(flags: Any) -> Any:
    return flags.to_numpy(zero_copy_only=False)
