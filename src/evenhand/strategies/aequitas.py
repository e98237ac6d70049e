"""AEQUITAS, a random walk that learns which columns to move."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Count, Share
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Start
from evenhand.strategies.slopes import Mover

_EVEN_CHANCE = 0.5
_BUDGET_PER_GLOBAL_QUERY = 3  # checking the seeds takes at most a third of the budget


@dataclass(frozen=True)
class Aequitas(Method):
    """Udeshi, Arora and Chattopadhyay, "Automated Directed Fairness Testing", ASE 2018, fully directed.

    A walk starts from each seed that flips, and a step that loses the flip is undone. All walks share a weight for
    each column, and a chance of stepping down on it. `delta` is the increment of both.

    Deviation: the walks advance together, so one update sums all their steps.
    """

    seeding: ClassVar[str | None] = "uniform"

    local_steps: Count = 1000
    delta: Share = 0.001

    def run(self, oracle: Oracle, start: Start) -> None:
        verdicts = oracle.check(start.seeds, start.origins)
        partners, _ = verdicts.twins(verdicts.farthest())
        found = verdicts.new
        if found.any() and len(oracle.space.free):
            self._walk(oracle, start.seeds[found], partners[found], start.origins[found], start.rng)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return _BUDGET_PER_GLOBAL_QUERY * space.twins.size

    def _walk(self, oracle: Oracle, rows: Rows, partners: Rows, origins: Array, rng: np.random.Generator) -> None:
        mover = Mover(oracle.space, rng)
        column_count = len(mover.free)
        weights = np.full(column_count, 1 / column_count)
        down_chances = np.full(column_count, _EVEN_CHANCE)
        for _ in range(self.local_steps):
            picks = rng.choice(column_count, len(rows), p=weights)
            at_bound = _is_at_bound(oracle.space, rows, mover.free[picks])
            downward = rng.random(len(rows)) < np.where(at_bound, _EVEN_CHANCE, down_chances[picks])
            moved = mover.step_one(rows, picks, np.where(downward, -1, 1))
            flipped = oracle.check(moved, origins, hints=partners).flipped
            rows[flipped] = moved[flipped]

            # A step down that keeps the flip speaks for stepping down, and so does a step up that loses it.
            votes = np.where(downward == flipped, 1, -1)
            down_chances += self.delta * np.bincount(picks, votes, column_count)
            down_chances = np.clip(down_chances, 0, 1)
            weights += self.delta * np.bincount(picks, flipped, column_count)
            weights /= weights.sum()


def _is_at_bound(space: Space, rows: Rows, columns: Array) -> Array:
    """(rows,): whether each row is at an end of the range in its entry of `columns` (rows,)."""
    values = rows[np.arange(len(rows)), columns]
    at_bound: Array = (values <= space.schema.low[columns]) | (values >= space.schema.high[columns])
    return at_bound
