"""The flip rate among uniform rows of the domain, measured in shards."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.measure.flips import block_rows, count_flips
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.progress import Progress
from evenhand.study.study import Study
from evenhand.workers.executor import Executor

_DOMAIN_SHARD_ROWS = 10_000


@dataclass
class DomainRows:
    flipped: Array | None = None  # by entry
    tested: int = 0
    queries: int = 0

    def measure(self, study: Study, samples: int, executor: Executor, progress: Progress) -> None:
        tasks = [
            (number, min(_DOMAIN_SHARD_ROWS, samples - start))
            for number, start in enumerate(range(0, samples, _DOMAIN_SHARD_ROWS))
        ]
        for (_, count), (flipped, asked) in zip(tasks, executor.map("domain", _measure_domain, tasks), strict=True):
            self.flipped = flipped if self.flipped is None else self.flipped + flipped
            self.tested += count
            self.queries += asked * study.subject.cost
            progress("Domain", self.tested, samples)


def _measure_domain(study: Study, task: tuple[int, int]) -> tuple[Array, int]:
    number, count = task
    rows = study.space.sample(count, stream(study.plan.settings.seed, "domain", number))
    size = block_rows(study.subject, study.plan.twins)
    parts = [count_flips(study.subject, study.plan.twins, rows[at : at + size]) for at in range(0, count, size)]
    return np.sum([flipped for flipped, _ in parts], axis=0), sum(asked for _, asked in parts)
