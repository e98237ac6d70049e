"""Settling each column's type from its survey, and converting its cells."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.errors import DataError
from evenhand.tables.files import numbers
from evenhand.tables.files.options import ReadOptions, setting
from evenhand.tables.files.survey import Survey, Tally


@dataclass(frozen=True)
class ColumnType:
    kind: Literal["text", "integer", "real", "boolean", "boolean with gaps"]
    decimal: str | None = None  # None where the cells need no rewriting before they are parsed

    def convert(self, column: Any) -> Any:
        texts = column.dictionary
        indices = column.indices
        if self.kind == "text":
            return texts.take(indices).to_pandas()
        # The dictionary also holds tokens, and texts from dropped rows, which would not parse.
        used = np.bincount(indices.drop_null().to_numpy(), minlength=len(texts)) > 0
        texts = pc.if_else(pc.and_not(pa.array(used), numbers.is_token(texts)), texts, None)
        if self.kind in ("integer", "real"):
            texts = numbers.standardise(texts, self.decimal) if self.decimal else texts
            return numbers.parse(texts, whole=self.kind == "integer").take(indices).to_pandas()
        values = pc.equal(pc.ascii_lower(texts), "true").take(indices).to_pandas()
        return values if self.kind == "boolean" else values.astype(object).where(values.notna(), np.nan)

    def blank(self, rows: int) -> Any:
        return self.convert(pa.DictionaryArray.from_arrays(pa.nulls(rows, pa.int32()), pa.array([], pa.string())))


@dataclass
class Typing:
    """The rules that turn surveys into types, with what they need to know about the whole file."""

    surveys: dict[str, Survey]
    rows: int
    separator: str | None
    options: ReadOptions
    place: Callable[[str, Tally], str]
    notes: list[str]

    def settle(self, name: str) -> ColumnType:
        seen = self.surveys[name]
        number = seen["number"]
        word = seen["word"]
        if name in self.options.text or seen["code"]:
            return ColumnType("text")
        if not seen["filled"]:
            return ColumnType("real")
        gaps = seen["filled"].count - seen["token"].count < self.rows
        if word and word.count == seen["boolean"].count and not number:
            self._note_tokens(name)
            return ColumnType("boolean with gaps" if gaps else "boolean")
        if not self._is_numeric(seen):
            self._note_text(name)
            return ColumnType("text")
        if word:
            more = f" ({word.count:,} such cells)" if word.count > 1 else ""
            raise DataError(
                f"{self.place(name, word)}: column {name!r} holds numbers, but {word.example!r} is not one{more}. "
                f"Correct it, or {setting(f'missing = {_toml(word.example)}')} if it means missing, "
                f"or text = {_toml(name)} to keep the column as text."
            )
        decimal = self._decimal(name)
        whole = not seen[f"fraction {decimal}"]
        if whole and seen.overflows:
            return ColumnType("text")
        self._note_tokens(name)
        rewrite = seen["styled"] or (decimal == "," and seen["ambiguous ."])
        if rewrite and not self.options.decimal:
            value = numbers.standardise(pa.array([rewrite.example]), decimal)[0].as_py()
            self.notes.append(f"In column {name!r}, numbers such as {rewrite.example!r} were read as {value}.")
        return ColumnType("integer" if whole and not gaps else "real", decimal if rewrite else None)

    @staticmethod
    def _is_numeric(seen: Survey) -> bool:
        number = seen["number"].count
        word = seen["word"].count
        if number == seen["bracketed"].count:  # (1), (2), (3) alone may be labels
            return False
        return word <= (number + word) / 10 or (word <= 2 and number > word)

    def _decimal(self, name: str) -> str:
        seen = self.surveys[name]
        decimal = self.options.decimal
        if not decimal and (seen["."] or seen[","]):
            decimal = "." if seen["."].count >= seen[","].count else ","
        if decimal:
            if odd := seen["," if decimal == "." else "."]:
                raise DataError(
                    f"{self.place(name, odd)}: {odd.example!r} does not fit the decimal mark {decimal!r} of column "
                    f"{name!r}. Use one mark throughout, or {setting(f'text = {_toml(name)}')}."
                )
            return decimal
        doubtful = seen["ambiguous ,"] or seen["ambiguous ."]
        if not doubtful:
            return "."
        others = [other for other in self.surveys.values() if not other["word"]]
        marks = [mark for mark in ".," if any(other[mark] for other in others)]
        # Files with decimal commas are separated by something else, most often by semicolons.
        usual = self.separator != ";" if not seen["ambiguous ,"] else self.separator == "," and not seen["ambiguous ."]
        if usual and (self.separator in (",", None) or "," not in marks) and not (seen["ambiguous ,"] and "," in marks):
            return "."
        if len(marks) == 1:
            return marks[0]
        comma = setting('decimal = ","')
        raise DataError(
            f"{self.place(name, doubtful)}: {doubtful.example!r} in column {name!r} could have a decimal mark or a "
            f'thousands separator. If the file writes one and a half as 1,5, {comma}; if as 1.5, set decimal = ".".'
        )

    def _note_tokens(self, name: str) -> None:
        if tokens := self.surveys[name]["token"]:
            cells = f"{tokens.count:,} cells such as {tokens.example!r} were"
            cells = cells if tokens.count > 1 else f"one cell, {tokens.example!r}, was"
            self.notes.append(f"In column {name!r}, {cells} read as missing.")

    def _note_text(self, name: str) -> None:
        seen = self.surveys[name]
        cause = seen["word"] or seen["bracketed"]
        if cause and 2 * (seen["number"].count + seen["amount"].count) > seen["filled"].count:
            self.notes.append(
                f"Column {name!r} looks numeric but stays text, because of cells such as {cause.example!r}."
            )
        spellings: dict[str, str] = {}
        for category in seen.categories or ():
            if (other := spellings.setdefault(_fold(category), category)) != category and len(category) > 1:
                self.notes.append(f"Column {name!r} has both {other!r} and {category!r}, kept as different values.")
                break


def to_frame(columns: dict[str, Any], types: dict[str, ColumnType]) -> pd.DataFrame:
    rows = len(next(iter(columns.values()), ()))
    data = {name: kind.convert(columns[name]) if name in columns else kind.blank(rows) for name, kind in types.items()}
    return pd.DataFrame(data, copy=False)


def _fold(category: str) -> str:
    text = unicodedata.normalize("NFKC", category).casefold().rstrip(".").replace("\u2019", "'")
    return " ".join(re.sub("[\u2010-\u2015]", "-", text).split())


def _toml(value: str) -> str:
    return json.dumps([value], ensure_ascii=False)
