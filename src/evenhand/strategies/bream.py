"""BREAM."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.domain.clusters import cluster, round_robin
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Count, Method, Patience, Positive, Share, Start, Widths
from evenhand.strategies.phases import WalkRule, agreed_move, approach, loss_guide, walk
from evenhand.strategies.shadow import Shadow
from evenhand.strategies.slopes import Mover

_AUGMENTED_SHARE = 0.8
_FIRST_STAGE_POOL = 2000
_FIRST_STAGE_SEEDS = 40
_KNOWN_STEPS = 50
_MAX_JITTER = 5


@dataclass(frozen=True)
class Bream(Method):
    """Jiang et al., "Black-Box Fairness Testing with Shadow Models", ICICS 2023.

    ADF, on the gradients of shadow networks that learn from the model's labels. The paper's n_ini is the number of
    seeds, n_aug `augmentations`, n_g `global_steps`, n_l `local_steps`, n_f `failure_limit` and gamma `keep`.
    `subspaces = false` is its single-shadow BASE, and `hidden` the shadow's shape. Quotas and local seeds follow the
    authors' code. Deviations: shadows read scaled columns, as raw data needs; a check asks the partner's protected
    values first; and a batch of seeds runs together.
    """

    seeding: ClassVar[str | None] = "uniform"
    seed_count: ClassVar[int] = 500
    endless: ClassVar[bool] = True
    queries_per_shard: ClassVar[int | None] = 200_000

    augmentations: Count = 2
    global_steps: Positive = 10
    local_steps: Count = 200
    failure_limit: Positive = 160
    keep: Share = 0.6
    hidden: Widths = (64, 16)
    subspaces: bool = True
    walk: WalkRule = "stay"

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        rng = start.rng
        patience = Patience(oracle, rounds=3)
        oracle.meter.keep_answers()
        shadow = self._first_shadow(oracle, start)
        goal = 2 * oracle.meter.queries
        while oracle.meter.queries < goal and patience.lasts():
            self._generate(
                oracle,
                shadow,
                space.sample_allowed(_FIRST_STAGE_POOL, rng, start.data),
                _FIRST_STAGE_SEEDS,
                self.failure_limit,
                start,
            )
        for stage in itertools.takewhile(lambda _: patience.lasts(), itertools.count(1)):
            rows, decisions = oracle.meter.kept_answers()
            groups = cluster(space.schema, rows, 2 * stage if self.subspaces else 1, rng)
            members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
            shadows = [self._train(oracle, rows[at], decisions[at], 50 + 50 * stage, rng) for at in members]
            weights = np.array([oracle.is_finding(rows[at]).mean() + 0.1 for at in members])
            quotas = (100 * weights / weights.sum() + 10).astype(int)
            goal = 2 * oracle.meter.queries
            for _ in range(3 + stage):
                for group, at in enumerate(members):
                    pool = self._local_seeds(space, rows[at], rng)
                    gained = self._generate(oracle, shadows[group], pool, quotas[group], np.inf, start) / quotas[group]
                    quotas[group] = max(10, quotas[group] + 5 * (gained > 15) - 5 * (gained < 2.5))
                if oracle.meter.queries >= goal:
                    break

    def _train(self, oracle: Oracle, rows: Rows, decisions: Rows, epochs: int, rng: np.random.Generator) -> Shadow:
        return Shadow(oracle.space, rows, decisions, self.hidden, epochs, rng, oracle.pause)

    def _first_shadow(self, oracle: Oracle, start: Start) -> Shadow:
        """Jacobian augmentation: each row steps towards a higher probability of its own label."""
        everything = Mover(oracle.space, start.rng, np.union1d(oracle.space.free, oracle.space.twins.protected))
        oracle.ask(start.seeds)
        for done in range(self.augmentations + 1):
            rows, decisions = oracle.meter.kept_answers()
            shadow = self._train(oracle, rows, decisions, 200 + 50 * done, start.rng)
            if done < self.augmentations:
                chosen = start.rng.random(len(rows)) < _AUGMENTED_SHARE
                _, gradient = shadow.gradient(rows[chosen], decisions[chosen])
                oracle.ask(oracle.space.admit(everything.uphill(rows[chosen], gradient, gradient)[0], start.rng))
        return shadow

    def _generate(
        self, oracle: Oracle, shadow: Shadow, pool: Rows, count: int, failure_limit: float, start: Start
    ) -> int:
        """Runs both phases from `count` seeds of the pool, and returns how many findings that added."""
        rng = start.rng
        before = oracle.found
        seeds = pool[round_robin(cluster(oracle.space.schema, pool, 4, rng), count, rng)]
        mover = Mover(oracle.space, rng)
        guide = loss_guide(shadow.gradient)
        found = approach(
            oracle,
            seeds,
            oracle.new_origins(len(seeds)),
            self.global_steps,
            lambda pairs, at: agreed_move(mover, guide, shadow.with_far_partners(pairs), rng),
            until_new=False,
        )
        known = oracle.is_finding(found.rows, among_first=before)
        for starts, steps in (
            (found.take(~known), self.local_steps),
            (found.take(known), min(_KNOWN_STEPS, self.local_steps)),
        ):
            walk(oracle, starts, guide, rng, steps=steps, rule=self.walk, failure_limit=failure_limit, smoothing=1e-6)
        return oracle.found - before

    def _local_seeds(self, space: Space, rows: Rows, rng: np.random.Generator) -> Rows:
        """Each row stays with a jittered copy (`keep`), or else, with equal chance, is only copied or only stays."""
        lots = rng.random(len(rows))
        span = space.schema.span[space.free] / space.schema.step[space.free]
        copied = rows[lots < (1 + self.keep) / 2]
        sizes = rng.integers(np.minimum(_MAX_JITTER, span // 5).astype(int) + 1, size=(len(copied), len(span)))
        jittered = Mover(space, rng).step_all(copied, sizes * rng.choice([-1, 1], sizes.shape))
        return np.vstack([rows[(lots < self.keep) | (lots >= (1 + self.keep) / 2)], jittered])

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return 4 << self.augmentations
