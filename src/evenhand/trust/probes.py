"""Asks about the same real rows again and again, with one thing after another in one column."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.column import Column, typed
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import spread
from evenhand.study.answer_checks import differing
from evenhand.study.decisions import Answers
from evenhand.study.plan import Plan
from evenhand.summary.basics import Value
from evenhand.trust.checker import CONTROL_ROWS, Checker
from evenhand.trust.vocabulary import Vocabulary, vocabulary
from evenhand.trust.watchers import Usage, Watcher

_ROWS = 150  # in each probe
MOST_PROBES = 36  # of one column


def most_rows(plan: Plan) -> int:
    """What the probes of one column can send to the model."""
    return MOST_PROBES * (min(_ROWS, len(plan.rows) * 2) + CONTROL_ROWS)


def are_alike(first: Answers | None, second: Answers | None) -> bool:
    """None stands for a refusal."""
    if first is None or second is None:
        return first is second
    return not differing(first, second).any()


class Probes:
    """`codes` are the column's values in the audit, and `usual` the answers to those. Rows take values in turn."""

    def __init__(self, checker: Checker, column: Column, codes: Array) -> None:
        plan = checker.study.plan
        self._checker = checker
        self.column = column
        chosen = spread(len(plan.rows), _ROWS, checker.random("reach"))
        self._frame = checker.frame_of(plan.rows[np.resize(chosen, min(_ROWS, 2 * len(chosen)))])
        self.values = [value for value in map(column.value_of, codes) if value is not None]
        self.usual = checker.ask(self._with(self._cells(self.values)))

    @property
    def holds_text(self) -> bool:
        return isinstance(self.values[0], str)

    def vocabulary(self) -> Vocabulary:
        plan = self._checker.study.plan
        if plan.model.remote:
            return Vocabulary([], [])
        return vocabulary(plan.model, self.column.name, self.values, plan.schema.names)

    def _in_turn(self, values: Iterable[object]) -> list[Any]:
        return list(itertools.islice(itertools.cycle(values), len(self._frame)))

    def _cells(self, values: list[Value]) -> pd.Series[Any]:
        # Numbers stay objects in a column of text, or else a model that picks its inputs by dtype would take them up.
        if isinstance(values[0], str) != self.holds_text:
            return pd.Series(self._in_turn(values), dtype=object)
        if self.column.dates is not None:
            return self.column.decode(np.array(self._in_turn(values), dtype=float))
        return typed(self._in_turn(values), self._frame[self.column.label].dtype)

    def _with(self, cells: pd.Series[Any]) -> pd.DataFrame:
        frame = self._frame.copy()
        frame[self.column.label] = cells
        return frame

    def ask(self, values: list[Value]) -> Answers | None:
        """None if the model refuses them."""
        return self._checker.try_odd(self._with(self._cells(values)))

    def first_answered(self, probes: list[list[Value]], unlike: list[Answers]) -> list[Value]:
        """Of the first probe that has any, the values whose rows are answered `unlike` each of the given answers."""
        for values in probes:
            answers = self.ask(values)
            if answers is None:
                continue
            answered = list(dict.fromkeys(values))
            for other in unlike:
                differently = set(itertools.compress(self._in_turn(values), differing(answers, other)))
                answered = [value for value in answered if value in differently]
            if answered:
                return answered
        return []

    def watch(self) -> Usage | None:
        """What the model's code does with the cells, or None if that cannot be seen."""
        if self._checker.study.plan.model.remote:
            return None
        usage = Usage()
        watchers = self._in_turn(Watcher(value, usage) for value in self.values)
        answers = self._checker.try_odd(self._with(pd.Series(watchers, dtype=object)))
        if not are_alike(self.usual, answers):
            usage.converted = True  # it did something with them that they do not support
        return usage

    def does_without_column(self) -> bool:
        return are_alike(self.usual, self._checker.try_odd(self._frame.drop(columns=self.column.label)))
