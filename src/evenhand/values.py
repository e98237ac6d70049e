"""Labels and cells as JSON values, and as the text by which users name them."""

from __future__ import annotations

from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """A cell or label as a value that JSON can hold."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    text = str(value)
    return None if text in ("<NA>", "NaT") else text


def spelling(value: Any) -> str:
    """One text for the forms that a value takes in code, configs and flags: 1, 1.0 and "1"; True and "true"."""
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value)
    return text.lower() if text in ("True", "False") else text


def locate(wanted: Any, values: list[Any]) -> int | None:
    """Where a value that the user typed stands among the real ones."""
    spellings = [spelling(value) for value in values]
    text = spelling(wanted)
    same_truth = {"true": "1", "false": "0", "1": "true", "0": "false", "1.0": "1", "0.0": "0"}
    for form in (text, same_truth.get(text)):
        if form in spellings:
            return spellings.index(form)
    return None
