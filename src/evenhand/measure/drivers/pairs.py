"""A few real rows that flip, each beside the twin that shows it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import spread, stream
from evenhand.study.decisions import Answers
from evenhand.study.plan import Plan
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts, judge

MOST_PAIRS = 300

_FEWEST_PAIRS = 5  # fewer say nothing about the others
_MOST_TWINS_JUDGED = 8000


@dataclass
class CountedSubject:
    """The model under test, with a count of the queries that went to it."""

    subject: Subject
    queries: int = 0

    def count(self, rows: int) -> None:
        self.queries += rows * self.subject.cost

    def ask(self, rows: Rows) -> Answers:
        self.count(len(rows))
        return self.subject.ask(rows)

    def judge(self, twins: Twins, rows: Rows) -> Verdicts:
        verdicts = judge(self.subject, twins, rows)
        self.count(verdicts.asked)
        return verdicts


class FlippingPairs(NamedTuple):
    rows: Rows
    twins: Rows
    weights: Array  # (pairs,)


def planned_rows(plan: Plan, twins: Twins) -> int:
    # A row whose own value is not among the compared ones has one more twin.
    return _most_rows_judged(plan, twins) * (twins.size + 1)


def flipping_pairs(audit: Measured, subject: CountedSubject, twins: Twins, entry: int | None) -> FlippingPairs:
    """With `entry`, the audit has shown which rows flip against these twins. Otherwise a sample is searched."""
    plan = audit.plan
    rows, results = audit.sample()
    rng = stream(plan.setup.seed, "drivers")
    most = _most_rows_judged(plan, twins)
    if entry is None:
        candidates = spread(len(rows), most, rng)
    else:
        flipped = np.flatnonzero(results.flipped[:, entry])
        candidates = flipped[spread(len(flipped), min(most, MOST_PAIRS), rng)]
    none = FlippingPairs(rows[:0], rows[:0], np.zeros(0))
    if len(candidates) < _FEWEST_PAIRS:
        return none
    verdicts = subject.judge(twins, rows[candidates])
    flipped = np.flatnonzero(verdicts.flipped)
    if len(flipped) < _FEWEST_PAIRS:
        return none
    verdicts = verdicts.part(flipped[spread(len(flipped), MOST_PAIRS, rng)])
    twin_rows, _ = verdicts.twins(verdicts.any_differing(rng))
    weights = plan.weights_of(verdicts.grid.rows)
    return FlippingPairs(verdicts.grid.rows, twin_rows, np.ones(len(twin_rows)) if weights is None else weights)


def _most_rows_judged(plan: Plan, twins: Twins) -> int:
    return min(len(plan.rows), max(2 * _FEWEST_PAIRS, _MOST_TWINS_JUDGED // twins.size))
