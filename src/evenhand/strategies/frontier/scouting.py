"""Frontier's scout: finds flips in new regions, and the pair of protected values that flips most readily there."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import KeyTable
from evenhand.oracle import Oracle
from evenhand.strategies.method import Start
from evenhand.study.verdicts import differs

_BISECTIONS = 7
_KEPT_ROWS = 4096
_TWINS_TRIED = 9
_BUCKETS = 16
_REAL_SHARE = 0.25
_BOUNDARY_SHARE = 0.7
_BOUNDARY_DOUBT = 300


class Founders(NamedTuple):
    rows: Rows
    values: Array  # the protected values of the twin that disagrees
    decisions: Array
    origins: Array
    scores: Array | None  # of the row and of that twin


class Scout:
    def __init__(self, oracle: Oracle, start: Start) -> None:
        self._oracle = oracle
        self._space = oracle.space
        self._start = start
        self._rng = start.rng
        self._seeds_used = 0
        self._boundary_queries = 0
        self._founded = KeyTable()
        self._rows = np.empty((0, len(oracle.space.schema)))
        self._decisions = np.empty(0, dtype=np.int64)
        # How often each two values of an attribute were compared on a flipping row, and disagreed.
        self._contrast = np.zeros((2, len(oracle.space.twins.names), _BUCKETS, _BUCKETS))

    def explore(self, queries: int) -> Founders:
        """Spends about this many queries."""
        # A pocket far from the boundary shows only to random rows, so bisection gives way to them as it goes on.
        share = max(
            _BOUNDARY_SHARE / (1 + self._boundary_queries / _BOUNDARY_DOUBT), 0.25 if self._oracle.found else 0.04
        )
        before = self._oracle.meter.queries
        edges = self._boundary(int(share * queries / (_BISECTIONS + 3) + self._rng.random()))
        self._boundary_queries += self._oracle.meter.queries - before
        fresh, origins = self._fresh_rows(max(1, (queries - self._oracle.meter.queries + before) // 2 - len(edges)))
        rows = np.vstack([edges, fresh])
        origins = np.concatenate([np.full(len(edges), -1), origins])
        allowed = self._space.allows(rows)
        rows = rows[allowed]
        origins = origins[allowed]
        values = self._twin_values(rows, 1)[:, 0]
        numbered = origins < 0
        origins[numbered] = self._oracle.new_origins(numbered.sum())
        own, twin = self._oracle.compare(rows, values, origins)
        flipped = differs(own.decisions, twin.decisions)
        self._remember(rows[~flipped], own.decisions[~flipped])
        hits = np.flatnonzero(flipped)
        hits = hits[self._founded.add(self._space.keys(rows[hits]))[1]]
        scores = None if own.scores is None or twin.scores is None else np.column_stack([own.scores, twin.scores])[hits]
        founders = Founders(rows[hits], values[hits], own.decisions[hits], origins[hits], scores)
        if self._space.twins.size > 2 and len(hits):
            # Widening is dear, so where flips are common only some become founders.
            most = max(4, queries // (4 * _TWINS_TRIED))
            founders = Founders(*(None if part is None else part[:most] for part in founders))  # type: ignore[arg-type]
            founders = self._widened(self._widened(founders))
        return founders

    def _fresh_rows(self, count: int) -> tuple[Rows, Array]:
        """Unused seeds, then uniform rows, with some real ones; real ones only, where rows must be plausible."""
        start = self._start
        at = slice(self._seeds_used, self._seeds_used + count)
        seeds = start.seeds[at]
        self._seeds_used = min(len(start.seeds), at.stop)
        rows = self._space.sample_allowed(count - len(seeds), self._rng, start.data)
        if start.data is not None:
            real = np.flatnonzero(self._rng.random(len(rows)) < _REAL_SHARE)
            rows[real] = start.data[self._rng.integers(len(start.data), size=len(real))]
        return np.vstack([seeds, rows]), np.concatenate([start.origins[at], np.full(len(rows), -1)])

    def _remember(self, rows: Rows, decisions: Array) -> None:
        """Keeps recent rows as ends for bisection, with room for the rare decisions."""
        rows = np.vstack([rows, self._rows])
        decisions = np.concatenate([decisions, self._decisions])
        kept = np.zeros(len(rows), dtype=bool)
        for decision in np.unique(decisions[decisions >= 0]):
            kept[np.flatnonzero(decisions == decision)[: _KEPT_ROWS // 2]] = True
        self._rows = rows[kept]
        self._decisions = decisions[kept]

    def _boundary(self, count: int) -> Rows:
        """Rows just either side of the decision boundary, on lines between rows of different decisions."""
        rng = self._rng
        schema = self._space.schema
        free = self._space.free
        if not count or not len(self._rows) or (self._decisions == self._decisions[0]).all():
            return self._rows[:0]
        pivot = self._decisions[rng.integers(len(self._rows))]
        first, second = (
            rng.choice(np.flatnonzero((self._decisions == pivot) == side), count) for side in (True, False)
        )
        origin = self._rows[first]
        here = self._rows[first][:, free]
        there = self._rows[second][:, free]
        # Each column changes at its own point of the line, so that the two ends come to differ in one step.
        offsets = rng.random(here.shape)
        jumps = schema.is_category[free] | np.isnan(here - there)

        def along(position: Array) -> Rows:
            blended = schema.snap(
                here + position[:, None] * (there - here) + (offsets - 0.5) * ~schema.is_real[free], free
            )
            rows = origin.copy()
            rows[:, free] = np.where(jumps, np.where(position[:, None] > offsets, there, here), blended)
            return self._space.relink(rows)

        near = np.zeros(count)
        far = np.ones(count)
        for _ in range(_BISECTIONS):
            middle = (near + far) / 2
            same = self._oracle.ask(along(middle)).decisions == pivot
            near = np.where(same, middle, near)
            far = np.where(same, far, middle)
        return np.vstack([along(near), along(far)])

    def _twin_values(self, rows: Rows, count: int) -> Array:
        """The protected values of `count` twins of each row: all of them if there are no more, else a random few."""
        twins = self._space.twins
        rng = self._rng
        if twins.size - 1 <= count and len(rows):
            grid, _ = twins.grid(rows)
            protected = [list(grid.columns).index(position) for position in twins.protected]
            values: Array = grid.table[:, protected][np.where(grid.index >= 0, grid.index, grid.index[:, :1])[:, 1:]]
            return values
        own = np.repeat(rows[:, twins.protected], count, axis=0)
        values = own.copy()
        must_change = rng.integers(len(twins.names), size=len(own))
        for at, attribute in enumerate(twins.attributes):
            options = attribute.options(own[:, at])
            lots = rng.random(options.shape, dtype=np.float32)
            if attribute.column.numeric:  # the ends of a range are the likeliest to disagree
                lots[:, [0, -1]] += rng.random((len(own), 2)) < 0.25
            lots[np.isnan(options) | ((options == own[:, at, None]) & (must_change == at)[:, None])] = -1
            values[:, at] = np.where(
                lots.max(axis=1) < 0, own[:, at], options[np.arange(len(own)), lots.argmax(axis=1)]
            )
        return values.reshape(len(rows), count, len(twins.names))

    def _widened(self, founders: Founders) -> Founders:
        """Moves each founder to the disagreeing twin that is likeliest to disagree elsewhere too."""
        twins = self._space.twins
        each = np.arange(len(founders.rows))
        values = np.hstack([founders.values[:, None], self._twin_values(founders.rows, _TWINS_TRIED)])
        rows = np.repeat(founders.rows, values.shape[1], axis=0)
        flat = values.reshape(-1, values.shape[2])
        own, twin = self._oracle.compare(rows, flat)
        flipped = differs(own.decisions, twin.decisions)
        merit = self._likelihood(rows[:, twins.protected], flat, flipped)
        if own.scores is not None and twin.scores is not None:
            merit = np.abs(own.scores - twin.scores)
        best = each * values.shape[1] + np.where(flipped, merit, -1).reshape(values.shape[:2]).argmax(axis=1)
        scores = None if own.scores is None or twin.scores is None else np.column_stack([twin.scores, own.scores])[best]
        moved = twins.assign(founders.rows, flat[best])
        return Founders(moved, founders.rows[:, twins.protected], twin.decisions[best], founders.origins, scores)

    def _likelihood(self, own: Array, other: Array, flipped: Array) -> Array:
        """Learns from these comparisons, and rates each. Before any, numbers far apart are thought likelier."""
        total = np.zeros(len(own))
        for at, attribute in enumerate(self._space.twins.attributes):
            column = attribute.column
            shares = [
                np.clip((side[:, at] - column.low) / (column.high - column.low or 1), 0, 1) for side in (own, other)
            ]
            pair = tuple(np.sort([np.rint(share * (_BUCKETS - 1)).astype(int) for share in shares], axis=0))
            asked, disagreed = self._contrast[:, at]
            np.add.at(asked, pair, 1)
            np.add.at(disagreed, pair, flipped)
            prior = np.abs(shares[0] - shares[1]) if column.numeric else 0.5 * (own[:, at] != other[:, at])
            total += (disagreed[pair] + 10 * prior) / (asked[pair] + 10)
        return total
