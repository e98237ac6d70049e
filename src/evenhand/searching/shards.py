"""A search cut into fixed shards, and what running one gives."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evenhand.domain.space import Space
from evenhand.errors import EvenhandError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.oracle import Findings, Limits, Oracle, Stop
from evenhand.searching.journal import Journal
from evenhand.strategies.method import Method, Start
from evenhand.study.study import Study


class Shard(NamedTuple):
    number: int
    method: Method
    space: Space
    seeds: Rows
    first_seed: int
    data: Rows | None
    targets: Array | None
    limits: Limits
    labels_only: bool
    journal: Path | None


class ShardResult(NamedTuple):
    findings: Findings
    queries: int
    gradients: int
    figures: dict[str, Any]
    labels: dict[int, Any]
    stopped: bool  # by the budget or the clock, not by the method's own limits
    interruption: BaseException | None


def run_shard(study: Study, shard: Shard, watch: Callable[[int], None] | None = None) -> ShardResult:
    ask = None if shard.journal is None else Journal(shard.journal, study.subject)
    seeds = shard.first_seed + len(shard.seeds)
    oracle = Oracle(study.subject, shard.space, shard.limits, labels_only=shard.labels_only, seeds=seeds, ask=ask)
    oracle.meter.watch = watch or oracle.meter.watch
    rng = stream(study.plan.settings.seed, "search", shard.number)
    origins = shard.first_seed + np.arange(len(shard.seeds))
    test_rows: list[Rows] = []
    start = Start(shard.seeds, origins, shard.data, rng, {}, shard.targets, test_rows)
    stopped = False
    interruption = None
    try:
        shard.method.run(oracle, start)
    except Stop:
        stopped = True
        interruption = oracle.meter.interruption
    except (KeyboardInterrupt, EvenhandError) as error:
        interruption = error
    counts = oracle.meter.queries, oracle.gradients.count
    figures: dict[str, Any] = dict(start.figures)
    if test_rows:
        figures["test_rows"] = test_rows[-1]  # Saved checkpoints hold the array under this key.
    return ShardResult(oracle.findings(), *counts, figures, study.subject.rule.labels, stopped, interruption)


def cuts(method: Method, seeds: int, budget: int | None) -> Iterator[tuple[slice, int | None]]:
    """Each shard's seeds and allowance. They depend on the method and the budget, never on the workers."""
    if method.seeds_per_shard:
        for start in range(0, seeds, method.seeds_per_shard):
            stop = min(seeds, start + method.seeds_per_shard)
            yield slice(start, stop), None if budget is None else budget * stop // seeds - budget * start // seeds
    elif method.queries_per_shard is None:
        yield slice(0, seeds), budget
    elif budget is None:
        yield from itertools.repeat((slice(0, seeds), method.queries_per_shard))
    else:
        count = max(1, -(-budget // method.queries_per_shard))
        yield from ((slice(0, seeds), budget * (at + 1) // count - budget * at // count) for at in range(count))
