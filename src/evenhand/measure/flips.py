"""What is kept of each real row's verdict, for each attribute alone and for all together."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array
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

    @classmethod
    def joined(cls, parts: list[RowResults]) -> RowResults:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Array) -> RowResults:
        return RowResults(*(array[rows] for array in self))


def entries(twins: Twins) -> list[list[str]]:
    """What a rate is given for: each attribute alone, and then all together."""
    alone = [[name] for name in twins.names]
    return [*alone, twins.names] if len(alone) > 1 else alone


def row_results(verdicts: Verdicts, twins: Twins, favoured: int | None) -> RowResults:
    decisions, scores = verdicts.answers
    if scores is None:
        scores = np.full(decisions.shape, np.nan, dtype=np.float32)
    entry_slots = _slots_of_entries(verdicts.changes)

    def by_entry(values: Array, combine: np.ufunc, *, twins_only: bool = False) -> Array:
        """Combines rows by slots into rows by entries."""
        first = 1 if twins_only else 0
        columns = []
        for slots in entry_slots:
            has_every_slot = len(slots) == values.shape[1]  # then a slice saves a copy
            part = values[:, first:] if has_every_slot else values[:, slots[first:]]
            columns.append(combine.reduce(part, axis=1))
        return np.column_stack(columns)

    return RowResults(
        decisions=decisions[:, 0].astype(np.int64),
        scores=scores[:, 0].astype(np.float32),
        lowest=by_entry(scores, np.fmin).astype(np.float32),
        highest=by_entry(scores, np.fmax).astype(np.float32),
        tested=by_entry(verdicts.grid.index >= 0, np.logical_or, twins_only=True),
        flipped=by_entry(verdicts.differing, np.logical_or),
        favoured_twin=by_entry(decisions == favoured, np.logical_or, twins_only=True),
        protected=verdicts.grid.rows[:, twins.protected],
    )


def _slots_of_entries(changes: Array) -> list[Array]:
    """For each entry, the slots that change no other attribute. Each list starts with the row itself."""
    changed_count = changes.sum(axis=1)
    alone = [np.flatnonzero(changed_count == changes_this) for changes_this in changes.T]
    return [*alone, np.arange(len(changes))] if len(alone) > 1 else alone


def block_rows(subject: Subject, twins: Twins) -> int:
    """How many rows are judged at a time. It fixes the shards, so another value would spoil stored checkpoints."""
    if subject.model.remote:
        return max(1, _TWINS_PER_REMOTE_BLOCK // twins.size)
    fewest = _FAST_BLOCK_ROWS if subject.fast else 1
    return max(fewest, _TWINS_PER_BLOCK // twins.size)
