"""Random sampling: the baseline that every method has to beat."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Patience, Start


@dataclass(frozen=True)
class RandomSampling(Method):
    """Checks uniform rows of the domain until the budget is spent."""

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False
    endless: ClassVar[bool] = True
    queries_per_shard: ClassVar[int | None] = 500_000

    def run(self, oracle: Oracle, start: Start) -> None:
        size = oracle.space.twins.size
        patience = Patience(oracle)
        while patience.lasts():
            affordable = min(oracle.meter.remaining, 50_000) // size
            oracle.check(oracle.space.sample_allowed(max(1, int(affordable)), start.rng, start.data))
