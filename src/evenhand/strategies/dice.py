"""DICE, which looks for rows whose twins get widely different scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Count
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array
from evenhand.numerics.keys import KeySet
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Need, Start
from evenhand.strategies.pairs import Guide, Pairs, loss_guide
from evenhand.strategies.phases import EIDIG_SMOOTHING, WalkKind, agreed_move, global_step_cost, walk
from evenhand.strategies.slopes import Mover
from evenhand.study.verdicts import Verdicts, score_bins

# A seed can start a walk at every global step, so the global phase is given only a tenth of the budget.
_BUDGET_PER_GLOBAL_QUERY = 10


@dataclass(frozen=True)
class Dice(Method):
    """Monjezi et al., "Information-Theoretic Testing and Debugging of Fairness Defects in Deep Neural Networks",
    ICSE 2023.

    It looks for rows whose twins fall in score bins far apart, whether or not they flip, and starts a walk from
    each such row that a seed visits. The oracle keeps those that flip.

    Deviations: all walks run together after the global phase, so a row counts as new if the global phase has not
    met it; and the walk has EIDIG's smoothing, which the authors' code lacks.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 125

    global_steps: Count = 10
    local_steps: Count = 1000
    walk: WalkKind = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        guide = loss_guide(oracle.gradients.of_decision)
        starts = self._global_phase(oracle, start, guide)
        walk(
            oracle,
            starts,
            guide,
            start.rng,
            steps=self.local_steps,
            kind=self.walk,
            smoothing=EIDIG_SMOOTHING,
            energy=lambda verdicts: -_bin_range(verdicts),
        )

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return _BUDGET_PER_GLOBAL_QUERY * (self.global_steps + 1) * global_step_cost(space, gradient_cost)

    def _global_phase(self, oracle: Oracle, start: Start, guide: Guide) -> Pairs:
        """Moves every seed `global_steps` times. Returns the lowest and highest twin of each promising row visited."""
        rng = start.rng
        mover = Mover(oracle.space, rng)
        visited = KeySet()
        starts = []
        rows = start.seeds
        for steps_left in reversed(range(self.global_steps + 1)):
            verdicts = oracle.survey(rows, start.origins)
            bins = _bins(verdicts)
            lowest = np.nan_to_num(bins, nan=np.inf).argmin(axis=1)
            highest = np.nan_to_num(bins, nan=-1).argmax(axis=1)
            is_new = visited.add(oracle.space.keys(rows))
            promising = is_new & (_bin_range(verdicts) > 0)
            starts.append(_pair_of_twins(verdicts, lowest, highest, start.origins).take(promising))

            if steps_left and len(mover.free):
                # The next move starts from a twin in the fullest bin, and is guided by it and by one other twin.
                in_fullest_bin = bins == verdicts.bin_counts().argmax(axis=1)[:, None]
                own = _any_marked(in_fullest_bin, rng)
                partner = np.where(promising, highest, _any_marked(in_fullest_bin, rng))
                rows = agreed_move(mover, guide, _pair_of_twins(verdicts, own, partner, start.origins), rng)
        return Pairs.joined(starts)


def _bins(verdicts: Verdicts) -> Array:
    """(rows, slots): each twin's score bin, or NaN where there is no twin."""
    assert verdicts.answers.scores is not None
    return score_bins(verdicts.answers.scores)


def _bin_range(verdicts: Verdicts) -> Array:
    """(rows,): the highest bin among a row's twins, less the lowest."""
    by_slot = np.ascontiguousarray(_bins(verdicts).T)  # NumPy reduces much faster over the first axis
    bin_range: Array = np.fmax(np.fmax.reduce(by_slot) - np.fmin.reduce(by_slot), 0)
    return bin_range


def _any_marked(marks: Array, rng: np.random.Generator) -> Array:
    """(rows,): a random one of each row's slots that are marked in `marks` (rows, slots)."""
    slots: Array = (marks * rng.random(marks.shape)).argmax(axis=1)
    return slots


def _pair_of_twins(verdicts: Verdicts, own_slots: Array, partner_slots: Array, origins: Array) -> Pairs:
    """Like `Pairs.of`, but the row too is replaced by one of its twins."""
    rows, answers = verdicts.twins(own_slots)
    pairs = Pairs.of(verdicts, partner_slots, origins)
    return pairs._replace(rows=rows, decisions=answers.decisions.astype(np.int64))
