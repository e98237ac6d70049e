"""Ids as texts that are equal in two tables, however each has stored them."""

from __future__ import annotations

from typing import Any, Final, TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types

from evenhand.errors import DataError, listing
from evenhand.values import spelling

Ids: TypeAlias = "pd.Series[str]"
"""One text for each row. It is missing where the row has no id."""

_TEXT: Final = "string[pyarrow]"
_EXACT_IN_FLOAT64 = 2**53
_EXACT_IN_FLOAT32 = 2**24
_DIGITS_IN_EXCEL = 15
_TOO_MANY_FOR_CHANCE = 5  # long ids that all end in zeros
_LEADING_ZEROS = r"^0+(\d+)$"


def is_rounded(cells: pd.Series[Any]) -> bool:
    """Whether some ids are floats that are too large to hold every digit."""
    if cells.dtype == object:
        return any(isinstance(cell, float) and abs(cell) >= _EXACT_IN_FLOAT64 for cell in cells)
    if not types.is_float_dtype(cells.dtype):
        return False
    is_single = str(cells.dtype).lower().startswith(("float32", "float["))
    return bool((cells.abs() >= (_EXACT_IN_FLOAT32 if is_single else _EXACT_IN_FLOAT64)).any())


def as_ids(cells: pd.Series[Any]) -> Ids:
    """7, 7.0, "7" and " 7 " all become "7". Leading zeros stay."""
    if not types.is_integer_dtype(cells.dtype) and types.infer_dtype(cells) != "string":
        cells = cells.astype(object).map(_as_text, na_action="ignore")
    texts = cells.astype(_TEXT).str.strip().str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return _missing_if_empty(texts).reset_index(drop=True)


def _missing_if_empty(texts: Ids) -> Ids:
    return texts.mask(texts.isin([""]))


def _as_text(cell: object) -> str:
    return spelling(cell.decode(errors="replace") if isinstance(cell, bytes) else cell)


def without_zeros(ids: Ids) -> Ids:
    return ids.str.replace(_LEADING_ZEROS, r"\1", regex=True)


def zeros_matter(tables: dict[str, Ids]) -> bool:
    """Whether 007 and 7 are different people. `tables` holds each table's ids, by what an error calls it."""
    padded = [name for name, ids in tables.items() if ids.str.match(_LEADING_ZEROS).any()]
    for name in padded:
        distinct = tables[name].dropna().drop_duplicates()
        shortened = without_zeros(distinct)
        clashing = shortened[shortened.duplicated()]
        if clashing.empty:
            continue
        if len(padded) == len(tables):
            return True
        other = next(each for each in tables if each != name)
        raise DataError(
            f"The ids {listing(distinct[shortened == clashing.iloc[0]])} in {name} differ only in leading zeros, and "
            f"no id in {other} has any, so it is unclear who is who. Export both with the id as text."
        )
    return False


def refuse_cut_digits(tables: dict[str, Ids]) -> None:
    """A spreadsheet keeps 15 digits of a number and makes the rest 0, which turns one person's id into another's."""
    is_cut = {}
    for name, ids in tables.items():
        long_ids = ids[ids.str.fullmatch(rf"[1-9]\d{{{_DIGITS_IN_EXCEL},}}", na=False)]
        if len(long_ids) >= _TOO_MANY_FOR_CHANCE:
            is_cut[name] = bool(np.all(long_ids.str.slice(_DIGITS_IN_EXCEL).str.fullmatch("0+")))
    if len(set(is_cut.values())) > 1:
        name = next(name for name, cut in is_cut.items() if cut)
        raise DataError(
            f"The long ids in {name} are all 0 after the {_DIGITS_IN_EXCEL}th digit, as a spreadsheet leaves them, so "
            "they no longer tell people apart. Export it again with the id as text."
        )


def likely_cause(own: Ids, others: Ids) -> str | None:
    """A sentence on why two tables have hardly any id in common, if their ids show that."""
    own = own.dropna()
    others = others.dropna()
    if mostly_match(own.str.lower(), others.str.lower()):
        return "They differ in upper and lower case."
    digits = [_missing_if_empty(without_zeros(ids.str.replace(r"\D", "", regex=True))) for ids in (own, others)]
    if mostly_match(*digits):
        return "Their digits match, so one table adds a prefix or punctuation."
    if own.str.endswith("000").all() != others.str.endswith("000").all():
        return "One table's ids all end in 000, as when a spreadsheet has saved them in the form 1.23E+11."
    return None


def mostly_match(own: Ids, others: Ids) -> bool:
    """Whether over half of the rows of the shorter table have their id in the other."""
    shared = pd.Index(own.dropna().unique()).intersection(pd.Index(others.dropna().unique()))
    return len(shared) > min(len(own), len(others)) / 2
