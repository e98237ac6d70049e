"""Names for the arrays that pass between the packages, and a few operations on them."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[Any]
"""Encoded rows: float64, one column per schema column. A category is the index of its level."""


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A random stream that depends on nothing but its arguments, so that work can run in any order."""
    return np.random.default_rng([seed, index, *purpose.encode()])


def choose(weights: Array, rng: np.random.Generator) -> Array:
    """One index per row of `weights`, with probability proportional to the weight."""
    totals = np.cumsum(weights, axis=1)
    picks: Array = (totals[:, :-1] <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
    return picks


def spread(total: int, most: int, rng: np.random.Generator) -> Array:
    """At most `most` of the positions below `total`, drawn without replacement and in order."""
    return np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))


def differ(first: Array, second: Array) -> Array:
    """Elementwise inequality under which two missing values are equal."""
    unequal: Array = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return unequal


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
