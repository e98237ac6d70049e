"""Random sampling: the baseline that every method has to beat."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Patience, Start

_QUERIES_PER_BATCH = 50_000


@dataclass(frozen=True)
class RandomSampling(Method):
    """Checks uniform rows of the domain until the budget is spent."""

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False
    endless: ClassVar[bool] = True
    queries_per_shard: ClassVar[int | None] = 500_000

    def run(self, oracle: Oracle, start: Start) -> None:
        patience = Patience(oracle)
        while patience.allows_another_round():
            queries = min(oracle.meter.remaining, _QUERIES_PER_BATCH)
            count = max(1, queries // oracle.space.twins.size)
            oracle.check(oracle.space.sample_allowed(count, start.rng, start.data))
