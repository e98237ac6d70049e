"""The findings of a search, and the recorder that keeps each of them once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows, lengthened
from evenhand.numerics.keys import KeySet
from evenhand.study.decisions import Answers

NO_ORIGIN = -1

# Room for findings takes no memory until it is written, but a system may refuse to promise very much of it.
_MOST_VALUES_RESERVED = 64_000_000
_GROWTH = 2  # a full store is replaced by one this many times its contents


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
    def blank(cls, count: int, width: int, varied: int) -> Findings:
        """Room for `count` findings, whose rows have `width` columns, of which a twin changes `varied`."""
        return cls(
            rows=np.empty((count, width)),
            twin_values=np.empty((count, varied)),
            decisions=np.empty((count, 2), dtype=np.int64),
            scores=np.empty((count, 2)),
            severity=np.empty((count, 2)),
            keys=np.empty(count, dtype=np.uint64),
            origins=np.empty(count, dtype=np.int64),
            spent=np.empty(count, dtype=np.int64),
        )

    @classmethod
    def joined(cls, parts: list[Findings]) -> Findings:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, positions: Array) -> Findings:
        return Findings(*(array.take(positions, axis=0) for array in self))

    def part(self, start: int, stop: int) -> Findings:
        """A view, and not a copy."""
        return Findings(*(array[start:stop] for array in self))


class Claim(NamedTuple):
    """The rows of a batch that are new findings."""

    positions: Array  # (new,): their places in the batch
    keys: Array  # (new,)


class Recorder:
    """Keeps each finding once. First `claim` the flipping rows of a batch, then `record` the ones that were new."""

    def __init__(self, space: Space, expected: int) -> None:
        self._keys = KeySet(expected)
        room = min(expected, _MOST_VALUES_RESERVED // len(space.schema))
        self._store = Findings.blank(room, len(space.schema), len(space.twins.columns))
        self._count = 0  # the findings in the store; the rest of it is unwritten
        self._queries_at_last_record = 0

    def __len__(self) -> int:
        return self._count

    def findings(self) -> Findings:
        return self._store.part(0, self._count)

    def claim(self, flipping: Array, keys: Array) -> Claim:
        """Of the rows at the positions `flipping`, with these keys, those that are no known finding or twin of one."""
        is_new = self._keys.add(keys)
        return Claim(flipping[is_new], keys[is_new])

    def record(
        self,
        claim: Claim,
        rows: Rows,
        origins: Array | None,
        *,
        twin_values: Array,
        own: Answers,
        of_twins: Answers,
        queries: int,
        severity: Array | None = None,
    ) -> None:
        """`rows` and `origins` hold the whole batch. The other arrays hold only the claimed rows."""
        count = len(claim.positions)
        self._make_room(self._count + count)
        new = self._store.part(self._count, self._count + count)
        # With any mode but the default, `take` writes straight to `out`. No position needs clipping.
        rows.take(claim.positions, axis=0, out=new.rows, mode="clip")
        new.twin_values[:] = twin_values
        for side, answers in enumerate((own, of_twins)):
            new.decisions[:, side] = answers.decisions
            new.scores[:, side] = np.nan if answers.scores is None else answers.scores
        new.severity[:] = np.nan if severity is None else severity
        new.keys[:] = claim.keys
        new.origins[:] = NO_ORIGIN if origins is None else origins[claim.positions]
        new.spent[:] = self._spread_evenly(count, queries)
        self._count += count
        self._queries_at_last_record = queries

    def _make_room(self, count: int) -> None:
        if count > len(self._store.keys):
            self._store = Findings(*(lengthened(array, _GROWTH * count) for array in self.findings()))

    def _spread_evenly(self, count: int, queries: int) -> Array:
        """A batch is answered all at once, so its findings are dated evenly over the queries since the last one."""
        since = queries - self._queries_at_last_record
        return self._queries_at_last_record + np.arange(1, count + 1) * since // max(count, 1)


def paired_scores(first: Answers, second: Answers) -> Array | None:
    """(rows, 2): the two sets of scores side by side, or None without scores."""
    if first.scores is None or second.scores is None:
        return None
    return np.column_stack([first.scores, second.scores])
