"""ADF, the adversarial discrimination finder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from evenhand.config.fields import Count
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Need, Start
from evenhand.strategies.pairs import Pairs, loss_guide
from evenhand.strategies.phases import WalkKind, agreed_move, approach, global_step_cost, walk
from evenhand.strategies.slopes import Mover


@dataclass(frozen=True)
class Adf(Method):
    """Zhang et al., "White-box Fairness Testing through Adversarial Sampling", ICSE 2020.

    Both phases follow the gradient of the loss, which is computed again at every step. The default walk is
    Metropolis's, because that is what the authors' basin-hopping call amounts to.

    Deviations from their code: twins take the column's own range, and no move touches a protected column.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Count = 10
    local_steps: Count = 1000
    walk: WalkKind = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        guide = loss_guide(oracle.gradients.of_decision)

        def move(pairs: Pairs, _seeds: Array) -> Rows:
            return agreed_move(mover, guide, pairs, start.rng)

        found = approach(oracle, start.seeds, start.origins, self.global_steps + 1, move, until_new=True)
        walk(oracle, found, guide, start.rng, steps=self.local_steps, kind=self.walk)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        """Twice the most that the global phase can take, which leaves half of the budget for the walks."""
        return 2 * (self.global_steps + 1) * global_step_cost(space, gradient_cost)
