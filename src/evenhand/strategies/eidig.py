"""EIDIG."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Need, Positive, Share, Start
from evenhand.strategies.phases import Pairs, WalkRule, approach, loss_guide, output_guide, walk
from evenhand.strategies.slopes import Mover
from evenhand.study.features import slope_slots


@dataclass(frozen=True)
class Eidig(Method):
    """Zhang, Zhang and Zhang, "Efficient White-Box Fairness Testing through Gradient Search", ISSTA 2021.

    The paper's max_iter is `global_steps`, l_num `local_steps`, and eta `decay`. `update_interval` is 5 for EIDIG-5
    and inf for EIDIG-inf. As in the authors' code, a walk starts from the far partner, and a reset restores the
    seed and its distribution. Unlike that code, every recorded row is checked and within bounds. `guide = "loss"`
    with `decay = 0` and `update_interval = 1` is the paper's ADF baseline.
    """

    needs: ClassVar[Need] = "gradients"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Positive = 10
    local_steps: Count = 1000
    decay: Share = 0.5
    update_interval: Annotated[float, Field(ge=1)] = 5
    walk: WalkRule = "reset"
    guide: Literal["output", "loss"] = "output"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        guide = (output_guide if self.guide == "output" else loss_guide)(oracle.gradients.of_decision)
        momentum = np.zeros((2, len(start.seeds), slope_slots(oracle.space.schema)[-1]))

        def move(pairs: Pairs, at: Array) -> Rows:
            momentum[:, at] = self.decay * momentum[:, at] + guide(pairs)
            return mover.uphill(pairs.rows, momentum[0, at], momentum[1, at])[0]

        found = approach(oracle, start.seeds, start.origins, self.global_steps, move, until_new=False)
        walk(
            oracle,
            found,
            guide,
            start.rng,
            steps=self.local_steps,
            rule=self.walk,
            refresh=self.update_interval,
            smoothing=1e-6,
        )

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return 2 * self.global_steps * (space.twins.size + 2 * gradient_cost)
