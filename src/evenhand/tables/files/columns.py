"""Counting what each column holds, choosing its type from those counts, and converting its cells."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.config import ReadSpec
from evenhand.errors import DataError
from evenhand.numerics.arrays import Array
from evenhand.tables.files import numbers
from evenhand.tables.files.delimited import Delimited
from evenhand.tables.files.jsonl import JsonLines
from evenhand.tables.files.limits import setting

# Up to this many words, or this share, are mistakes in a column of numbers. More make it a column of text.
_STRAY_WORDS = 2
_STRAY_SHARE = 0.1
_MOST_CATEGORIES = 500
BOOLEAN = "^(True|TRUE|true|False|FALSE|false)$"


@dataclass
class Survey:
    """How many of a column's cells are of each sort, and the first of them. `_sorts` defines the sorts."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    partition_of_example: dict[str, int] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)  # the first distinct texts

    def add(self, column: pa.DictionaryArray, partition: int) -> None:
        texts = column.dictionary
        counts = np.bincount(column.indices.drop_null().to_numpy())
        for sort, chosen in _sorts(texts):
            if chosen.any():
                self.counts[sort] += int(counts[chosen].sum())
                example = self.examples.setdefault(sort, texts[chosen.argmax()].as_py())
                self.partition_of_example.setdefault(example, partition)
        distinct = dict.fromkeys(self.categories + texts[: _MOST_CATEGORIES + 1].to_pylist())
        self.categories = list(distinct)[: _MOST_CATEGORIES + 1]


def _sorts(texts: pa.Array) -> Iterator[tuple[str, Array]]:
    """Each sort, with a mask over the texts. A filled cell is a number, a token for missing, or a word."""

    def matching(pattern: str, among: Array) -> Array:
        found = np.zeros_like(among)
        if among.any():
            found[among] = np.asarray(pc.match_substring_regex(texts.filter(among), pattern))
        return found

    digits = np.asarray(pc.ascii_is_decimal(texts))  # the common case needs no patterns
    fits = {mark: matching(numbers.pattern(mark), ~digits) for mark in ".,"}
    number = digits | fits["."] | fits[","]
    token = np.asarray(numbers.is_token(texts))
    word = ~number & ~token
    fraction = {mark: matching(f"[{mark}eEiI]", fits[mark]) for mark in ".,"}
    whole = digits | (fits["."] & ~fraction["."]) | (fits[","] & ~fraction[","])
    styled = number & ~digits & ~matching(numbers.PLAIN, number & ~digits)
    yield "filled", number | token | word
    yield "number", number
    yield "token", token
    yield "word", word
    yield "boolean", matching(BOOLEAN, word)
    yield "amount", matching(numbers.AMOUNT, word)  # $5 or 5%
    yield "code", matching("^0.", digits & np.asarray(pc.starts_with(texts, "0")))  # 007
    yield "overflow", whole & numbers.overflows(texts.filter(whole))  # every whole number, if one is beyond int64
    yield "styled", styled  # 1,234.5 or 5-, which Arrow cannot parse as they stand
    yield "bracketed", matching(r"^\(", styled)
    for mark, other in numbers.OTHER_MARK.items():
        yield f"needs {mark}", fits[mark] & ~fits[other]  # 1.5 is a number only if the decimal mark is a point
        yield f"ambiguous {mark}", matching(f"[{mark}]", fits[mark] & fits[other])  # 1.234 is one with either mark
        yield f"fraction {mark}", fraction[mark]  # a float if this is the decimal mark


@dataclass(frozen=True)
class ColumnType:
    """What a column's texts become."""

    kind: Literal["text", "int64", "float64", "bool"]
    has_gaps: bool = False
    decimal: str | None = None  # None where the cells need no rewriting before they are parsed

    def convert(self, column: pa.DictionaryArray) -> object:
        if self.kind == "text":
            return column.dictionary_decode().to_pandas()
        texts = pc.if_else(numbers.is_token(column.dictionary), None, column.dictionary)
        texts = numbers.standardise(texts, self.decimal) if self.decimal else texts
        values = pc.cast(pc.ascii_ltrim(texts, "+"), self.kind).take(column.indices).to_pandas()
        return values.astype(object).where(values.notna(), np.nan) if self.kind == "bool" and self.has_gaps else values


@dataclass
class SheetNumbers:
    """What a workbook knows and its CSV does not: the number 1.073 is plain, and only the text 1.073 is ambiguous."""

    with_fractions: set[int] = field(default_factory=set)  # the positions of columns with such a number
    ambiguous_texts: dict[int, str] = field(default_factory=dict)  # by position, a column's first such text


@dataclass
class TypeChooser:
    """Turns surveys into types. It holds those of all columns, since one can show the decimal mark of another."""

    source: Delimited | JsonLines
    surveys: dict[str, Survey]
    rows: int
    options: ReadSpec
    notes: list[str]
    sheet: SheetNumbers | None = None
    strays: dict[str, str] = field(default_factory=dict)  # an error for each column, should anything read it

    def choose(self, name: str) -> ColumnType:
        survey = self.surveys[name]
        counts = survey.counts
        if name in self.options.text or counts["code"]:
            return ColumnType("text")
        if not counts["filled"]:
            return ColumnType("float64")
        has_gaps = counts["filled"] - counts["token"] < self.rows
        if counts["word"] and counts["word"] == counts["boolean"] and not counts["number"]:
            self._note_tokens(name)
            return ColumnType("bool", has_gaps)
        if not _is_numeric(counts):
            self._note_text(name)
            return ColumnType("text")
        if word := survey.examples.get("word"):
            more = f" ({counts['word']:,} such cells)" if counts["word"] > 1 else ""
            self.strays[name] = (
                f"{self._place(name, word)}: column {name!r} holds numbers, but {word[:200]!r} is not one{more}. "
                f"Correct it, or {setting(f'missing = {_toml(word[:200])}')} if it means missing, "
                f"or text = {_toml(name)} to keep the column as text."
            )
            return ColumnType("text")
        try:
            decimal = self._decimal_mark(name)
        except DataError as unclear:
            self.strays[name] = str(unclear)
            return ColumnType("text")
        if decimal == "." and not self.options.decimal:
            self._note_ambiguous_point(name)
        is_whole = not counts[f"fraction {decimal}"]
        if is_whole and counts["overflow"]:
            return ColumnType("text")
        self._note_tokens(name)
        rewritten = survey.examples.get("styled") or (decimal == "," and survey.examples.get("ambiguous ."))
        if rewritten and not self.options.decimal:
            value = numbers.standardise(pa.array([rewritten]), decimal)[0].as_py()
            self.notes.append(f"In column {name!r}, numbers such as {rewritten!r} were read as {value}.")
        return ColumnType("int64" if is_whole and not has_gaps else "float64", has_gaps, decimal if rewritten else None)

    def _decimal_mark(self, name: str) -> str:
        counts = self.surveys[name].counts
        decimal = self.options.decimal
        if not decimal and (counts["needs ."] or counts["needs ,"]):
            decimal = "." if counts["needs ."] >= counts["needs ,"] else ","
        if not decimal:
            return self._mark_by_context(name) if counts["ambiguous ,"] or counts["ambiguous ."] else "."
        if misfit := self.surveys[name].examples.get(f"needs {numbers.OTHER_MARK[decimal]}"):
            raise DataError(
                f"{self._place(name, misfit)}: {misfit!r} does not fit the decimal mark {decimal!r} of column "
                f"{name!r}. Use one mark throughout, or {setting(f'text = {_toml(name)}')}."
            )
        return decimal

    def _mark_by_context(self, name: str) -> str:
        """Whether 1.200 is 1.2 or 1200, and 1,200 likewise, when nothing in its own column says."""
        examples = self.surveys[name].examples
        marks_elsewhere = self._marks_in_use
        if self.sheet is not None and "ambiguous ," not in examples:
            is_all_text = self._position(name) not in self.sheet.with_fractions
            return "," if is_all_text and "," in marks_elsewhere else "."
        # Files with decimal commas are separated by something else, most often by semicolons.
        if self.source.separator == "," and "ambiguous ," not in examples:
            return "."
        if len(marks_elsewhere) == 1:
            return marks_elsewhere[0]
        if not marks_elsewhere and self.source.separator == "," and "ambiguous ." not in examples:
            return "."
        if not marks_elsewhere and self.source.separator != ";" and "ambiguous ," not in examples:
            return "."
        unclear = examples.get("ambiguous ,") or examples["ambiguous ."]
        comma = setting('decimal = ","')
        raise DataError(
            f"{self._place(name, unclear)}: {unclear!r} in column {name!r} could have a decimal mark or a "
            f'thousands separator. If the file writes one and a half as 1,5, {comma}; if as 1.5, set decimal = ".".'
        )

    @cached_property
    def _marks_in_use(self) -> list[str]:
        """The decimal marks that some column of numbers needs."""
        numeric = [survey.counts for survey in self.surveys.values() if not survey.counts["word"]]
        return [mark for mark in ".," if any(counts[f"needs {mark}"] for counts in numeric)]

    def _note_ambiguous_point(self, name: str) -> None:
        """Says so where 1.200 is read as a fraction, and neither the format nor the other cells vouch for that."""
        survey = self.surveys[name]
        example = survey.examples.get("ambiguous .")
        is_plain_csv = self.source.separator == "," and "," not in self._marks_in_use
        if self.sheet is not None:
            example = self.sheet.ambiguous_texts.get(self._position(name))
        elif survey.counts["needs ."] or self._marks_in_use == ["."] or is_plain_csv:
            return
        if example:
            remedy = setting('decimal = ","')
            self.notes.append(
                f"In column {name!r}, numbers such as {example!r} were read as fractions. "
                f"If the point separates thousands, {remedy}."
            )

    def _position(self, name: str) -> int:
        return list(self.surveys).index(name)

    def _place(self, name: str, example: str) -> str:
        return self.source.place(self.surveys[name].partition_of_example[example], name, example)

    def _note_tokens(self, name: str) -> None:
        if count := self.surveys[name].counts["token"]:
            token = self.surveys[name].examples["token"]
            cells = f"one cell, {token!r}, was" if count == 1 else f"{count:,} cells such as {token!r} were"
            self.notes.append(f"In column {name!r}, {cells} read as missing.")

    def _note_text(self, name: str) -> None:
        survey = self.surveys[name]
        cause = survey.examples.get("word", survey.examples.get("bracketed", ""))[:200]
        if cause and survey.counts["number"] + survey.counts["amount"] > survey.counts["filled"] / 2:
            self.notes.append(f"Column {name!r} looks numeric but stays text, because of cells such as {cause!r}.")
        spellings: dict[str, str] = {}
        for category in survey.categories if len(survey.categories) <= _MOST_CATEGORIES else ():
            first = spellings.setdefault(_fold(category), category)
            if first != category and len(category) > 1:
                self.notes.append(f"Column {name!r} has both {first!r} and {category!r}, kept as different values.")
                break


def _is_numeric(counts: Counter[str]) -> bool:
    if counts["number"] == counts["bracketed"]:  # (1), (2), (3) alone may be labels
        return False
    words = counts["word"]
    return words <= _STRAY_SHARE * (counts["number"] + words) or (words <= _STRAY_WORDS and counts["number"] > words)


def _fold(category: str) -> str:
    text = unicodedata.normalize("NFKC", category).casefold().rstrip(".").replace("\u2019", "'")
    return " ".join(re.sub("[\u2010-\u2015]", "-", text).split())


def _toml(value: str) -> str:
    return json.dumps([value], ensure_ascii=False)
