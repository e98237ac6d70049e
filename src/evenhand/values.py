"""Labels and cells as JSON values, and as the text by which users name them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.summary.basics import Value

# A model may call a class True where the user types 1, and the other way round.
_OTHER_SPELLING = {"true": "1", "false": "0", "1": "true", "0": "false", "1.0": "1", "0.0": "0"}
_MISSING_IN_PANDAS = ("<NA>", "NaT")


def plain(value: object) -> Value:
    """A cell or label as a value that JSON can hold. A missing one is None, and a date is its text."""
    is_date_or_duration = isinstance(value, np.datetime64 | np.timedelta64)
    if isinstance(value, np.generic) and not is_date_or_duration:
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    if value is None or isinstance(value, bool | int | str):
        return value
    text = str(value)
    return None if text in _MISSING_IN_PANDAS else text


def spelling(value: object) -> str:
    """One text for the forms that a value takes in code, configs and flags: 1, 1.0 and "1"; True and "true"."""
    value = plain(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value)
    return text.lower() if text in ("True", "False") else text


def locate(wanted: object, values: Sequence[object]) -> int | None:
    """Where a value that the user typed stands among the real ones."""
    spellings = [spelling(value) for value in values]
    text = spelling(wanted)
    for form in (text, _OTHER_SPELLING.get(text)):
        if form in spellings:
            return spellings.index(form)
    return None


def readable(label: Value, names: Mapping[str, str]) -> Value:
    """A decision by the name that the option `labels` gives it, if any."""
    position = locate(label, list(names))
    return label if position is None else list(names.values())[position]
