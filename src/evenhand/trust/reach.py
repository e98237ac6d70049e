"""Where a protected column has no effect, tells a blind model from a test that never reached it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.domain.attribute import Attribute
from evenhand.domain.column import typed
from evenhand.doubts import Doubt
from evenhand.errors import listing
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import spread
from evenhand.study.answer_checks import differing
from evenhand.study.asking import guarded
from evenhand.study.decisions import Answers
from evenhand.study.plan import Plan
from evenhand.summary import Value
from evenhand.trust import spellings
from evenhand.trust.checker import CONTROL_ROWS, Checker
from evenhand.trust.watchers import Usage, Watcher

_ROWS = 150  # in each probe
_MOST_RESPELLINGS = 24
_OTHER_PROBES = 6  # the data's values in two orders, two of nonsense, the watchers, and the withheld column
_MOST_CONSTANTS = 5


def planned_rows(plan: Plan) -> int:
    """The most rows that the probes of all attributes send to the model."""
    return sum(_most_rows(plan) for attribute in plan.twins.attributes if needs_probing(plan, attribute))


def _most_rows(plan: Plan) -> int:
    return (_MOST_RESPELLINGS + _OTHER_PROBES) * (min(_ROWS, len(plan.rows) * 2) + CONTROL_ROWS)


def needs_probing(plan: Plan, attribute: Attribute) -> bool:
    """Not if the model declares that it takes no such input, or if its encoder lists the compared values."""
    return attribute.column.read and attribute.name not in plan.known


def doubt_without_effect(checker: Checker, attribute: Attribute) -> Doubt | None:
    """None if the evidence shows that the model ignores the column, or knows our values and treats them alike."""
    plan = checker.study.plan
    name = attribute.name
    if plan.inputs.index(attribute.position) in guarded(plan.model.unused_inputs):
        return None
    if not checker.affords(_most_rows(plan)):
        reason = f"changing {name!r} has no effect, and max_queries leaves no room to find out why"
        return Doubt("no-effect", name, reason)
    probes = _Probes(checker, attribute)
    if probes.responds_to([*probes.values[1:], probes.values[0]]).any():
        return None  # the audit's twins change linked columns too, so only this shows the column's own effect
    if all(probes.tells_apart(nonsense) for nonsense in spellings.nonsense(probes.values)):
        return None

    usage = probes.watch()
    constants = [] if usage is None else usage.compared_with
    other_spellings = [
        *spellings.around(constants[:_MOST_CONSTANTS]),
        *spellings.in_other_case_or_padding(probes.values),
        *spellings.in_other_codes(name, probes.values),
    ]
    if answered := probes.first_answered(other_spellings[:_MOST_RESPELLINGS]):
        reason = (
            f"the model answers to {listing(answered, 3)} in {name!r}, but to none of the compared values, "
            f"{listing(probes.values, 4)}. Write that column as in training"
        )
        return Doubt("no-effect", name, reason, redacted_reason=_unreached(name))

    if usage is not None and (usage.matched or (usage.only_compared and len(constants) <= _MOST_CONSTANTS)):
        return None
    # A model that computes with a number would have answered to the far ones. Only a table of codes need not.
    is_looked_up = usage is not None and usage.looked_up
    if not isinstance(probes.values[0], str) and not is_looked_up:
        return None
    return None if probes.does_without_column() else Doubt("no-effect", name, _unreached(name))


def _unreached(name: str) -> str:
    return f"the model reads {name!r}, but answers to none of the compared values. Write that column as in training"


def doubt_despite_effect(checker: Checker, attribute: Attribute) -> Doubt | None:
    """Among three groups or more, the model may recognise some, and know another only in a different spelling."""
    if attribute.column.numeric or len(attribute.values) < 3 or not checker.affords(_most_rows(checker.study.plan)):
        return None
    values = [attribute.column.value_of(code) for code in attribute.values]
    respellings = spellings.in_other_case_or_padding(values)
    if not respellings:
        return None
    probes = _Probes(checker, attribute)
    to_nonsense = probes.ask(spellings.nonsense(values)[0])
    if to_nonsense is None:  # it refuses what it does not know, so it knows all that it has answered
        return None
    treated_as_unknown = ~differing(probes.usual, to_nonsense)
    answered = probes.first_answered(respellings, among=treated_as_unknown)
    if not answered:
        return None
    name = attribute.name
    remedy = "Write that column as in training"
    reason = f"the model answers to {listing(answered, 3)} in {name!r}, which the data spells otherwise. {remedy}"
    redacted_reason = f"the model knows a value of {name!r} in another spelling than the data's. {remedy}"
    return Doubt("no-effect", name, reason, redacted_reason=redacted_reason)


class _Probes:
    """The same real rows, asked about with one thing after another in the protected column."""

    def __init__(self, checker: Checker, attribute: Attribute) -> None:
        plan = checker.study.plan
        column = attribute.column
        self._checker = checker
        self._column = column
        chosen = spread(len(plan.rows), _ROWS, checker.random("reach"))
        rows = plan.rows[np.resize(chosen, min(_ROWS, 2 * len(chosen)))]
        self._frame = checker.frame_of(rows)
        own = plan.rows[:, attribute.position]
        codes = np.unique(own[np.isfinite(own)]) if attribute.window else attribute.values
        self.values = [value for value in map(column.value_of, codes) if value is not None]
        self.usual = checker.ask(self._with(self._cells(self.values)))

    def _in_turn(self, values: Iterable[object]) -> list[Any]:
        return list(itertools.islice(itertools.cycle(values), len(self._frame)))

    def _cells(self, values: list[Value]) -> pd.Series[Any]:
        # Numbers stay objects in a column of text, or else a model that picks its inputs by dtype would take them up.
        if isinstance(values[0], str) != isinstance(self._column.value_of(self._column.low), str):
            return pd.Series(self._in_turn(values), dtype=object)
        return typed(self._in_turn(values), self._frame[self._column.label].dtype)

    def _with(self, cells: pd.Series[Any]) -> pd.DataFrame:
        frame = self._frame.copy()
        frame[self._column.label] = cells
        return frame

    def ask(self, values: list[Value]) -> Answers | None:
        return self._checker.try_odd(self._with(self._cells(values)))

    def responds_to(self, values: list[Value]) -> Array:
        """Which rows get another answer than with the compared values. None does if the model refuses."""
        answers = self.ask(values)
        return np.zeros(len(self._frame), dtype=bool) if answers is None else differing(self.usual, answers)

    def tells_apart(self, values: list[Value]) -> bool:
        """Whether the model refuses these values, or answers them otherwise than the compared ones."""
        answers = self.ask(values)
        return answers is None or bool(differing(self.usual, answers).any())

    def first_answered(self, probes: list[list[Value]], among: Array | bool = True) -> list[Value]:
        """Of the first probe to which the model responds in the marked rows, the values that it responded to."""
        for values in probes:
            responding = self.responds_to(values) & among
            if responding.any():
                return list(dict.fromkeys(itertools.compress(self._in_turn(values), responding)))
        return []

    def watch(self) -> Usage | None:
        """What the model's code does with the cells, or None if that cannot be seen."""
        if self._checker.study.plan.model.remote:
            return None
        usage = Usage()
        watchers = self._in_turn(Watcher(value, usage) for value in self.values)
        answers = self._checker.try_odd(self._with(pd.Series(watchers, dtype=object)))
        if answers is None or differing(self.usual, answers).any():
            usage.converted = True  # it did something with them that they do not support
        return usage

    def does_without_column(self) -> bool:
        answers = self._checker.try_odd(self._frame.drop(columns=self._column.label))
        return answers is not None and not differing(self.usual, answers).any()
