"""The findings of a search, and the recorder that keeps each of them once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import KeyTable
from evenhand.study.decisions import Answers

NO_ORIGIN = -1


class Findings(NamedTuple):
    """Findings as plain arrays, which can be merged, saved and sent between workers.

    Checkpoints store the fields by position, so their order is fixed.
    """

    rows: Rows  # (findings, columns)
    twin_values: Array  # (findings, protected and linked columns): what the disagreeing twin holds there
    decisions: Array  # (findings, 2): the row's and the twin's
    scores: Array  # (findings, 2): the row's and the twin's, or NaN where the model gives none
    severity: Array  # (findings, 2): see `Verdicts.severity`
    keys: Array  # (findings,): see `Space.keys`
    origins: Array  # (findings,): the number of the seed that led here, or NO_ORIGIN
    spent: Array  # (findings,): the queries used by then

    @classmethod
    def none(cls, width: int, varied: int) -> Findings:
        """No findings, for rows of `width` columns, of which a twin changes `varied`."""
        return cls(
            rows=np.empty((0, width)),
            twin_values=np.empty((0, varied)),
            decisions=np.empty((0, 2), dtype=np.int64),
            scores=np.empty((0, 2)),
            severity=np.empty((0, 2)),
            keys=np.empty(0, dtype=np.uint64),
            origins=np.empty(0, dtype=np.int64),
            spent=np.empty(0, dtype=np.int64),
        )

    @classmethod
    def joined(cls, parts: list[Findings]) -> Findings:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, positions: Array) -> Findings:
        return Findings(*(array.take(positions, axis=0) for array in self))


class Claim(NamedTuple):
    """The rows of a batch that are new findings."""

    positions: Array  # (new,): their places in the batch
    keys: Array  # (new,)


class Recorder:
    """Keeps each finding once. First `claim` the flipping rows of a batch, then `record` the ones that were new."""

    def __init__(self, space: Space, expected: int) -> None:
        self._space = space
        self._keys = KeyTable(expected)
        self._batches = [Findings.none(len(space.schema), len(space.twins.columns))]
        self._queries_at_last_record = 0

    def __len__(self) -> int:
        return len(self._keys)

    def findings(self) -> Findings:
        return Findings.joined(self._batches)

    def numbers_of(self, rows: Rows) -> Array:
        """(rows,): each row's place among the findings, in order of discovery, or -1 if it is not one."""
        return self._keys.find(self._space.keys(rows))

    def claim(self, rows: Rows, flipping: Array) -> Claim:
        """Of the rows at the positions `flipping`, those that are neither a known finding nor a twin of one."""
        if 2 * len(flipping) > len(rows):
            # When most rows flip, hashing all of them is faster than copying those out first.
            keys = self._space.keys(rows)[flipping]
        else:
            keys = self._space.keys(rows.take(flipping, axis=0))
        _, is_new = self._keys.add(keys)
        return Claim(flipping[is_new], keys[is_new])

    def record(
        self,
        claim: Claim,
        rows: Rows,
        origins: Array | None,
        *,
        twins: Rows,
        own: Answers,
        of_twins: Answers,
        queries: int,
        severity: Array | None = None,
    ) -> None:
        """`rows` and `origins` hold the whole batch. The other arrays hold only the claimed rows."""
        count = len(claim.positions)
        unknown = np.full((count, 2), np.nan)
        scores = paired_scores(own, of_twins)
        batch = Findings(
            rows=rows.take(claim.positions, axis=0),
            twin_values=twins[:, self._space.twins.columns],
            decisions=np.column_stack([own.decisions, of_twins.decisions]),
            scores=unknown if scores is None else scores,
            severity=unknown if severity is None else severity,
            keys=claim.keys,
            origins=np.full(count, NO_ORIGIN) if origins is None else origins[claim.positions],
            spent=self._spread_evenly(count, queries),
        )
        self._batches.append(batch)
        self._queries_at_last_record = queries

    def _spread_evenly(self, count: int, queries: int) -> Array:
        """A batch is answered all at once, so its findings are dated evenly over the queries since the last one."""
        since = queries - self._queries_at_last_record
        return self._queries_at_last_record + np.arange(1, count + 1) * since // max(count, 1)


def paired_scores(first: Answers, second: Answers) -> Array | None:
    """(rows, 2): the two sets of scores side by side, or None without scores."""
    if first.scores is None or second.scores is None:
        return None
    return np.column_stack([first.scores, second.scores])
