"""Keeps the books on the two goals. At every moment, the open boxes and the closed ones together are the domain."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.proofs.bounding import Bounder
from evenhand.proofs.boxes import NO_AXIS, Domain
from evenhand.proofs.goals import FlipGoal, GapGoal, Goal
from evenhand.proofs.pile import Pile
from evenhand.proofs.refining import Refined, Task
from evenhand.proofs.witnesses import Witnesses

MOST_BYTES = 200_000_000  # of open boxes, for each goal
_FIRST_SECONDS = 0.5
_BOXES_BOUNDED_FOR_EACH = 4  # of the boxes that a task is given
_EXACT_WITHIN = 1e-4  # of a gap. A real number is bounded only to about five digits.
_SUM_ROUNDING = 1e-10  # of a sum of weights


class Loan(NamedTuple):
    slots: Array
    task: Task


class Tally(ABC):
    """Once the pile is full, a box is no longer replaced by its parts. It only keeps the bounds that they prove, and
    is split anew with twice the effort. So a long run gains less, but needs no more memory.
    """

    def __init__(self, bounder: Bounder, witnesses: Witnesses) -> None:
        self._bounder = bounder
        self._witnesses = witnesses
        self.seconds = 0.0  # that workers have been given
        self.bounded = 0
        self._seconds_a_box = 0.01

    def _start(self, boxes: Array) -> None:
        if not self._bounder.reads_members:  # then twins get the same answer everywhere
            boxes = boxes[:0]
        records = self.goal.records(self._bounder.domain, boxes, self._first_bounds(boxes))
        self._learn(records.take(np.argsort(-records["low"])[:1]))
        is_open = self.goal.is_worth_splitting(records)
        self.pile = Pile(records.compress(is_open))
        self._close(records.compress(~is_open))

    def _first_bounds(self, boxes: Array) -> Array:
        """A window makes many families. Those that take too long here are left for the workers, as if unknown."""
        axis, cut = self._bounder.domain.first_split()
        parts = [self.goal.bounds(self._bounder, boxes[:1])]  # this one may have to wait for the compiler
        self.bounded = len(parts[0])
        began_at = time.monotonic()
        while self.bounded < len(boxes) and (axis == NO_AXIS or time.monotonic() < began_at + _FIRST_SECONDS):
            parts.append(self.goal.bounds(self._bounder, boxes[self.bounded : 2 * self.bounded]))
            self.bounded += len(parts[-1])
        if self.bounded < len(boxes):
            loosest = self.goal.loosest_bounds(self._bounder)
            loosest["axis"] = axis
            loosest["cut"] = cut
            parts.append(loosest.repeat(len(boxes) - self.bounded))
        return np.concatenate(parts)

    @property
    @abstractmethod
    def goal(self) -> Goal: ...

    @abstractmethod
    def _learn(self, examples: Array) -> None: ...

    @abstractmethod
    def _close(self, records: Array) -> None: ...

    @abstractmethod
    def _tighten(self, roots: Array, parts: Array) -> None:
        """Gives the roots the bounds that their parts prove, in place."""

    def lend(self, seconds: float, shares: int, seed: int) -> Loan:
        """At most one in `shares` of the available boxes, so that other workers find some too."""
        affordable = seconds / self._seconds_a_box / _BOXES_BOUNDED_FOR_EACH
        slots, records = self.pile.lend(max(1, min(int(affordable), self.pile.available // shares)))
        kept = max(1, np.count_nonzero(np.cumsum(records["effort"]) <= affordable))
        self.pile.remove(slots[kept:])
        self.pile.add(records[kept:])
        self.seconds += seconds
        return Loan(slots[:kept], Task(self.goal, records[:kept], seconds, self._seconds_a_box, seed))

    def take_back(self, loan: Loan, refined: Refined) -> None:
        self.seconds += refined.seconds - loan.task.seconds
        self.bounded += refined.bounded
        if refined.bounded:
            self._seconds_a_box = refined.seconds / refined.bounded
        self._learn(refined.examples)
        parts = refined.parts
        is_open = refined.is_open & self.goal.is_worth_splitting(parts)
        if (len(self.pile) + np.count_nonzero(is_open)) * parts.itemsize <= MOST_BYTES:
            still_open = parts.compress(is_open)
            closed = parts.compress(~is_open)
        else:
            roots = loan.task.records.copy()
            self._tighten(roots, parts)
            roots["effort"] = np.maximum(2 * roots["effort"], np.bincount(parts["root"], minlength=len(roots)))
            stays = np.bincount(parts["root"], is_open, len(roots)) > 0
            still_open = roots.compress(stays)
            closed = parts.compress(~stays[parts["root"]])
        self.pile.add(still_open)
        self._close(closed)
        self.pile.remove(loan.slots)


class FlipTally(Tally):
    def __init__(self, bounder: Bounder, witnesses: Witnesses) -> None:
        super().__init__(bounder, witnesses)
        self._closed_low = 0.0
        self._closed_high = 0.0
        self._has_closed_doubt = False
        self._start(bounder.first_boxes())

    @property
    def goal(self) -> Goal:
        return FlipGoal(wants_examples=self._witnesses.flip is None)

    @property
    def rules_out_flips(self) -> bool:
        return not len(self.pile) and not self._has_closed_doubt

    @property
    def rate(self) -> tuple[float, float]:
        weights = self.pile.field("weight")
        low = self._closed_low + float(weights @ self.pile.field("low"))
        high = self._closed_high + float(weights @ self.pile.field("high"))
        return low * (1 - _SUM_ROUNDING), min(high * (1 + _SUM_ROUNDING), 1.0)

    def _learn(self, examples: Array) -> None:
        if self._witnesses.flip is None:
            self._witnesses.flips_in(examples["box"][examples["high"] > 0])

    def _close(self, records: Array) -> None:
        """Where only rounding leaves a box open, and all its rows are answered alike, the model itself is asked."""
        low = records["low"].copy()
        high = records["high"].copy()
        is_close_call = (low < high) & (records["axis"] == NO_AXIS)
        close_calls = np.flatnonzero(is_close_call)[: self._witnesses.allowance]
        flips = self._witnesses.flips_in(records["box"][close_calls])
        if self._bounder.settles_close_calls:
            low[close_calls] = high[close_calls] = flips
        if self._witnesses.flip is None:
            self._witnesses.flips_in(records["box"][low == 1][:1])
        self._has_closed_doubt |= bool((high > 0).any())
        self._closed_low += float(records["weight"] @ low)
        self._closed_high += float(records["weight"] @ high)

    def _tighten(self, roots: Array, parts: Array) -> None:
        old_width = roots["high"] - roots["low"]
        weighted = np.flatnonzero(roots["weight"] > 0)
        for end, better in (("low", np.maximum), ("high", np.minimum)):
            weights = np.bincount(parts["root"], parts["weight"] * parts[end], len(roots))
            roots[end][weighted] = better(roots[end][weighted], weights[weighted] / roots["weight"][weighted])
        roots["doubt"] *= np.maximum((roots["high"] - roots["low"]) / np.maximum(old_width, 1e-300), 1e-6)


class GapTally(Tally):
    def __init__(self, bounder: Bounder, witnesses: Witnesses) -> None:
        super().__init__(bounder, witnesses)
        self._closed_bound = 0.0
        self._closed_rounding = 0.0
        self._start(self.first_boxes(bounder.domain))

    @staticmethod
    def first_boxes(domain: Domain) -> Array:
        families = domain.families
        members = families.members
        owners = np.column_stack([families.starts[:-1], families.starts[:-1] + families.owner_counts - 1])
        # A gap may point either way. Where all members are owners, one box has both ways.
        is_lopsided = owners[:, 1] < members[:, 1]
        first = np.vstack([owners, members[is_lopsided]])
        second = np.vstack([members, owners[is_lopsided]])
        return domain.whole(first, second)

    @property
    def goal(self) -> GapGoal:
        return GapGoal(self._witnesses.largest_gap)

    @property
    def bound(self) -> float:
        of_open = self.pile.field("high") + self.pile.field("rounding")
        return max(self._closed_bound, float(of_open.max(initial=0)))

    @property
    def is_exact(self) -> bool:
        goal = self.goal
        return bool(self.bound <= goal.found * (1 + _EXACT_WITHIN) + goal.excused(self._closed_rounding))

    def _learn(self, examples: Array) -> None:
        self._witnesses.gaps_in(examples["box"][examples["high"] > self._witnesses.largest_gap])

    def _close(self, records: Array) -> None:
        self._closed_bound = max(self._closed_bound, float((records["high"] + records["rounding"]).max(initial=0)))
        self._closed_rounding = max(self._closed_rounding, float(records["rounding"].max(initial=0)))

    def _tighten(self, roots: Array, parts: Array) -> None:
        highest = np.zeros(len(roots))
        np.maximum.at(highest, parts["root"], parts["high"] + parts["rounding"])
        roots["high"] = roots["doubt"] = np.minimum(roots["high"], highest)
