"""What the model said about some rows and their twins."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand.domain.twins import Grid
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import NO_ANSWER, Answers

SCORE_BINS = 40


def differs(own: Array, twins: Array) -> Array:
    """A flip: both rows were answered, and the decisions are not the same."""
    different: Array = (own != twins) & (twins != NO_ANSWER) & (own != NO_ANSWER)
    return different


def score_bins(scores: Array) -> Array:
    """DICE's bins of width 0.025. A twin without a score is NaN."""
    bins: Array = np.minimum(np.floor(scores * SCORE_BINS), SCORE_BINS - 1)
    return bins


@dataclass
class Verdicts:
    """Answers by row and slot. Slot 0 is the row itself; a twin that was not asked has NO_ANSWER."""

    grid: Grid
    changes: Array  # slots by attributes
    answers: Answers
    new: Array = field(init=False)  # which rows became findings just now

    @cached_property
    def differing(self) -> Array:
        return differs(self.answers.decisions[:, :1], self.answers.decisions)

    @cached_property
    def flipped(self) -> Array:
        return np.asarray(self.differing.any(axis=1))

    @property
    def decisions(self) -> Array:
        return self.answers.decisions[:, 0]

    def part(self, at: Array) -> Verdicts:
        return Verdicts(self.grid.part(at), self.changes, self.answers.take(at))

    def gaps(self) -> Array:
        """How far each twin's score lies from the row's; 0 where that is unknown."""
        scores = self.answers.scores
        if scores is None:
            return np.zeros(self.grid.index.shape)
        gaps: Array = np.fmax(np.abs(scores - scores[:, :1]), 0)
        return gaps

    def farthest(self) -> Array:
        """The slot of each row's far partner: the twin whose output differs most."""
        distance = np.where(self.answers.decisions == NO_ANSWER, -1, self.gaps() + self.differing)
        distance[:, 0] = -0.5
        slots: Array = distance.argmax(axis=1)
        return slots

    def any_differing(self, rng: np.random.Generator) -> Array:
        slots: Array = (self.differing * (1 + rng.random(self.differing.shape, dtype=np.float32))).argmax(axis=1)
        return slots

    def clearest(self) -> Array:
        """The differing twin that changes the fewest attributes and, among those, the score most."""
        gaps = self.gaps()
        merit = gaps / (1 + gaps) - self.changes.sum(axis=1)
        slots: Array = np.where(self.differing, merit, -np.inf).argmax(axis=1)
        return slots

    def twins(self, slots: Array) -> tuple[Rows, Answers]:
        """One twin of each row, with its answer."""
        each = np.arange(len(slots))
        return self.grid.pick(each, slots), self.answers.take((each, slots))

    def severity(self) -> Array:
        """DICE's QID in bits, as (log2 of the occupied bins, their entropy). NaN unless every twin was scored."""
        scores = self.answers.scores
        severity = np.full((len(self.decisions), 2), np.nan)
        if scores is not None:
            scored = ~np.isnan(scores)
            counts = self.bin_counts()
            shares = counts / np.maximum(scored.sum(axis=1, keepdims=True), 1)
            entropy = -(shares * np.log2(shares, where=counts > 0, out=np.zeros(shares.shape))).sum(axis=1)
            whole = (scored == (self.grid.index >= 0)).all(axis=1) & scored[:, 0]
            severity[whole] = np.column_stack([np.log2(np.maximum((counts > 0).sum(axis=1), 1)), entropy + 0.0])[whole]
        return severity

    def bin_counts(self) -> Array:
        """How many of each row's twins, itself included, fall in each score bin."""
        assert self.answers.scores is not None
        at, slots = np.nonzero(~np.isnan(self.answers.scores))
        bins = np.maximum(score_bins(self.answers.scores[at, slots]), 0).astype(np.intp)
        return np.bincount(at * SCORE_BINS + bins, minlength=len(self.decisions) * SCORE_BINS).reshape(-1, SCORE_BINS)
