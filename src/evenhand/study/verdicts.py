"""What the model said about some rows and their twins, and the one definition of a flip."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evenhand.domain.twins import Grid, Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.close_pairs import settled_grid
from evenhand.study.decisions import NO_ANSWER, Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.subject import Subject

SCORE_BINS = 40


def differs(rule: DecisionRule, own: Answers, twins: Answers) -> Array:
    """A flip: both rows were answered, and the decisions are not the same, or the outputs further apart than tolerated.

    A relative tolerance is a share of the row's `own` output, so a twin may flip where its row does not.
    """
    different: Array
    if isinstance(rule, ToleranceRule):
        assert own.scores is not None
        assert twins.scores is not None
        different = rule.depth(own.scores, twins.scores) > 0
    else:
        different = own.decisions != twins.decisions
    flips: Array = different & (twins.decisions != NO_ANSWER) & (own.decisions != NO_ANSWER)
    return flips


def judge(subject: Subject, twins: Twins, rows: Rows) -> Verdicts:
    """Asks about the rows and every one of their twins."""
    grid, changes = twins.grid(rows)
    return Verdicts(grid, changes, settled_grid(subject, grid, subject.ask_twins(grid)), subject.rule)


def score_bins(scores: Array) -> Array:
    """DICE's bins of width 0.025. A twin without a score is NaN."""
    bins: Array = np.minimum(np.floor(scores * SCORE_BINS), SCORE_BINS - 1)
    return bins


@dataclass
class Verdicts:
    """Answers as rows by slots. Slot 0 is the row itself; a twin that was not asked has NO_ANSWER."""

    grid: Grid
    changes: Array  # slots by attributes: which attributes each slot changes
    answers: Answers
    rule: DecisionRule
    new: Array = field(init=False)  # set by the oracle: which rows became findings just now

    @cached_property
    def differing(self) -> Array:
        """Rows by slots: which twins get another decision than their row."""
        return differs(self.rule, self.answers.take(np.s_[:, :1]), self.answers)

    @cached_property
    def flipped(self) -> Array:
        return np.asarray(np.ascontiguousarray(self.differing.T).any(axis=0))  # NumPy is slow along a short last axis

    @property
    def decisions(self) -> Array:
        """The rows' own."""
        return self.answers.decisions[:, 0]

    @property
    def asked(self) -> int:
        """How many rows and twins the grid holds."""
        return int(np.count_nonzero(self.grid.index >= 0))

    def part(self, positions: Array) -> Verdicts:
        return Verdicts(self.grid.part(positions), self.changes, self.answers.take(positions), self.rule)

    def gaps(self) -> Array:
        """Rows by slots: how far each twin's score lies from its row's, or 0 where that is unknown."""
        scores = self.answers.scores
        if scores is None:
            return np.zeros(self.grid.index.shape)
        gaps: Array = np.fmax(np.abs(scores - scores[:, :1]), 0)
        return gaps

    def farthest(self) -> Array:
        """For each row, the slot of the twin whose output differs most; or 0 if no twin was answered."""
        distance = np.where(self.answers.decisions == NO_ANSWER, -1, self.gaps() + self.differing)
        distance[:, 0] = -0.5  # below every answered twin, and above the unanswered ones
        slots: Array = distance.argmax(axis=1)
        return slots

    def any_differing(self, rng: np.random.Generator) -> Array:
        """For each row, the slot of a random differing twin; or 0 if it has none."""
        priority = 1 + rng.random(self.differing.shape, dtype=np.float32)
        slots: Array = (self.differing * priority).argmax(axis=1)
        return slots

    def clearest(self) -> Array:
        """The slot of the differing twin that changes the fewest attributes and, among those, the score most."""
        gaps = self.gaps()
        tie_break = gaps / (1 + gaps)  # below 1, so it never outweighs one more changed attribute
        merit = tie_break - self.changes.sum(axis=1)
        slots: Array = np.where(self.differing, merit, -np.inf).argmax(axis=1)
        return slots

    def twins(self, slots: Array) -> tuple[Rows, Answers]:
        """One twin of each row, with its answer."""
        rows = np.arange(len(slots))
        return self.grid.pick(rows, slots), self.answers.take((rows, slots))

    def severity(self) -> Array:
        """DICE's two measures of how widely a row's twins are scored, in bits. NaN unless every twin was scored.

        The first column is log2 of the number of occupied score bins, and the second is their entropy.
        """
        severity = np.full((len(self.decisions), 2), np.nan)
        if self.answers.scores is None:
            return severity
        scored = ~np.isnan(self.answers.scores)
        counts = self.bin_counts()
        occupied = counts > 0
        shares = counts / np.maximum(scored.sum(axis=1, keepdims=True), 1)
        log_shares = np.log2(shares, where=occupied, out=np.zeros(shares.shape))
        entropy = 0.0 - (shares * log_shares).sum(axis=1)  # a bare minus would give -0.0
        log_bins = np.log2(np.maximum(occupied.sum(axis=1), 1))
        complete = (scored == (self.grid.index >= 0)).all(axis=1) & scored[:, 0]
        severity[complete] = np.column_stack([log_bins, entropy])[complete]
        return severity

    def bin_counts(self) -> Array:
        """Rows by score bins: how many of each row's twins, itself included, fall in each."""
        assert self.answers.scores is not None
        rows, slots = np.nonzero(~np.isnan(self.answers.scores))
        bins = np.maximum(score_bins(self.answers.scores[rows, slots]), 0).astype(np.intp)
        counts = np.bincount(rows * SCORE_BINS + bins, minlength=len(self.decisions) * SCORE_BINS)
        return counts.reshape(-1, SCORE_BINS)
