"""What is kept of each real row's verdict, for each attribute alone and for all together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import NO_ANSWER
from evenhand.study.score_rules import BandRule, ScoreRule, ToleranceRule
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts

_TWINS_PER_BLOCK = 200_000
_TWINS_PER_REMOTE_BLOCK = 10_000
_FAST_BLOCK_ROWS = 512  # with many twins, fewer rows would spend the time on the twins' table


class RowResults(NamedTuple):
    """Checkpoints hold these fields in this order. Without scores, the three arrays of scores are NaN."""

    decisions: Array  # rows
    scores: Array  # rows
    lowest: Array  # rows by entries: the lowest score among the row and its twins
    highest: Array  # rows by entries
    tested: Array  # rows by entries: whether the row has a twin
    flipped: Array  # rows by entries
    favoured_twin: Array  # rows by entries: whether some twin gets the favourable decision
    protected: Array  # rows by attributes: the row's own values, encoded
    # The rest are rows by entries, and None unless the kind of decision needs them.
    up: Array | None = None  # whether some twin flips upwards: in band, in output, or into the favourable classes
    down: Array | None = None
    twin_bands: Array | None = None  # one bit for each band that holds the row or a twin
    mean_change: Array | None = None  # the twins' mean output, less the row's own
    # These two come from the data, and are None unless the options name their columns.
    weights: Array | None = None  # rows
    chances: Array | None = None  # rows by groups, of each attribute in turn that is known by probabilities

    @classmethod
    def joined(cls, parts: list[RowResults]) -> RowResults:
        return cls._make(None if arrays[0] is None else np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    def take(self, rows: Array) -> RowResults:
        return RowResults._make(None if array is None else array[rows] for array in self)


def entries(twins: Twins) -> list[list[str]]:
    """What a rate is given for: each attribute alone, and then all together."""
    alone = [[name] for name in twins.names]
    return [*alone, twins.names] if len(alone) > 1 else alone


def row_results(verdicts: Verdicts, twins: Twins) -> RowResults:
    rule = verdicts.rule
    decisions, scores = verdicts.answers
    if scores is None:
        scores = np.full(decisions.shape, np.nan, dtype=np.float32)
    entry_slots = slots_of_entries(verdicts.changes)

    def by_entry(values: Array, combine: np.ufunc, *, twins_only: bool = False) -> Array:
        """Combines rows by slots into rows by entries."""
        first = 1 if twins_only else 0
        by_slot = np.ascontiguousarray(values.T)  # NumPy is slow along a short last axis
        columns = []
        for slots in entry_slots:
            has_every_slot = len(slots) == len(by_slot)  # then a slice saves a copy
            columns.append(combine.reduce(by_slot[first:] if has_every_slot else by_slot[slots[first:]]))
        return np.column_stack(columns)

    results = RowResults(
        decisions=decisions[:, 0].astype(np.int64),
        scores=scores[:, 0].astype(np.float32),
        lowest=by_entry(scores, np.fmin).astype(np.float32),
        highest=by_entry(scores, np.fmax).astype(np.float32),
        tested=by_entry(verdicts.grid.index >= 0, np.logical_or, twins_only=True),
        flipped=by_entry(verdicts.differing, np.logical_or),
        favoured_twin=by_entry(rule.approves(decisions), np.logical_or, twins_only=True),
        protected=verdicts.grid.rows[:, twins.protected],
    )
    # With one favourable class, `favoured_twin` says all about a flip's direction.
    if isinstance(rule, ScoreRule) or len(rule.favoured) > 1:
        heights = rule.heights(verdicts.answers)
        results = results._replace(
            up=by_entry(verdicts.differing & (heights > heights[:, :1]), np.logical_or),
            down=by_entry(verdicts.differing & (heights < heights[:, :1]), np.logical_or),
        )
    if isinstance(rule, BandRule):
        bits = np.where(decisions == NO_ANSWER, 0, np.left_shift(1, decisions, dtype=np.int64))
        results = results._replace(twin_bands=by_entry(bits, np.bitwise_or))
    if isinstance(rule, ToleranceRule):
        total = by_entry(np.nan_to_num(scores - scores[:, :1]), np.add)
        count = by_entry(decisions != NO_ANSWER, np.add, twins_only=True)
        results = results._replace(mean_change=(total / np.maximum(count, 1)).astype(np.float32))
    return results


def slots_of_entries(changes: Array) -> list[Array]:
    """For each entry, the slots that change no other attribute. Each list starts with the row itself."""
    changed_count = changes.sum(axis=1)
    alone = [np.flatnonzero(changed_count == changes_this) for changes_this in changes.T]
    return [*alone, np.arange(len(changes))] if len(alone) > 1 else alone


def block_rows(subject: Subject, twins: Twins) -> int:
    """How many rows are judged at a time."""
    if subject.model.remote:
        return max(1, _TWINS_PER_REMOTE_BLOCK // twins.size)
    fewest = _FAST_BLOCK_ROWS if subject.fast else 1
    return max(fewest, _TWINS_PER_BLOCK // twins.size)
