"""Runs a search method on one oracle, so that a benchmark can choose its seeds and time the search alone."""

import functools
import time
from typing import NamedTuple

import numpy as np

from benchmarks.common import config
from evenhand.config import Setup, load_config
from evenhand.oracle import Findings, Limits, Oracle, Stop
from evenhand.strategies import build_method
from evenhand.strategies.method import Patience, Start
from evenhand.strategies.seeds.choice import SeedSources, choose_seeds
from evenhand.study.plan import make_plan
from evenhand.study.study import open_study
from evenhand.study.verdicts import judge

_CURVE_POINTS = 11
_WARM_UP_QUERIES = 400
_TWINS_PER_BLOCK = 500_000


class Searched(NamedTuple):
    findings: Findings
    queries: int
    gradients: int
    cpu_seconds: float
    clock: np.ndarray  # (moments, 2): the CPU seconds, and the findings by then

    @property
    def found(self):
        return len(self.findings.rows)

    @property
    def productive_seeds(self):
        origins = self.findings.origins
        return len(np.unique(origins[origins >= 0]))

    def curve(self, budget):
        """The findings after 0%, 10%, ..., 100% of the budget."""
        return np.searchsorted(self.findings.spent, np.linspace(0, budget, _CURVE_POINTS), "right")


def study_of(file=None, **options):
    return open_study(make_plan(load_config(file, jobs=1, **options).part(Setup), needs_data=False))


@functools.cache
def published_study(folder, protected=None):
    """One of the papers' networks with its data. `protected` is a name, or several with commas."""
    chosen = {} if protected is None else {"protected": protected}
    study = study_of(config(folder), **chosen)
    # The first use of a compiled kernel loads it, and no timing should include that.
    rng = np.random.default_rng(0)
    from_seeds(study, build_method("dice", {"local_steps": 2}), seeds_of(study, "random", 10, rng), rng)
    return study


def real_rows(study, rng):
    return study.space.admit(study.plan.rows, rng) if study.plan.has_data else None


def seeds_of(study, kind, count, rng):
    return choose_seeds(kind, count, SeedSources(study.subject, study.space, real_rows(study, rng), None, rng, None))


def flips(study, rows):
    """(rows,): whether each encoded row flips."""
    twins = study.plan.twins
    blocks = np.array_split(rows, 1 + len(rows) * twins.size // _TWINS_PER_BLOCK)
    return np.concatenate([judge(study.subject, twins, block).flipped for block in blocks])


def from_seeds(study, method, seeds, rng):
    """The method from these seeds to its own end, without a budget."""
    oracle = Oracle(study.subject, study.space, Limits(), seeds=len(seeds))
    start = Start(seeds, np.arange(len(seeds)), real_rows(study, rng), rng, figures={})
    return _timed(oracle, lambda: method.run(oracle, start))


def with_whole_budget(study, method, budget, rng, *, seeding="uniform", seeds_per_round=None):
    """A method that ends early starts again from new seeds, with the same cache, until the budget is spent.

    It sees only what it needs: labels, or else scores and gradients too. It gets no real rows but its seeds.
    """
    oracle = Oracle(study.subject, study.space, Limits(budget), labels_only=method.needs == "labels")
    gradient_cost = 0 if study.subject.differentiable else len(study.space.free)
    seed_cost = method.seed_cost(study.space, gradient_cost)
    # Real seeds are chosen ahead, since each choice would cluster all rows again.
    pool = None if seeding == "uniform" else seeds_of(study, seeding, len(study.plan.rows), rng)

    def next_seeds():
        count = seeds_per_round or int(np.clip(oracle.meter.remaining // seed_cost, 1, method.seed_count))
        origins = oracle.new_origins(count if method.seeding else 0)
        seeds = study.space.sample(len(origins), rng) if pool is None else pool[origins % len(pool)]
        return seeds, origins

    def rounds():
        patience = Patience(oracle)
        while patience.allows_another_round():
            method.run(oracle, Start(*next_seeds(), data=None, rng=rng, figures={}))
            if method.endless:
                return

    return _timed(oracle, rounds)


def warm_up(study, method):
    """Loads the method's libraries and kernels, which no timing should include."""
    with_whole_budget(study, method, _WARM_UP_QUERIES, np.random.default_rng(0))


def _timed(oracle, work):
    began = time.process_time()
    clock = []
    oracle.meter.watch = lambda _queries: clock.append((time.process_time() - began, oracle.found))
    try:
        work()
    except Stop:
        if oracle.meter.interruption is not None:
            raise oracle.meter.interruption from None
    seconds = time.process_time() - began
    clock.append((seconds, oracle.found))
    return Searched(oracle.findings(), oracle.meter.queries, oracle.gradients.count, seconds, np.array(clock))
