"""A text file cannot say whether 01 is a number or NA a category. The model's encoder can."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.tables.files.numbers import COMMON_MISSING_TOKENS
from evenhand.values import spelling

Respellings = dict[str, dict[Any, Any]]
"""For each column, what some of its values become. The key None stands for a missing cell."""


def loose_form(value: Any) -> str:
    """One text for the forms that readers give a cell: with or without padding, and 01, 1 or 1.0."""
    text = spelling(value.decode(errors="replace") if isinstance(value, bytes) else value).strip()
    try:
        return spelling(float(text)) if text[-1:].isdigit() else {"TRUE": "true", "FALSE": "false"}.get(text, text)
    except ValueError:
        return text


def respellings(frame: pd.DataFrame, known: dict[str, list[Any]]) -> Respellings:
    """For each column, the file's values that the model knows in another type or with padding."""
    changes: Respellings = {}
    for name, values in known.items():
        present = [value for value in values if not pd.isna(value)]
        seen = set(present)
        forms = {loose_form(value): value for value in present}
        unknown = [value for value in frame[name].dropna().unique().tolist() if value not in seen]
        if len(forms) == len(present):
            changes[name] = {value: forms[loose_form(value)] for value in unknown if loose_form(value) in forms}
            if "" in forms and len(present) == len(values) and frame[name].isna().any():
                changes[name][None] = forms[""]  # it was trained on blanks as text, and on no gap
    return {name: change for name, change in changes.items() if change}


def missing_tokens(frame: pd.DataFrame, known: dict[str, list[Any]]) -> Respellings:
    """Texts that the model never saw, and that the reader of its training data may have taken for gaps."""
    held = {name: COMMON_MISSING_TOKENS.intersection(frame[name].dropna().unique()) for name in known}
    tokens = {name: found - set(known[name]) for name, found in held.items()}
    return {name: dict.fromkeys(sorted(found), np.nan) for name, found in tokens.items() if found}


def respell(changes: Respellings, frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name, change in changes.items():
        codes, values = pd.factorize(frame[name], use_na_sentinel=False)
        respelt = [change.get(None if pd.isna(value) else value, value) for value in values.tolist()]
        frame[name] = pd.Series(respelt).array.take(codes)
    return frame
