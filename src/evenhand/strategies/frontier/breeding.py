"""Frontier's breeder: makes new findings from known ones, and learns which changes keep a flip."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import KeyTable, first_of_each
from evenhand.numerics.jit import compiled
from evenhand.oracle import Oracle
from evenhand.strategies.frontier.scouting import Founders
from evenhand.strategies.method import Start
from evenhand.strategies.slopes import Mover
from evenhand.study.verdicts import differs

_STEP, _REDRAW, _BORROW = _KINDS = range(3)
_MAX_FAMILIES = 512
_PRIOR_TRIALS = 3.0
_PARENT_PRIOR = 2.0
_INHERITED = 0.7
_REPEATS = 0.1
_NURSERY = 50
_PLAUSIBILITY, _ORDINARY = 0.6, 0.25  # a row that a quarter of real ones trail is as plausible as any
_SCARCITY = 4  # new cells are far rarer among plausible rows, so they are worth this much more there
_MEMORY = 0.9  # per round: a family drifts, and old lessons fade


class Breeder:
    """A move is a free column and a kind of change: a step, a uniform redraw, or a value borrowed from another row.

    A finding's `excess` is how many more of its children flipped than their moves promised. It is high for one that
    lies deep between the two boundaries.
    """

    def __init__(self, oracle: Oracle, start: Start, novelty: float) -> None:
        self._oracle = oracle
        self._space = oracle.space
        self._rng = start.rng
        self._novelty = novelty
        self._real = start.data if oracle.space.plausible is not None else None
        self._repeats = _REPEATS
        if self._real is not None:
            self._novelty = novelty * _SCARCITY
            self._repeats = _REPEATS / _SCARCITY**2
        self._count = 0
        self._families = 0
        room = 1024 + min(oracle.meter.remaining // 4, 125_000)
        self._rows = np.empty((room, len(oracle.space.schema)))
        self._values = np.empty((room, len(oracle.space.twins.names)))
        self._facts = np.empty((room, 3), dtype=np.int64)  # family, decision, origin
        self._merit = np.empty((room, 3))  # excess, children, appeal for being plausible
        self._wins, self._trials = np.zeros((2, _MAX_FAMILIES, len(oracle.space.free) * len(_KINDS)))
        self._opened, self._offered = np.zeros((2, self._wins.shape[1]))  # how often a move reaches a new cell
        self._newest = np.zeros(_MAX_FAMILIES, dtype=np.int64)
        expected = min(oracle.meter.remaining // 2, 250_000)
        self._tried = KeyTable(expected)
        self._cells = KeyTable(expected // 2)

    def adopt(self, founders: Founders) -> None:
        families = (self._families + np.arange(len(founders.rows))) % _MAX_FAMILIES
        self._families += len(families)
        self._wins[families] = self._trials[families] = 0
        if founders.scores is not None and self._oracle.gradients.exact and len(families):
            # A step is likely to keep the flip if it moves the score by less than the gap between the twins.
            _, gradient = self._oracle.gradients.of_decision(founders.rows, founders.decisions)
            gap = np.abs(np.diff(founders.scores)) + 1e-9
            self._wins[families, _STEP :: len(_KINDS)] = (
                2 * gap / (gap + Mover(self._space, self._rng).sizes(gradient, founders.rows))
            )
            self._trials[families, _STEP :: len(_KINDS)] = 2
        self._tried.add(self._space.keys(founders.rows))
        facts = np.column_stack([families, founders.decisions, founders.origins])
        self._append(founders.rows, founders.values, facts, np.zeros(len(facts)), 0)
        self._cells.add(self._space.cells(founders.rows))

    def breed(self, count: int) -> None:
        """Tries up to `count` children."""
        if not self._count or not len(self._space.free):
            return
        rng = self._rng
        living = min(self._families, _MAX_FAMILIES)
        overall = (self._wins[:living].sum(axis=0) + 1.5) / (self._trials[:living].sum(axis=0) + 2)
        chances = (self._wins[:living] + _PRIOR_TRIALS * overall) / (self._trials[:living] + _PRIOR_TRIALS)
        parents = self._parents(int(count * (10 if self._space.restricted else 4 if count < 2000 else 1.5)), living)
        families = self._facts[parents, 0]
        reach = (self._opened + 0.5) / (self._offered + 1)
        moves = _pick((chances**4 + 0.002) * (1 + 10 * self._novelty * reach), families, rng)
        rows = self._changed(self._rows.take(parents, axis=0), moves)
        keys = self._space.keys(rows)
        at = np.flatnonzero((self._tried.find(keys) < 0) & first_of_each(keys))
        cells = self._space.cells(rows)[at]
        unseen = self._cells.find(cells) < 0
        self._opened = _MEMORY * self._opened + np.bincount(moves[at], unseen, len(reach))
        self._offered = _MEMORY * self._offered + np.bincount(moves, minlength=len(reach))
        promise = chances.take(families[at] * chances.shape[1] + moves[at])
        worth = (promise + self._quality(parents[at])) * (1 + self._novelty * unseen)
        appeal = np.zeros(len(rows))
        if self._space.restricted:
            worth[~self._space.allows(rows[at])] = -np.inf
        if self._space.plausible is not None:
            # Most rows that pass the filter only just do, so without this pull the findings would drift to its edge.
            appeal[at] = _PLAUSIBILITY * np.log(np.clip(self._space.plausible.score(rows[at]) / _ORDINARY, 1e-3, 1))
            worth += appeal[at]
        best = np.argsort(-worth - 0.1 * rng.random(len(at)))[:count]
        best = best[np.isfinite(worth[best])]
        at = at[best]
        cells = cells[best]
        promise = promise[best]
        rows = rows.take(at, axis=0)
        parents = parents[at]
        moves = moves[at]
        families = families[at]
        self._tried.add(keys[at])

        facts = self._facts.take(parents, axis=0)
        values = self._values.take(parents, axis=0)
        own, twin = self._oracle.compare(rows, values, facts[:, 2], expected=facts[:, 1])
        flipped = differs(own.decisions, twin.decisions)
        self._wins *= _MEMORY
        self._trials *= _MEMORY
        np.add.at(self._wins.ravel(), families * chances.shape[1] + moves, flipped.astype(float))
        np.add.at(self._trials.ravel(), families * chances.shape[1] + moves, 1.0)
        np.add.at(self._merit.ravel(), 3 * parents, flipped - promise)
        np.add.at(self._merit.ravel(), 3 * parents + 1, 1.0)
        kept = np.flatnonzero(flipped)
        # Few findings in a known cell become parents, or one roomy cell would soon hold them all.
        kept = kept[
            self._cells.add(cells[kept])[1] | (rng.random(len(kept)) < max(self._repeats, _NURSERY / self._count))
        ]
        quality = _INHERITED * self._quality(parents[kept])
        if own.scores is not None and twin.scores is not None and len(kept):
            depth = np.minimum(
                np.abs(own.scores[kept] - self._oracle.cut), np.abs(twin.scores[kept] - self._oracle.cut)
            )
            quality = 0.4 * (depth / (depth + np.median(depth) + 1e-12) - 0.5)
        self._append(
            rows.take(kept, axis=0), values.take(kept, axis=0), facts.take(kept, axis=0), quality, appeal[at[kept]]
        )

    def _quality(self, members: Array) -> Array:
        merit = self._merit.take(members, axis=0)
        return np.asarray(merit[..., 0] / (merit[..., 1] + _PARENT_PRIOR))

    def _parents(self, count: int, living: int) -> Array:
        """The better of two random findings; and for some, a family's newest, so that a small family can grow."""
        rivals = (self._count * np.sqrt(self._rng.random((2, count)))).astype(np.int64)
        merits = self._quality(rivals) + self._merit[rivals, 2]
        parents = np.where(merits[0] > merits[1], rivals[0], rivals[1])
        parents[: count // 8] = self._newest[self._rng.integers(living, size=count // 8)]
        return np.asarray(parents)

    def _changed(self, rows: Rows, moves: Array) -> Rows:
        schema = self._space.schema
        rng = self._rng
        columns = self._space.free[moves // len(_KINDS)]
        kinds = moves % len(_KINDS)
        lenders = self._rows[: self._count] if self._real is None else self._real
        places = np.arange(len(rows)) * rows.shape[1] + columns
        values = rows.take(places)
        step, redraw, borrow = (np.flatnonzero(kinds == kind) for kind in _KINDS)
        values[step] = schema.moved(values[step], columns[step], rng.integers(2, size=len(step)) * 2 - 1, rng)
        values[redraw] = schema.draw(columns[redraw], rng)
        if self._real is not None:  # a category drawn evenly is mostly a rare one
            borrow = np.flatnonzero((kinds == _BORROW) | schema.is_category[columns])
        values[borrow] = lenders.take(rng.integers(len(lenders), size=len(borrow)) * rows.shape[1] + columns[borrow])
        rows.put(places, values)
        return self._space.relink(rows)

    def _append(self, rows: Rows, values: Array, facts: Array, quality: Array, appeal: Array | float) -> None:
        at = slice(self._count, self._count + len(rows))
        if at.stop > len(self._rows):
            self._rows, self._values, self._facts, self._merit = (
                _grown(array, 3 * at.stop) for array in (self._rows, self._values, self._facts, self._merit)
            )
        self._rows[at] = rows
        self._values[at] = values
        self._facts[at] = facts
        self._merit[at, 0] = quality * _PARENT_PRIOR
        self._merit[at, 1] = 0
        self._merit[at, 2] = appeal
        self._newest[facts[:, 0]] = np.arange(at.start, at.stop)
        self._count = at.stop


def _grown(array: Array, length: int) -> Array:
    grown = np.empty((length, array.shape[1]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown


def _pick(weights: Array, families: Array, rng: np.random.Generator) -> Array:
    """For each of the given families, a column of `weights` drawn by that family's row."""
    totals = np.cumsum(weights, axis=1)
    return _search(totals, families, rng.random(len(families)) * totals[families, -1])


@compiled
def _search(totals: Array, families: Array, lots: Array) -> Array:
    picks = np.zeros(len(families), dtype=np.int64)
    for at in range(len(families)):
        row = totals[families[at]]
        lot = lots[at]
        passed = 0
        for column in range(len(row) - 1):
            passed += row[column] <= lot
        picks[at] = passed
    return picks
