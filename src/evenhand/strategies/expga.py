"""ExpGA, a genetic algorithm on seeds that an explanation picks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Count, Positive, Share
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Patience, Start, independent_rows

_FITNESS_OF_A_FINDING = 3  # that of any other row is 1
_IDLE_GENERATIONS = 30
_QUERIES_PER_SEED = 2
_BUDGET_PER_SAMPLE = 5  # LIME's samples take at most a fifth of the budget
_KERNEL_WIDTH = 0.75  # LIME's default, which is multiplied by the root of the number of columns


@dataclass(frozen=True)
class ExpGa(Method):
    """Fan et al., "Explanation-Guided Fairness Testing through Genetic Algorithm", ICSE 2022.

    LIME explains each seed. The seeds for which it ranks a protected column within the top `rank_share` of the
    columns then evolve by crossover and mutation. The paper's ranks are 0.54 to 0.7 of the columns.

    Deviations: fitness is 3 for a new finding and 1 for any other row, as in the authors' released code, where the
    gap between the twins' scores is switched off; LIME's samples do not depend on the row that it explains, so all
    seeds share one set, which is cut to a fifth of a budget; and without scores it explains the labels.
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
        patience = Patience(oracle, rounds=_IDLE_GENERATIONS)
        chosen = self._first_generation(oracle, start)
        rows = start.seeds[chosen]
        origins = start.origins[chosen]
        for _ in range(self.generations):
            fitness = np.where(oracle.check(rows, origins).new, _FITNESS_OF_A_FINDING, 1)
            if not patience.allows_another_round():
                return
            survivors = rng.choice(len(rows), len(rows), p=fitness / fitness.sum())
            rows = rows[survivors]
            origins = origins[survivors]
            genes = self._crossed(rows[:, space.free], rng)
            rows[:, space.free] = self._mutated(space, genes, rng)
            rows = space.relink(rows)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return _QUERIES_PER_SEED

    def _crossed(self, genes: Array, rng: np.random.Generator) -> Array:
        """With the chance `crossover`, each row of `genes` (rows, free) takes a run of columns from a random mate."""
        count, width = genes.shape
        ends = np.sort(rng.integers(width + 1, size=(count, 2)), axis=1)
        places = np.arange(width)
        in_run = (places >= ends[:, :1]) & (places < ends[:, 1:])
        crosses = rng.random((count, 1)) < self.crossover
        mates = genes[rng.integers(count, size=count)]
        return np.where(in_run & crosses, mates, genes)

    def _mutated(self, space: Space, genes: Array, rng: np.random.Generator) -> Array:
        """With the chance `mutation`, each value of `genes` (rows, free) is drawn again."""
        redrawn = space.schema.draw(np.broadcast_to(space.free, genes.shape), rng)
        return np.where(rng.random(genes.shape) < self.mutation, redrawn, genes)

    def _first_generation(self, oracle: Oracle, start: Start) -> Array:
        """The positions of the seeds whose explanation gives a protected column a high rank."""
        ranks = self._protected_ranks(oracle, start)
        last_rank = self.rank_share * (len(oracle.space.free) + 1) - 1
        # Where no seed qualifies, the nearest misses are better than no search.
        last_rank = max(ranks.min(), last_rank)
        return np.flatnonzero(ranks <= last_rank)[: self.population]

    def _protected_ranks(self, oracle: Oracle, start: Start) -> Array:
        """(seeds,): how many columns have a larger effect near each seed than every protected one."""
        space = oracle.space
        count = max(1, min(self.samples, oracle.meter.remaining // _BUDGET_PER_SAMPLE))
        samples = independent_rows(space, start, count)
        outputs = _outputs(oracle, samples)

        columns = np.concatenate([space.twins.protected, space.free])
        values = np.nan_to_num(samples[:, columns])
        is_category = space.schema.is_category[columns]
        scales = np.where(is_category, 1, values.std(axis=0) + 1e-12)  # never zero, since they are divided by
        ranks = []
        for seed in np.nan_to_num(start.seeds[:, columns]):
            offsets = np.where(is_category, values != seed, (values - seed) / scales)
            effects = np.abs(_local_effects(offsets, outputs))
            largest_protected = effects[: len(space.twins.protected)].max()
            ranks.append((effects > largest_protected).sum())
        return np.array(ranks)


def _outputs(oracle: Oracle, rows: Rows) -> Array:
    """(rows,): the scores. Without any, 1 for the rows that share the first one's decision, and 0 for the others."""
    decisions, scores = oracle.ask(rows)
    if scores is not None:
        return scores
    indicators: Array = (decisions == decisions[0]).astype(float)
    return indicators


def _local_effects(offsets: Array, outputs: Array) -> Array:
    """(columns,): LIME's ridge regression, in which a sample weighs more the smaller its `offsets` from the seed.

    `offsets` is (samples, columns), and `outputs` is (samples,).
    """
    column_count = offsets.shape[1]
    squared_distances = (offsets**2).sum(axis=1)
    weights = np.exp(-squared_distances / (2 * _KERNEL_WIDTH**2 * column_count))
    weights += 1e-300  # keeps their sum above zero where every sample is far away
    centred = offsets - weights @ offsets / weights.sum()
    weighted = centred.T * weights
    return np.linalg.solve(weighted @ centred + np.eye(column_count), weighted @ outputs)
