"""BREAM, which runs ADF on networks that imitate a black box."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Count, NotNegative, Positive, Share
from evenhand.domain.clusters import cluster, round_robin
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Patience, Start, Widths
from evenhand.strategies.pairs import Pairs, loss_guide
from evenhand.strategies.phases import EIDIG_SMOOTHING, WalkKind, agreed_move, approach, walk
from evenhand.strategies.shadow import Shadow
from evenhand.strategies.slopes import Mover

_IDLE_ROUNDS = 3
_SEED_CLUSTERS = 4
_STEPS_FROM_KNOWN_FINDING = 50  # its neighbours have been tried before, so its walk is short

# The first shadow.
_AUGMENTED_SHARE = 0.8
_FIRST_SHADOW_EPOCHS = 200
_EPOCHS_PER_AUGMENTATION = 50
_BUDGET_PER_TRAINING_ROW = 4  # its training rows take at most a quarter of the budget

# The first stage, which uses that shadow everywhere.
_FIRST_STAGE_POOL = 2000
_FIRST_STAGE_SEEDS = 40

# The later stages, which have a shadow for each subspace. They are numbered from 1.
_SUBSPACES_PER_STAGE = 2
_EPOCHS_PER_STAGE = 50
_BASE_ROUNDS = 3  # a stage has this many rounds, and one more for each of its number
_MOST_JITTER_STEPS = 5
_RANGE_PER_JITTER_STEP = 5  # a value is jittered by at most a fifth of its column's range

# A subspace's quota is the number of seeds that it gets in a round.
_LEAST_QUOTA = 10
_SEEDS_SHARED_OUT = 100  # on top of the least quotas, by each subspace's share of findings
_FINDING_SHARE_OFFSET = 0.1  # gives a subspace without findings some weight
_QUOTA_CHANGE = 5
_GOOD_FINDINGS_PER_SEED = 15
_POOR_FINDINGS_PER_SEED = 2.5


@dataclass
class _Subspace:
    """A cluster of the rows asked so far, with its own shadow."""

    rows: Rows
    shadow: Shadow
    quota: int

    def adjust_quota(self, findings: int) -> None:
        findings_per_seed = findings / self.quota
        if findings_per_seed > _GOOD_FINDINGS_PER_SEED:
            self.quota += _QUOTA_CHANGE
        elif findings_per_seed < _POOR_FINDINGS_PER_SEED:
            self.quota = max(_LEAST_QUOTA, self.quota - _QUOTA_CHANGE)


@dataclass(frozen=True)
class Bream(Method):
    """Jiang et al., "Black-Box Fairness Testing with Shadow Models", ICICS 2023.

    ADF, on the gradients of shadow networks that learn from the model's labels. A stage lasts until the queries
    have doubled, or its rounds are over. New shadows then learn from all answers so far.

    The paper's n_ini is the number of seeds, n_aug `augmentations`, n_g `global_steps`, n_l `local_steps`, n_f
    `failure_limit` and gamma `keep`. `subspaces = false` is its single-shadow BASE, and `hidden` the shadow's shape.
    `training` multiplies every shadow's epochs, and 0 leaves the shadows untrained. Quotas and local seeds follow the
    authors' code, and so does the failure limit: it counts all of a walk's failures, not those in a row, and holds
    only in the first stage.

    Deviations: shadows and clusters read scaled columns, as raw data needs; a check asks the partner's protected
    values first; a batch of seeds runs together; and the walk has EIDIG's smoothing, which the authors' code lacks,
    so that a column without any gradient gets a finite weight.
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
    walk: WalkKind = "stay"
    training: NotNegative = 1

    def run(self, oracle: Oracle, start: Start) -> None:
        rng = start.rng
        patience = Patience(oracle, rounds=_IDLE_ROUNDS)
        oracle.meter.keep_answers()
        shadow = self._first_shadow(oracle, start.seeds, rng)

        stage_end = 2 * oracle.meter.queries
        while oracle.meter.queries < stage_end and patience.allows_another_round():
            pool = oracle.space.sample_allowed(_FIRST_STAGE_POOL, rng, start.data)
            seeds = _varied_seeds(oracle.space, pool, _FIRST_STAGE_SEEDS, rng)
            self._search_from(oracle, seeds, shadow, rng, failure_limit=self.failure_limit)

        stage = 1
        while patience.allows_another_round():
            self._later_stage(oracle, stage, rng)
            stage += 1

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        training_rows_per_seed = 1 << self.augmentations  # each augmentation at most doubles the rows
        return _BUDGET_PER_TRAINING_ROW * training_rows_per_seed

    def _first_shadow(self, oracle: Oracle, seeds: Rows, rng: np.random.Generator) -> Shadow:
        """Trains on the seeds, with Jacobian augmentation: rows step towards a higher chance of their own label."""
        space = oracle.space
        mover = Mover(space, rng, columns=np.union1d(space.free, space.twins.protected))
        oracle.ask(seeds)
        rows, decisions = oracle.meter.kept_answers()
        epochs = _FIRST_SHADOW_EPOCHS
        shadow = self._train(oracle, rows, decisions, epochs, rng)
        for _ in range(self.augmentations):
            chosen = rng.random(len(rows)) < _AUGMENTED_SHARE
            _, gradient = shadow.gradient(rows[chosen], decisions[chosen])
            moved, _ = mover.uphill(rows[chosen], gradient, gradient)
            oracle.ask(space.admit(moved, rng))
            rows, decisions = oracle.meter.kept_answers()
            epochs += _EPOCHS_PER_AUGMENTATION
            shadow = self._train(oracle, rows, decisions, epochs, rng)
        return shadow

    def _later_stage(self, oracle: Oracle, stage: int, rng: np.random.Generator) -> None:
        subspaces = self._split(oracle, stage, rng)
        stage_end = 2 * oracle.meter.queries
        for _ in range(_BASE_ROUNDS + stage):
            for subspace in subspaces:
                pool = self._local_pool(oracle.space, subspace.rows, rng)
                seeds = _varied_seeds(oracle.space, pool, subspace.quota, rng)
                findings = self._search_from(oracle, seeds, subspace.shadow, rng, failure_limit=np.inf)
                subspace.adjust_quota(findings)
            if oracle.meter.queries >= stage_end:
                return

    def _split(self, oracle: Oracle, stage: int, rng: np.random.Generator) -> list[_Subspace]:
        """Clusters all rows asked so far. Each cluster gets a shadow, and a quota by its share of findings."""
        rows, decisions = oracle.meter.kept_answers()
        count = _SUBSPACES_PER_STAGE * stage if self.subspaces else 1
        cluster_of_row = cluster(oracle.space.schema, rows, count, rng)
        clusters = [np.flatnonzero(cluster_of_row == number) for number in np.unique(cluster_of_row)]
        finding_shares = np.array([oracle.is_finding(rows[members]).mean() for members in clusters])
        weights = finding_shares + _FINDING_SHARE_OFFSET
        quotas = _SEEDS_SHARED_OUT * weights / weights.sum() + _LEAST_QUOTA
        epochs = _EPOCHS_PER_STAGE * (1 + stage)
        subspaces = []
        for members, quota in zip(clusters, quotas, strict=True):
            shadow = self._train(oracle, rows[members], decisions[members], epochs, rng)
            subspaces.append(_Subspace(rows[members], shadow, int(quota)))
        return subspaces

    def _train(self, oracle: Oracle, rows: Rows, decisions: Array, epochs: int, rng: np.random.Generator) -> Shadow:
        epochs = round(self.training * epochs)
        return Shadow(oracle.space, rows, decisions, self.hidden, epochs, rng, oracle.pause)

    def _local_pool(self, space: Space, rows: Rows, rng: np.random.Generator) -> Rows:
        """With the chance `keep`, a row enters the pool beside a jittered copy. Otherwise just one of the two does."""
        lots = rng.random(len(rows))
        both = lots < self.keep
        only_row = lots >= (1 + self.keep) / 2
        return np.vstack([rows[both | only_row], _jittered(space, rows[~only_row], rng)])

    def _search_from(
        self, oracle: Oracle, seeds: Rows, shadow: Shadow, rng: np.random.Generator, *, failure_limit: float
    ) -> int:
        """Runs ADF's two phases on the shadow's gradients, and returns how many findings that added."""
        found_before = oracle.found
        mover = Mover(oracle.space, rng)
        guide = loss_guide(shadow.gradient)

        def move(pairs: Pairs, _seeds: Array) -> Rows:
            return agreed_move(mover, guide, shadow.with_far_partners(pairs), rng)

        def walk_from(starts: Pairs, steps: int) -> None:
            walk(
                oracle,
                starts,
                guide,
                rng,
                steps=steps,
                kind=self.walk,
                failure_limit=failure_limit,
                smoothing=EIDIG_SMOOTHING,
            )

        found = approach(oracle, seeds, oracle.new_origins(len(seeds)), self.global_steps, move, until_new=False)
        known = oracle.is_finding(found.rows, among_first=found_before)
        walk_from(found.take(~known), self.local_steps)
        walk_from(found.take(known), min(_STEPS_FROM_KNOWN_FINDING, self.local_steps))
        return oracle.found - found_before


def _varied_seeds(space: Space, pool: Rows, count: int, rng: np.random.Generator) -> Rows:
    """`count` rows of the pool, taken from each of its clusters in turn."""
    cluster_of_row = cluster(space.schema, pool, _SEED_CLUSTERS, rng)
    seeds: Rows = pool[round_robin(cluster_of_row, count, rng)]
    return seeds


def _jittered(space: Space, rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows after a few random steps on every free column."""
    steps_in_range = space.schema.span[space.free] / space.schema.step[space.free]
    most_steps = np.minimum(_MOST_JITTER_STEPS, steps_in_range // _RANGE_PER_JITTER_STEP).astype(int)
    distances = rng.integers(most_steps + 1, size=(len(rows), len(space.free)))
    directions = rng.choice([-1, 1], distances.shape)
    return Mover(space, rng).step_all(rows, distances * directions)
