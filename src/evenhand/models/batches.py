"""Feature code is written for a whole table, but twins come in batches of any size and mix.

Repaired models store `WithEveryLevel`, so this module and its fields must stay.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import typed
from evenhand.errors import EvenhandError
from evenhand.summary.basics import Value
from evenhand.summary.provenance import ColumnDomain
from evenhand.tables.frames import as_frame

_MOST_NUMBER_LEVELS = 60
_MOST_TEXT_LEVELS = 1000
_ORDINARY_ROWS = 3
_MOST_ROWS_WITH_GAPS = 8
_NOISE = 1e-5


@dataclass(frozen=True)
class WithEveryLevel:
    """Runs the code on the rows and on a few more that hold every level, so that `get_dummies` makes every column."""

    build: Callable[[Any], Any]
    levels: dict[Any, list[Value]]  # by column label

    def __call__(self, rows: Any) -> Any:
        frame = as_frame(rows).reset_index(drop=True)
        count = max(map(len, self.levels.values()))
        padding = frame.iloc[np.zeros(count, dtype=np.intp)].reset_index(drop=True)
        for label, values in self.levels.items():
            padding[label] = typed(values, frame[label].dtype).array.take(np.arange(count) % len(values))
        built = in_given_order(self.build(pd.concat([frame, padding], ignore_index=True)))
        has_every_row = getattr(built, "shape", ())[:1] == (len(frame) + count,)
        return built[: len(frame)] if has_every_row else built


def levels_of(frame: pd.DataFrame) -> dict[Any, list[Value]]:
    """The values of each column that has few enough to be a category."""
    levels = {}
    for label, cells in frame.items():
        is_number = pd.api.types.is_numeric_dtype(cells.dtype)
        try:
            distinct = cells.dropna().drop_duplicates().tolist()
        except TypeError:  # the cells cannot be hashed
            continue
        # Mostly unique texts are people's own, and have no place in a repaired model's file.
        if 1 < len(distinct) <= min(_MOST_NUMBER_LEVELS if is_number else _MOST_TEXT_LEVELS, len(frame) / 2):
            levels[label] = distinct
    return levels


def levels_in_domain(domain: Mapping[str, ColumnDomain], labels: list[Any]) -> dict[Any, list[Value]]:
    """The same from a result's record of its columns."""
    levels: dict[Any, list[Value]] = {}
    for label in labels:
        column = domain[str(label)]
        if column["type"] == "integer" and column["max"] - column["min"] < _MOST_NUMBER_LEVELS:
            levels[label] = list(range(int(column["min"]), int(column["max"]) + 1))
        elif values := [value for value in column.get("values", []) if value is not None]:
            levels[label] = values
    return levels


def in_given_order(built: Any) -> Any:
    """A table whose index holds the numbers of the rows that went in, in another order, is sorted back."""
    if not isinstance(built, pd.DataFrame) or built.index.is_monotonic_increasing:
        return built
    holds_the_numbers = pd.api.types.is_integer_dtype(built.index) and built.index.sort_values().equals(
        pd.RangeIndex(len(built))
    )
    return built.sort_index() if holds_the_numbers else built


def batch_dependence(features: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> list[str] | EvenhandError:
    """The features that some row gets otherwise alone than among the `rows`, or else the error that a row alone gave.

    Rows with missing values are among those tried, since a gap is often filled with the batch's median.
    """
    together = features(rows)
    first_gaps = np.unique(rows.isna().to_numpy().argmax(axis=0))[:_MOST_ROWS_WITH_GAPS]
    ordinary = np.linspace(0, len(rows) - 1, _ORDINARY_ROWS).astype(int)
    differing: dict[str, None] = {}
    for place in np.union1d(first_gaps, ordinary):
        try:
            alone = _first_row(features(rows.iloc[[place]]))
        except EvenhandError as error:
            return error
        among_others = _first_row(together.tocsr()[[place]] if hasattr(together, "tocsr") else together.iloc[[place]])
        differing |= {name: None for name, cell in among_others.items() if not _is_same(cell, alone.get(name))}
    return list(differing)


def _first_row(table: Any) -> Mapping[str, Any]:
    frame = as_frame(table.toarray() if hasattr(table, "toarray") else table)
    return dict(zip(map(str, frame.columns), frame.to_numpy(dtype=object)[0], strict=True))


def _is_same(first: Any, second: Any) -> bool:
    if np.ndim(first) or np.ndim(second):
        return bool(np.array_equal(first, second))
    if pd.isna(first) or pd.isna(second):
        return bool(pd.isna(first) and pd.isna(second))
    are_floats = isinstance(first, float | np.floating) and isinstance(second, float | np.floating)
    return bool(first == second or (are_floats and abs(first - second) <= _NOISE * max(abs(first), 1)))
