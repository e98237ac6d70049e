"""Flips on real rows and over the domain, for each attribute alone and for all together."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts, differs


class RowResults(NamedTuple):
    """What is kept of each real row. The two-dimensional arrays have one column per entry."""

    decisions: Array
    scores: Array  # NaN without scores, like the next two
    lowest: Array  # over the row and its twins
    highest: Array
    tested: Array
    flipped: Array
    favoured_twin: Array
    protected: Array  # rows by attributes

    @classmethod
    def joined(cls, parts: list[RowResults]) -> RowResults:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, at: Array) -> RowResults:
        return RowResults(*(array[at] for array in self))


def entries(twins: Twins) -> list[list[str]]:
    """The attributes alone, then all together."""
    return [[name] for name in twins.names] + ([twins.names] if len(twins.names) > 1 else [])


def _entry_slots(changes: Array) -> list[Array]:
    """For each entry, the slots that change nothing else. Each list starts with the row itself."""
    alone = [np.flatnonzero(changes.sum(axis=1) == changes[:, at]) for at in range(changes.shape[1])]
    return alone + ([np.arange(len(changes))] if changes.shape[1] > 1 else [])


def judge(subject: Subject, twins: Twins, rows: Rows) -> Verdicts:
    grid, changes = twins.grid(rows)
    return Verdicts(grid, changes, subject.ask_twins(grid))


def row_results(verdicts: Verdicts, twins: Twins, favoured: int | None) -> RowResults:
    decisions, scores = verdicts.answers
    scores = np.full(decisions.shape, np.nan, dtype=np.float32) if scores is None else scores
    groups = _entry_slots(verdicts.changes)

    def by_entry(values: Array, reduce: np.ufunc, skip: int = 0) -> Array:
        parts = (values[:, skip:] if len(slots) == values.shape[1] else values[:, slots[skip:]] for slots in groups)
        return np.column_stack([reduce.reduce(part, axis=1) for part in parts])

    return RowResults(
        decisions=decisions[:, 0].astype(np.int64),
        scores=scores[:, 0].astype(np.float32),
        lowest=by_entry(scores, np.fmin).astype(np.float32),
        highest=by_entry(scores, np.fmax).astype(np.float32),
        tested=by_entry(verdicts.grid.index >= 0, np.logical_or, 1),
        flipped=by_entry(verdicts.differing, np.logical_or),
        favoured_twin=by_entry(decisions == favoured, np.logical_or, 1),
        protected=verdicts.grid.rows[:, twins.protected],
    )


def count_flips(subject: Subject, twins: Twins, rows: Rows) -> tuple[Array, int]:
    """How many of the rows flip under each entry, and the rows asked.

    Twins that change several attributes are asked only for rows that no single attribute has flipped.
    """
    grid, changes = twins.grid(rows)
    single = changes.sum(axis=1) <= 1
    near = replace(grid, index=grid.index.take(np.flatnonzero(single), axis=1))
    # By slot, since NumPy is slow along a short last axis.
    decisions = np.ascontiguousarray(subject.ask_twins(near).decisions.T)
    differing = differs(decisions[:1], decisions)
    flips = [differing[changed].any(axis=0) for changed in changes[single].T]
    counts = [np.count_nonzero(flipped) for flipped in flips]
    asked = np.count_nonzero(near.index >= 0)
    if len(flips) > 1:
        undecided = np.flatnonzero(~differing.any(axis=0))
        far = replace(
            grid,
            rows=rows.take(undecided, axis=0),
            index=grid.index.take(undecided, axis=0).take(np.flatnonzero(~single), axis=1),
        )
        late = differs(decisions[0, undecided], np.ascontiguousarray(subject.ask_twins(far).decisions.T)).any(axis=0)
        counts.append(len(rows) - len(undecided) + np.count_nonzero(late))
        asked += np.count_nonzero(far.index >= 0)
    return np.array(counts), int(asked)


_TWINS_PER_BLOCK = 200_000
_TWINS_PER_REMOTE_BLOCK = 10_000
_FAST_BLOCK_ROWS = 512  # with many twins, fewer rows would spend the time on the twins' table


def block_rows(subject: Subject, twins: Twins) -> int:
    if subject.model.remote:
        return max(1, _TWINS_PER_REMOTE_BLOCK // twins.size)
    return max(_FAST_BLOCK_ROWS if subject.fast else 1, _TWINS_PER_BLOCK // twins.size)
