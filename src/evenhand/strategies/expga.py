"""ExpGA."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Patience, Positive, Share, Start, independent_rows

_FITNESS_OF_A_FINDING = 3


@dataclass(frozen=True)
class ExpGa(Method):
    """Fan et al., "Explanation-Guided Fairness Testing through Genetic Algorithm", ICSE 2022.

    Seeds whose LIME explanation ranks a protected column within the top `rank_share` of the columns (the paper's
    ranks are 0.54 to 0.7 of them) evolve by crossover and mutation. LIME's samples do not depend on the row that it
    explains, so all seeds share one set, cut to a fifth of a budget. Without scores it explains the labels.
    """

    seeding: ClassVar[str | None] = "uniform"

    population: Positive = 100
    generations: Count = 1000
    crossover: Share = 0.9
    mutation: Share = 0.05
    samples: Positive = 5000
    rank_share: Share = 0.6

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        rng = start.rng
        free = oracle.space.free
        patience = Patience(oracle, rounds=30)
        ranks = self._protected_ranks(oracle, start)
        # Where no seed qualifies, the nearest misses are better than no search.
        chosen = np.flatnonzero(ranks <= max(ranks.min(), self.rank_share * (len(free) + 1) - 1))[: self.population]
        rows = start.seeds[chosen]
        origins = start.origins[chosen]
        genes = np.arange(len(free))
        for _ in range(self.generations):
            fitness = np.where(oracle.check(rows, origins).new, _FITNESS_OF_A_FINDING, 1)
            if not patience.lasts():
                return
            survivors = rng.choice(len(rows), len(rows), p=fitness / fitness.sum())
            rows = rows[survivors]
            origins = origins[survivors]
            ends = np.sort(rng.integers(len(free) + 1, size=(len(rows), 2)), axis=1)
            segment = (genes >= ends[:, :1]) & (genes < ends[:, 1:]) & (rng.random((len(rows), 1)) < self.crossover)
            values = np.where(segment, rows[rng.integers(len(rows), size=len(rows))][:, free], rows[:, free])
            redrawn = space.schema.draw(np.broadcast_to(free, values.shape), rng)
            rows[:, free] = np.where(rng.random(values.shape) < self.mutation, redrawn, values)
            rows = space.relink(rows)

    def _protected_ranks(self, oracle: Oracle, start: Start) -> Array:
        """For each seed, the best rank (from 0) of a protected column in a locally weighted ridge regression."""
        space = oracle.space
        columns = np.concatenate([space.twins.protected, space.free])
        samples = independent_rows(space, start, int(max(1, min(self.samples, oracle.meter.remaining // 5))))
        decisions, scores = oracle.ask(samples)
        outputs = (decisions == decisions[0]).astype(float) if scores is None else scores
        values = np.nan_to_num(samples[:, columns])
        category = space.schema.is_category[columns]
        scale = np.where(category, 1, values.std(axis=0) + 1e-12)
        ranks = []
        for seed in np.nan_to_num(start.seeds[:, columns]):
            offsets = np.where(category, values != seed, (values - seed) / scale)
            weights = np.exp(-(offsets**2).sum(axis=1) / (2 * 0.75**2 * len(columns))) + 1e-300
            centred = offsets - weights @ offsets / weights.sum()
            effects = np.linalg.solve(
                (centred.T * weights) @ centred + np.eye(len(columns)), (centred.T * weights) @ outputs
            )
            ranks.append((np.abs(effects) > np.abs(effects[: len(space.twins.protected)]).max()).sum())
        return np.array(ranks)

    def seed_cost(self, space: object, gradient_cost: int) -> int:
        return 2
