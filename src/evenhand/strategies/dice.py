"""DICE."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array
from evenhand.numerics.hashing import KeyTable
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Need, Start
from evenhand.strategies.phases import Pairs, WalkRule, agreed_move, loss_guide, walk
from evenhand.strategies.slopes import Mover
from evenhand.study.verdicts import Verdicts, score_bins


@dataclass(frozen=True)
class Dice(Method):
    """Monjezi et al., "Information-Theoretic Testing and Debugging of Fairness Defects in Deep Neural Networks",
    ICSE 2023.

    It looks for rows whose twins spread over many score bins, whether or not they flip, and starts a walk from each
    such row that a seed visits. The oracle keeps those that flip. All walks run together after the global phase,
    so a row counts as new if the global phase has not met it. The walk has EIDIG's smoothing, which the authors' code
    lacks.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 125

    global_steps: Count = 10
    local_steps: Count = 1000
    walk: WalkRule = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        guide = loss_guide(oracle.gradients.of_decision)
        rng = start.rng
        visited = KeyTable()
        starts = []
        rows = start.seeds
        for remaining in reversed(range(self.global_steps + 1)):
            verdicts = oracle.survey(rows, start.origins)
            bins = _bins(verdicts)
            lowest = np.nan_to_num(bins, nan=np.inf).argmin(axis=1)
            highest = np.nan_to_num(bins, nan=-1).argmax(axis=1)
            promising = visited.add(oracle.space.keys(rows))[1] & (_spread(verdicts) > 0)
            starts.append(_pair(verdicts, lowest, highest, start.origins).take(promising))
            if remaining and len(mover.free):
                fullest = bins == verdicts.bin_counts().argmax(axis=1)[:, None]
                one, other = ((fullest * rng.random(bins.shape)).argmax(axis=1) for _ in range(2))
                pairs = _pair(verdicts, one, np.where(promising, highest, other), start.origins)
                rows = agreed_move(mover, guide, pairs, rng)
        found = Pairs.joined(starts)
        walk(
            oracle,
            found,
            guide,
            rng,
            steps=self.local_steps,
            rule=self.walk,
            smoothing=1e-6,
            energy=lambda seen: -_spread(seen),
        )

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return 10 * (self.global_steps + 1) * (space.twins.size + 2 * gradient_cost)


def _bins(verdicts: Verdicts) -> Array:
    assert verdicts.answers.scores is not None
    return score_bins(verdicts.answers.scores)


def _spread(verdicts: Verdicts) -> Array:
    by_slot = np.ascontiguousarray(_bins(verdicts).T)
    spread: Array = np.fmax(np.fmax.reduce(by_slot) - np.fmin.reduce(by_slot), 0)
    return spread


def _pair(verdicts: Verdicts, own: Array, partner: Array, origins: Array) -> Pairs:
    rows, answers = verdicts.twins(own)
    return Pairs.of(verdicts, partner, origins)._replace(rows=rows, decisions=answers.decisions.astype(np.int64))
