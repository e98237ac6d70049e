"""NeuronFair."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.cores.layers import softmax
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Need, Positive, Share, Start
from evenhand.strategies.phases import Guide, Pairs, WalkRule, approach, walk
from evenhand.strategies.slopes import Mover


@dataclass(frozen=True)
class NeuronFair(Method):
    """Zheng et al., "NeuronFair: Interpretable White-Box Fairness Testing through Biased Neuron Identification",
    ICSE 2022, in the version behind FIPSER's tables.

    It steers by the most active `share` of the neurons in hidden layer `layer` (counted from 1; the last one in a
    shallower network). The vector that it passes back is the one that TensorFlow returns for the authors' loss, not
    that loss's true derivative, which finds far less.
    """

    needs: ClassVar[Need] = "activations"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Count = 40
    local_steps: Count = 1000
    layer: Positive = 3
    share: Share = 0.5
    walk: WalkRule = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        mover = Mover(oracle.space, start.rng)
        rng = start.rng
        guide = self._guide(oracle, start.seeds if start.data is None else start.data)
        history = np.full((3, len(start.seeds), len(mover.free)), np.nan)  # each seed's last three moves

        def move(pairs: Pairs, at: Array) -> Rows:
            own, _ = guide(pairs)
            moved, steps = mover.uphill(pairs.rows, own, own)
            stuck = ~steps.any(axis=1) | (history[0, at] == history[2, at]).all(axis=1)
            steps[stuck] = rng.integers(-1, 2, size=steps[stuck].shape)
            moved[stuck] = mover.step_all(pairs.rows[stuck], steps[stuck])
            history[:, at] = [steps, history[0, at], history[1, at]]
            return moved

        found = approach(oracle, start.seeds, start.origins, self.global_steps + 1, move, until_new=True)
        walk(oracle, found, guide, rng, steps=self.local_steps, rule=self.walk)

    def _guide(self, oracle: Oracle, data: Rows) -> Guide:
        gradients = oracle.gradients
        twins = oracle.space.twins
        assert gradients.network is not None
        depth = min(self.layer, len(gradients.network.layers) - 1)
        lowest, highest = twins.extremes()
        opposite = twins.assign(data, np.where(data[:, twins.protected] == lowest, highest, lowest))
        activity = sum(np.abs(gradients.trace(rows, depth).activated[-1]).mean(axis=0) for rows in (data, opposite))
        ranks = np.argsort(np.argsort(-np.asarray(activity), kind="stable"))
        mask = (ranks < max(1, round(self.share * len(ranks)))).astype(np.float32)

        def guide(pairs: Pairs) -> tuple[Array, Array]:
            trace = gradients.trace(np.vstack([pairs.rows, pairs.partners]), depth)
            count = len(pairs.rows)
            chosen = trace.activated[-1] * mask
            gradient = gradients.pull_back(trace, depth - 1, mask * (softmax(chosen) - np.roll(chosen, count, axis=0)))
            return gradient[:count], gradient[count:]

        return guide

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return (self.global_steps + 1) * space.twins.size
