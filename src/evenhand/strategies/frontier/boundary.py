"""Finds the decision boundary from labels alone. Flips gather there, since a small push changes the decision."""

from __future__ import annotations

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.frontier.sizes import most_rows

BISECTIONS = 7
_ROWS_KEPT_PER_DECISION = 2048
_LINES_PER_DECISION = 16  # so many lines start from one decision, so that a large batch reaches every boundary


class Bisector:
    """Remembers answered rows, and bisects between those of different decisions."""

    def __init__(self, oracle: Oracle, rng: np.random.Generator) -> None:
        self._oracle = oracle
        self._rng = rng
        self._rows_per_decision = min(_ROWS_KEPT_PER_DECISION, most_rows(oracle.space) // 2)
        self._rows = np.empty((0, len(oracle.space.schema)))
        self._decisions = np.empty(0, dtype=np.int64)

    def remember(self, rows: Rows, decisions: Array) -> None:
        """Keeps the newest rows of each decision, so that a common decision cannot crowd out a rare one."""
        rows = np.vstack([rows, self._rows])
        decisions = np.concatenate([decisions, self._decisions])
        kept = np.zeros(len(rows), dtype=bool)
        for decision in np.unique(decisions[decisions >= 0]):
            newest_first = np.flatnonzero(decisions == decision)
            kept[newest_first[: self._rows_per_decision]] = True
        self._rows = rows[kept]
        self._decisions = decisions[kept]

    def has_lines(self) -> bool:
        """There are none until two different decisions have been seen."""
        return bool((self._decisions != self._decisions[:1]).any())

    def boundary_rows(self, count: int) -> Rows:
        """(2 * count, columns): a row just on each side of the boundary, for `count` lines that cross it, if any do."""
        if not count or not self.has_lines():
            return self._rows[:0]
        sizes = [min(_LINES_PER_DECISION, count - done) for done in range(0, count, _LINES_PER_DECISION)]
        starts, ends = np.hstack([self._draw_ends(size) for size in sizes])
        decisions = self._decisions[starts]
        lines = _Lines(self._oracle.space, self._rows[starts], self._rows[ends], self._rng)

        inside = np.zeros(count)  # the farthest point of each line that is known to get the decision of its start
        outside = np.ones(count)
        for _ in range(BISECTIONS):
            middle = (inside + outside) / 2
            is_inside = self._oracle.ask(lines.rows_at(middle)).decisions == decisions
            inside = np.where(is_inside, middle, inside)
            outside = np.where(is_inside, outside, middle)
        return np.vstack([lines.rows_at(inside), lines.rows_at(outside)])

    def _draw_ends(self, count: int) -> Array:
        """(2, count): the places of remembered rows with one random decision, and of rows with any other."""
        decision = self._decisions[self._rng.integers(len(self._rows))]
        starts = self._rng.choice(np.flatnonzero(self._decisions == decision), count)
        ends = self._rng.choice(np.flatnonzero(self._decisions != decision), count)
        return np.array([starts, ends])


class _Lines:
    """Paths from some rows to others, along which only the free columns change."""

    def __init__(self, space: Space, starts: Rows, ends: Rows, rng: np.random.Generator) -> None:
        self._space = space
        self._starts = starts
        self._from = starts[:, space.free]
        self._to = ends[:, space.free]
        # Each column changes at its own point of the line, so that close points differ in only one column.
        self._offsets = rng.random(self._from.shape)
        # A category or a missing number has no values in between, so it jumps from one end's to the other's.
        self._jumps = space.schema.is_category[space.free] | np.isnan(self._from - self._to)

    def rows_at(self, fractions: Array) -> Rows:
        """The row that lies this far along each line. `fractions` is (lines,), from 0 to 1."""
        schema = self._space.schema
        free = self._space.free
        fractions = fractions[:, None]
        rounding_shifts = (self._offsets - 0.5) * ~schema.is_real[free]
        blended = schema.snap(self._from + fractions * (self._to - self._from) + rounding_shifts, free)
        jumped = np.where(fractions > self._offsets, self._to, self._from)
        rows = self._starts.copy()
        rows[:, free] = np.where(self._jumps, jumped, blended)
        return self._space.relink(rows)
