"""EIDIG, which adds momentum to ADF and computes far fewer gradients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from evenhand.config.fields import Count, Positive, Share
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Need, Start
from evenhand.strategies.pairs import Pairs, loss_guide, output_guide
from evenhand.strategies.phases import EIDIG_SMOOTHING, WalkKind, approach, global_step_cost, walk
from evenhand.strategies.slopes import Mover
from evenhand.study.features import slope_slots


@dataclass(frozen=True)
class Eidig(Method):
    """Zhang, Zhang and Zhang, "Efficient White-Box Fairness Testing through Gradient Search", ISSTA 2021.

    The paper's max_iter is `global_steps`, l_num `local_steps`, and eta `decay`. `update_interval` is 5 for EIDIG-5
    and inf for EIDIG-inf. `guide = "loss"` with `decay = 0` and `update_interval = 1` is the paper's ADF baseline.
    As in the authors' code, a walk starts with the twin whose output differs most, and a reset restores both the
    starting row and its column weights.

    Deviation from that code: every recorded row is checked, and lies within the bounds.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Positive = 10
    local_steps: Count = 1000
    decay: Share = 0.5
    update_interval: Annotated[float, Field(ge=1)] = 5
    walk: WalkKind = "reset"
    guide: Literal["output", "loss"] = "output"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        slope = oracle.gradients.of_decision
        guide = output_guide(slope) if self.guide == "output" else loss_guide(slope)
        slot_count = slope_slots(oracle.space.schema)[-1]
        own_momentum = np.zeros((len(start.seeds), slot_count))
        partner_momentum = np.zeros((len(start.seeds), slot_count))

        def move(pairs: Pairs, seeds: Array) -> Rows:
            own, partner = guide(pairs)
            own_momentum[seeds] = self.decay * own_momentum[seeds] + own
            partner_momentum[seeds] = self.decay * partner_momentum[seeds] + partner
            moved, _ = mover.uphill(pairs.rows, own_momentum[seeds], partner_momentum[seeds])
            return moved

        found = approach(oracle, start.seeds, start.origins, self.global_steps, move, until_new=False)
        walk(
            oracle,
            found,
            guide,
            start.rng,
            steps=self.local_steps,
            kind=self.walk,
            refresh=self.update_interval,
            smoothing=EIDIG_SMOOTHING,
        )

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        """Twice the most that the global phase can take, which leaves half of the budget for the walks."""
        return 2 * self.global_steps * global_step_cost(space, gradient_cost)
