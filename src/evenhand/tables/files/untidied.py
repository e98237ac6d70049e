"""A column of text cells as `pandas.read_csv` types it, since that is what most models were trained on.

pandas itself cannot be asked: it would type each partition of a large file by itself.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evenhand.tables.files import numbers
from evenhand.tables.files.base import Tidying
from evenhand.tables.files.columns import BOOLEAN, ColumnType

_SPACES = " \t\r\n\x0b\x0c"
_FINITE = rf"^[{_SPACES}]*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[{_SPACES}]*$"
_NUMBER = rf"{_FINITE}|^[+-]?(?i:inf|infinity)$"


@dataclass
class Untidied:
    """What a column's cells are like before they are trimmed. Cells that the user calls missing are null."""

    missing_texts: pa.Array  # those that pandas takes for missing
    has_padding: bool = False
    has_missing_text: bool = False
    has_empty_cells: bool = False
    has_fractions: bool = False
    has_huge_numbers: bool = False  # a float would round them, so they stay text
    all_numbers: bool = True
    all_booleans: bool = True

    def add(self, column: pa.DictionaryArray, trimmed: pa.Array) -> None:
        """`trimmed` is the column's dictionary after tidying."""
        texts = column.dictionary
        is_missing = pc.is_in(texts, self.missing_texts)
        self.has_padding |= not texts.equals(trimmed)
        self.has_missing_text |= is_missing.true_count > 0
        filled = texts.filter(pc.invert(is_missing))
        if self.all_booleans:
            self.all_booleans = _all_match(filled, BOOLEAN)
        if self.all_numbers:
            not_digits = filled.filter(pc.invert(pc.ascii_is_decimal(filled)))  # the common case needs no patterns
            self.all_numbers = _all_match(not_digits, _NUMBER)
            self.has_fractions = self.has_fractions or not _all_match(not_digits, "^[^.eEiI]*$")
            self.has_huge_numbers = self.has_huge_numbers or (self.all_numbers and numbers.overflows(filled))

    def tidying(self, tidied: ColumnType, *, must_be_text: bool) -> Tidying | None:
        """How the tidied column differs from this one, if it does."""
        if tidied.kind != "text":
            return None if self.all_numbers or self.all_booleans else "numbers"
        if self.all_numbers and not must_be_text and (self.has_fractions or not self.has_huge_numbers):
            return "codes"
        if self.has_padding:
            return "padding"
        return "gaps" if self.has_missing_text else None

    def convert(self, column: pa.DictionaryArray, tidying: Tidying) -> object:
        texts = pc.if_else(pc.is_in(column.dictionary, self.missing_texts), None, column.dictionary)
        if tidying != "codes":
            return texts.take(column.indices).to_pandas()
        kind = "float64" if self.has_fractions or self.has_empty_cells or self.has_missing_text else "int64"
        values = pc.cast(pc.ascii_ltrim(pc.ascii_trim(texts, _SPACES), "+"), kind)
        return pd.Series(np.asarray(values.take(column.indices)))


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(texts, pattern).false_count
