"""NeuronFair, which steers by a hidden layer in place of the output."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Count, Positive, Share
from evenhand.cores.layers import softmax
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Need, Start
from evenhand.strategies.pairs import Guide, Pairs, halves
from evenhand.strategies.phases import WalkKind, approach, walk
from evenhand.strategies.slopes import Mover

_MOVES_REMEMBERED = 3


@dataclass(frozen=True)
class NeuronFair(Method):
    """Zheng et al., "NeuronFair: Interpretable White-Box Fairness Testing through Biased Neuron Identification",
    ICSE 2022, in the version behind FIPSER's tables.

    It steers by the most active `share` of the neurons in hidden layer `layer`. Layers are counted from 1, and a
    shallower network uses its last.

    Deviation from the paper: the vector that it passes back is the one that TensorFlow returns for the authors'
    loss. That loss's true derivative finds far less.
    """

    needs: ClassVar[Need] = "activations"
    seeds_per_shard: ClassVar[int | None] = 500

    global_steps: Count = 40
    local_steps: Count = 1000
    layer: Positive = 3
    share: Share = 0.5
    walk: WalkKind = "metropolis"

    def run(self, oracle: Oracle, start: Start) -> None:
        rng = start.rng
        mover = Mover(oracle.space, rng)
        guide = self._guide(oracle, start.seeds if start.data is None else start.data)
        history = np.full((_MOVES_REMEMBERED, len(start.seeds), len(mover.free)), np.nan)  # the latest move first

        def move(pairs: Pairs, seeds: Array) -> Rows:
            """Follows the row's own gradient. A seed that stands still or goes to and fro takes random steps."""
            own, _ = guide(pairs)
            moved, steps = mover.uphill(pairs.rows, own, own)
            last, second_last, third_last = history[:, seeds]
            stuck = ~steps.any(axis=1) | (last == third_last).all(axis=1)
            steps[stuck] = rng.integers(-1, 2, size=steps[stuck].shape)
            moved[stuck] = mover.step_all(pairs.rows[stuck], steps[stuck])
            history[:, seeds] = [steps, last, second_last]
            return moved

        found = approach(oracle, start.seeds, start.origins, self.global_steps + 1, move, until_new=True)
        walk(oracle, found, guide, rng, steps=self.local_steps, kind=self.walk)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return (self.global_steps + 1) * space.twins.size

    def _guide(self, oracle: Oracle, data: Rows) -> Guide:
        """The direction in which the chosen neurons of a row and of its partner move apart."""
        gradients = oracle.gradients
        assert gradients.network is not None
        hidden_layers = len(gradients.network.layers) - 1
        depth = min(self.layer, hidden_layers)
        mask = self._most_active(oracle, data, depth)

        def guide(pairs: Pairs) -> tuple[Array, Array]:
            trace = gradients.trace(np.vstack([pairs.rows, pairs.partners]), depth)
            activations = trace.activated[-1] * mask
            of_the_other = np.roll(activations, len(pairs.rows), axis=0)  # swaps the rows with their partners
            direction = mask * (softmax(activations) - of_the_other)
            return halves(gradients.pull_back(trace, depth - 1, direction))

        return guide

    def _most_active(self, oracle: Oracle, data: Rows, depth: int) -> Array:
        """(neurons,): 1 for those most active on the data and on its twins at the other extreme, and 0 for the rest."""
        twins = oracle.space.twins
        lowest, highest = twins.extremes()
        opposite = twins.assign(data, np.where(data[:, twins.protected] == lowest, highest, lowest))

        def activity(rows: Rows) -> Array:
            mean: Array = np.abs(oracle.gradients.trace(rows, depth).activated[-1]).mean(axis=0)
            return mean

        busiest_first = np.argsort(-(activity(data) + activity(opposite)), kind="stable")
        count = max(1, round(self.share * len(busiest_first)))
        mask = np.zeros(len(busiest_first), dtype=np.float32)
        mask[busiest_first[:count]] = 1
        return mask
