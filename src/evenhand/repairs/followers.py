"""Row links inside a repaired `.joblib` file. Saved files name this module and these fields, so both must stay.

A follower works in two steps. `neutral` takes out of its columns all that depends on the row's own protected values,
which makes a row equal to its twins. Once a variant has set the protected columns, `follow` fills its columns in again.
Both return the new columns by label.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import typed
from evenhand.domain.dates import DateForm
from evenhand.domain.formulas import Term, parse_formula
from evenhand.domain.row_links.formula import term_values
from evenhand.domain.words import Words
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

Label = Any
"""A column's label in the user's frame."""


def _cells(rows: pd.DataFrame, label: Hashable) -> pd.Series[Any]:
    return rows[label]


@dataclass(frozen=True)
class FormulaFollower:
    label: Label
    formula: str
    sources: dict[str, Label]  # by name
    dates: dict[Label, DateForm]
    dtype: Any
    is_whole: bool
    remainder: float  # the typical one
    decimals: int | None  # to which a row's own remainder is kept; None where all rows have the typical one
    when_undefined: float

    @property
    def needs(self) -> list[Label]:
        """The columns that `neutral` reads."""
        return [] if self.decimals is None else [self.label, *self.sources.values()]

    def neutral(self, rows: pd.DataFrame) -> dict[Label, Any]:
        if self.decimals is None:
            return {self.label: np.full(len(rows), self.remainder)}
        computed = self._value(rows)
        own = np.round(self._numbers(Term(""), rows, self.label) - computed, self.decimals)
        return {self.label: np.where(np.isnan(computed), self.remainder, own)}

    def follow(self, rows: pd.DataFrame) -> dict[Label, Any]:
        computed = self._value(rows)
        values = np.where(np.isnan(computed), self.when_undefined, computed + rows[self.label].to_numpy(dtype=float))
        if self.label in self.dates:
            return {self.label: self.dates[self.label].cells(values)}
        cells = pd.Series(np.rint(values) if self.is_whole else values)
        holds_gaps = not isinstance(self.dtype, np.dtype) or self.dtype.kind == "f"
        return {self.label: cells.astype(self.dtype) if holds_gaps or not cells.hasnans else cells}

    def _value(self, rows: pd.DataFrame) -> Array:
        formula = parse_formula(self.formula, "The repaired model")
        return formula.evaluate({term: self._numbers(term, rows, self.sources[term.column]) for term in formula.terms})

    def _numbers(self, term: Term, rows: pd.DataFrame, label: Label) -> Array:
        cells = _cells(rows, label)
        return self.dates[label].years(cells) if label in self.dates else term_values(term, cells)


@dataclass(frozen=True)
class TextFollower:
    label: Label
    protected: Label
    words: dict[Value, list[str]]  # by protected value

    @property
    def needs(self) -> list[Label]:
        return [self.label]

    @cached_property
    def _words(self) -> Words:
        return Words(list(self.words.values()))

    def neutral(self, rows: pd.DataFrame) -> dict[Label, Any]:
        return {self.label: self._words.rewritten(_cells(rows, self.label), [self._words.neutral] * len(rows))}

    def follow(self, rows: pd.DataFrame) -> dict[Label, Any]:
        by_group = {group: version for version, group in enumerate(self.words, start=1)}
        versions = [by_group.get(group, 0) for group in _cells(rows, self.protected).tolist()]
        return {self.label: self._words.rewritten(_cells(rows, self.label), versions)}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_words"}


@dataclass(frozen=True)
class GroupFollower:
    """A level is the place of its indicator in `needs`. The level after the last is that of a row with none set."""

    needs: list[Label]
    protected: Label
    members: list[int]  # the levels that move
    targets: dict[Value, int]  # by protected value

    def neutral(self, rows: pd.DataFrame) -> dict[Label, Any]:
        return self._moved(rows, np.full(len(rows), self.members[0]))

    def follow(self, rows: pd.DataFrame) -> dict[Label, Any]:
        groups = _cells(rows, self.protected).tolist()
        return self._moved(rows, np.array([self.targets.get(group, self.members[0]) for group in groups]))

    def _moved(self, rows: pd.DataFrame, targets: Array) -> dict[Label, Any]:
        is_set = rows[self.needs].to_numpy(dtype=float) == 1
        levels = np.where(is_set.any(axis=1), is_set.argmax(axis=1), len(self.needs))
        levels = np.where(np.isin(levels, self.members), targets, levels)
        dtypes = rows.dtypes
        return {
            label: typed([0, 1], dtypes[label]).array.take((levels == at) * 1) for at, label in enumerate(self.needs)
        }


Follower = FormulaFollower | TextFollower | GroupFollower
