"""Cleaning cells. A column is held as its distinct texts, so each rule runs once per text and not once per row."""

from __future__ import annotations

import functools
import unicodedata
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_PADDING = " \t\r\n\0\x0b\x0c\x1a\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"


def clean_cell(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(_PADDING))


def clean_rows(table: Any, header: list[str] | None, missing: Collection[str]) -> tuple[dict[str, Any], int]:
    """Dictionary arrays without blank rows and repeats of the header, and the number of those repeats.

    A missing cell has a null index.
    """
    encoded = [pc.dictionary_encode(column.combine_chunks().fill_null("")) for column in table.columns]
    columns = [(_clean(column.dictionary), column.indices) for column in encoded]
    drop = _rows_equal_to(columns, [""] * len(columns))
    repeats = _rows_equal_to(columns, header) if header and sum(map(bool, header)) > 1 else None
    masks = [mask for mask in (drop, repeats) if mask is not None]
    keep = pc.invert(functools.reduce(pc.or_, masks)) if masks else None
    absent = pa.array(["", *map(clean_cell, missing)])
    cleaned = {}
    for name, (texts, indices) in zip(table.column_names, columns, strict=True):
        if keep is not None:
            indices = indices.filter(keep)
        gaps = pc.is_in(texts, absent)
        if gaps.true_count:
            indices = pc.if_else(gaps.take(indices), None, indices)
        cleaned[name] = pa.DictionaryArray.from_arrays(indices, texts)
    return cleaned, 0 if repeats is None else repeats.true_count


def _clean(texts: Any) -> Any:
    texts = pc.utf8_trim(texts, _PADDING)
    if pc.string_is_ascii(texts).false_count:
        # macOS stores accents as separate characters, which would split one category into two.
        split = pc.match_substring_regex(texts, r"[\p{Mn}\x{1160}-\x{11ff}]")
        if split.true_count:
            joined = [unicodedata.normalize("NFC", text) for text in texts.filter(split).to_pylist()]
            texts = pc.replace_with_mask(texts, split, pa.array(joined))
    return texts


def _rows_equal_to(columns: list[tuple[Any, Any]], row: list[str]) -> Any:
    mask = None
    for (texts, indices), cell in zip(columns, row, strict=True):
        equal = pc.equal(texts, cell).take(indices)
        mask = equal if mask is None else pc.and_(mask, equal)
        if not mask.true_count:
            return None
    return mask
