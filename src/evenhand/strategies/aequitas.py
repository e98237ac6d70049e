"""AEQUITAS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.domain.space import Space
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Share, Start
from evenhand.strategies.slopes import Mover


@dataclass(frozen=True)
class Aequitas(Method):
    """Udeshi, Arora and Chattopadhyay, "Automated Directed Fairness Testing", ASE 2018, fully directed.

    All walks share a weight per column, and a chance of stepping down on it; `delta` is the increment of both. A
    failed step is undone. The walks advance together, so one update sums all their steps.
    """

    seeding: ClassVar[str | None] = "uniform"

    local_steps: Count = 1000
    delta: Share = 0.001

    def run(self, oracle: Oracle, start: Start) -> None:
        schema = oracle.space.schema
        free = oracle.space.free
        rng = start.rng
        verdicts = oracle.check(start.seeds, start.origins)
        rows = start.seeds[verdicts.new]
        origins = start.origins[verdicts.new]
        partners = verdicts.twins(verdicts.farthest())[0][verdicts.new]
        if not len(rows) or not len(free):
            return
        mover = Mover(oracle.space, rng)
        weights = np.full(len(free), 1 / len(free))
        down = np.full(len(free), 0.5)
        for _ in range(self.local_steps):
            picks = rng.choice(len(free), len(rows), p=weights)
            values = rows[np.arange(len(rows)), free[picks]]
            at_bound = (values <= schema.low[free[picks]]) | (values >= schema.high[free[picks]])
            downward = rng.random(len(rows)) < np.where(at_bound, 0.5, down[picks])
            moved = mover.step_one(rows, picks, np.where(downward, -1, 1))
            flipped = oracle.check(moved, origins, partners).flipped
            rows[flipped] = moved[flipped]
            down = np.clip(
                down + self.delta * np.bincount(picks, np.where(downward == flipped, 1, -1), len(free)), 0, 1
            )
            weights += self.delta * np.bincount(picks, flipped, len(free))
            weights /= weights.sum()

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return 3 * space.twins.size
