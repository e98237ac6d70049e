"""The rows that a proof rests on. The user's own model answers each of them, and must agree with how it was read."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows, counting_within
from evenhand.proofs.bounding import Bounder
from evenhand.proofs.boxes import OWN, TWIN
from evenhand.proofs.reading import Reading
from evenhand.proofs.refusal import contradiction
from evenhand.study.decisions import Answers
from evenhand.study.subject import Subject
from evenhand.study.verdicts import differs

_MOST_CLOSE_CALLS = 2_000_000  # rows that the model is asked about, in all
_MOST_AT_ONCE = 100_000
_CHECKED_POINTS = 500


class Pair(NamedTuple):
    rows: Rows  # the row, and then its twin
    answers: Answers
    position: int | None = None  # in the data, if it is a real row


class Witnesses:
    def __init__(self, subject: Subject, reading: Reading, bounder: Bounder) -> None:
        self._subject = subject
        self._reading = reading
        self._bounder = bounder
        self._domain = bounder.domain
        self.flip: Pair | None = None
        self.gap: Pair | None = None
        self.largest_gap = 0.0
        self._asked = 0

    @property
    def allowance(self) -> int:
        """How many more boxes `flips_in` may be given at once."""
        largest_family = int(np.diff(self._domain.families.starts).max())
        return max(0, min(_MOST_CLOSE_CALLS - self._asked, _MOST_AT_ONCE)) // largest_family

    def flips_in(self, boxes: Array) -> Array:
        """Whether the model flips a row from each box, with its whole family. The first that does is kept."""
        if not len(boxes):
            return np.zeros(0, dtype=bool)
        sizes = boxes[:, TWIN, 1] - boxes[:, TWIN, 0] + 1
        box_of = np.repeat(np.arange(len(boxes)), sizes)
        rows = self._domain.rows_in(boxes[box_of], boxes[box_of, TWIN, 0] + counting_within(sizes))
        answers = self._ask(rows)
        owners = (np.cumsum(sizes) - sizes + boxes[:, OWN, 0] - boxes[:, TWIN, 0])[box_of]
        twins = np.flatnonzero(differs(self._subject.rule, answers.take(owners), answers))
        if len(twins):
            self.try_flip(rows[[owners[twins[0]], twins[0]]])
        return np.isin(np.arange(len(boxes)), box_of[twins])

    def try_flip(self, rows: Rows, position: int | None = None) -> None:
        if self.flip is None:
            answers = self._ask(rows)
            if differs(self._subject.rule, answers.take([0]), answers.take([1])).all():
                self.flip = Pair(rows, answers, position)

    def gaps_in(self, boxes: Array) -> None:
        """Tries a pair from each box."""
        if not len(boxes):
            return
        own = self._domain.rows_in(boxes, boxes[:, OWN, 0])
        twin = self._domain.rows_in(boxes, boxes[:, TWIN, 0])
        own_sums, twin_sums = np.split(self._reading.sums(np.vstack([own, twin])), 2)
        best = int(np.abs(own_sums - twin_sums).argmax())
        is_owner = self._domain.families.is_owner(boxes[best, OWN, 0])
        self.try_gap(np.array([own[best], twin[best]] if is_owner else [twin[best], own[best]]))

    def try_gap(self, rows: Rows, position: int | None = None) -> float:
        gap = float(np.ptp(self._reading.sums(rows)))
        if gap > self.largest_gap:
            self.gap = Pair(rows, self._ask(rows), position)
            self.largest_gap = gap
            self.try_flip(rows, position)
        return gap

    def check_reading(self, boxes: Array, rng: np.random.Generator) -> None:
        """At random points of the gap's first boxes, the bounds must hold the gap that the model itself gives."""
        points = self._domain.random_points(boxes[rng.integers(len(boxes), size=_CHECKED_POINTS)], rng)
        bounds = self._bounder.gaps(points)
        own = self._sums_of_model(self._domain.rows_in(points, points[:, OWN, 0]), bounds["rounding"])
        twin = self._sums_of_model(self._domain.rows_in(points, points[:, TWIN, 0]), bounds["rounding"])
        is_too_high = own[:, 0] - twin[:, 1] > bounds["high"] + bounds["rounding"]
        is_too_low = own[:, 1] - twin[:, 0] < bounds["low"] - bounds["rounding"]
        if (is_too_high | is_too_low).any():
            raise contradiction()

    def _sums_of_model(self, rows: Rows, rounding: Array) -> Array:
        """The least and the greatest sum behind each of the model's scores, shape (rows, 2)."""
        answers = self._ask(rows)
        assert answers.scores is not None
        around = self._reading.scale.sums_around(answers.scores)
        sums = self._reading.sums(rows)
        is_off = (sums + rounding < around[:, 0]) | (sums - rounding > around[:, 1])
        # Rows between the same two cut-offs must get one decision, which no other rows get.
        starts, ends = self._reading.cut_offs.T
        passed = (sums[:, None] - rounding[:, None] > ends).sum(axis=1)
        is_clear = passed == (sums[:, None] + rounding[:, None] >= starts).sum(axis=1)
        pairs = set(zip(passed[is_clear], answers.decisions[is_clear], strict=True))
        if is_off.any() or not len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())):
            raise contradiction()
        return around

    def _ask(self, rows: Rows) -> Answers:
        self._asked += len(rows)
        return self._subject.ask_model(rows)
