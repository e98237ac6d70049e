"""ADF, the adversarial discrimination finder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from evenhand.domain.space import Space
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Need, Start
from evenhand.strategies.phases import WalkRule, agreed_move, approach, loss_guide, walk
from evenhand.strategies.slopes import Mover


@dataclass(frozen=True)
class Adf(Method):
    """Zhang et al., "White-box Fairness Testing through Adversarial Sampling", ICSE 2020.

    Both phases follow the gradient of the loss, refreshed at every step. The default walk is the Metropolis rule
    that the authors' basin-hopping call amounts to. Unlike their code, twins take the column's own range, and no
    move touches a protected column.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Count = 10
    local_steps: Count = 1000
    walk: WalkRule = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        guide = loss_guide(oracle.gradients.of_decision)
        found = approach(
            oracle,
            start.seeds,
            start.origins,
            self.global_steps + 1,
            lambda pairs, at: agreed_move(mover, guide, pairs, start.rng),
            until_new=True,
        )
        walk(oracle, found, guide, start.rng, steps=self.local_steps, rule=self.walk)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return 2 * (self.global_steps + 1) * (space.twins.size + 2 * gradient_cost)
