"""A search cut into fixed shards, and what running one gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from evenhand.domain.space import Space
from evenhand.errors import EvenhandError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.oracle import Findings, Limits, Oracle, Stop
from evenhand.searching.journal import Journal
from evenhand.strategies.method import Method, Start
from evenhand.study.study import Study
from evenhand.summary.basics import Value
from evenhand.summary.search import MethodFigures


class Shard(NamedTuple):
    number: int
    method: Method
    space: Space
    seeds: Rows
    first_seed: int  # the number of its first seed among all
    data: Rows | None
    targets: Array | None
    limits: Limits
    labels_only: bool
    journal: Path | None


class ShardFigures(MethodFigures, total=False):
    """A method's figures and, from a covering array, its tests. Checkpoints hold the two together."""

    test_rows: Rows


class ShardResult(NamedTuple):
    """Checkpoints hold these fields in this order."""

    findings: Findings
    queries: int
    gradients: int
    figures: ShardFigures
    labels: dict[int, Value]
    stopped: bool  # by the budget or the clock, not by the method's own limits
    interruption: BaseException | None

    @classmethod
    def restored(cls, saved: list[Any]) -> ShardResult:
        findings, *rest = saved
        return cls(Findings(*findings), *rest)

    def was_cut_short(self) -> bool:
        return self.interruption is not None


def run_shard(study: Study, shard: Shard, watch: Callable[[int], None] | None = None) -> ShardResult:
    """`watch` is told the shard's queries so far, as they grow."""
    journal = None if shard.journal is None else Journal(shard.journal, study.subject)
    end_of_seeds = shard.first_seed + len(shard.seeds)
    oracle = Oracle(
        study.subject, shard.space, shard.limits, labels_only=shard.labels_only, seeds=end_of_seeds, ask=journal
    )
    if watch is not None:
        oracle.meter.watch = watch
    start = Start(
        seeds=shard.seeds,
        origins=np.arange(shard.first_seed, end_of_seeds),
        data=shard.data,
        rng=stream(study.plan.setup.seed, "search", shard.number),
        figures={},
        targets=shard.targets,
        test_rows=[],
    )
    stopped = False
    interruption = None
    try:
        shard.method.run(oracle, start)
    except Stop:
        stopped = True
        interruption = oracle.meter.interruption
    except (KeyboardInterrupt, EvenhandError) as error:
        interruption = error
    figures = cast(ShardFigures, start.figures.copy())
    if start.test_rows:
        figures["test_rows"] = start.test_rows[-1]
    return ShardResult(
        findings=oracle.findings(),
        queries=oracle.meter.queries,
        gradients=oracle.gradients.count,
        figures=figures,
        labels=study.rule.labels,
        stopped=stopped,
        interruption=interruption,
    )


def cuts(method: Method, seeds: int, budget: int | None) -> Iterator[tuple[slice, int | None]]:
    """Each shard's seeds and its share of the budget. They depend on the method, and never on the workers."""
    all_seeds = slice(0, seeds)
    if method.seeds_per_shard:
        for start in range(0, seeds, method.seeds_per_shard):
            stop = min(seeds, start + method.seeds_per_shard)
            yield slice(start, stop), None if budget is None else _share(budget, start, stop, seeds)
    elif method.queries_per_shard is None:
        yield all_seeds, budget
    elif budget is None:
        yield from itertools.repeat((all_seeds, method.queries_per_shard))
    else:
        count = max(1, math.ceil(budget / method.queries_per_shard))
        for number in range(count):
            yield all_seeds, _share(budget, number, number + 1, count)


def _share(budget: int, start: int, stop: int, parts: int) -> int:
    """The budget of the parts from `start` to `stop`, rounded so that all shares add up to the whole."""
    return budget * stop // parts - budget * start // parts
