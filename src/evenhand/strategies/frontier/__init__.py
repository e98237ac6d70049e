"""Frontier, evenhand's own method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from evenhand.oracle import Oracle
from evenhand.strategies.frontier.breeding import Breeder
from evenhand.strategies.frontier.scouting import Scout
from evenhand.strategies.method import Method, Patience, Share, Start

AUDIT_EXPLORATION = 0.4
_MIN_ROUND = 48
_MAX_ROUND = 16_384
_HURRY = 2_000_000


@dataclass(frozen=True)
class Frontier(Method):
    """Many findings, spread widely, for about two queries each. It needs only labels.

    A scout looks for new regions and new pairs of groups: it compares random pairs of twins, and bisects between
    rows of opposite decision to reach the boundary. Each finding of the scout founds a family. A breeder changes one
    column of a known finding, asks only the pair of protected values that flipped for it, and learns for each family
    which changes keep the flip. No row is asked twice.

    `exploration` is the scout's share of the queries; it has all of them while the breeder has nothing to try.
    `novelty` is the extra worth of a finding in a new cell.
    """

    seeding: ClassVar[str | None] = None
    seed_count: ClassVar[int] = 200
    endless: ClassVar[bool] = True
    queries_per_shard: ClassVar[int | None] = 500_000

    exploration: Share = 0.06
    novelty: Annotated[float, Field(ge=0)] = 0.45

    def run(self, oracle: Oracle, start: Start) -> None:
        meter = oracle.meter
        patience = Patience(oracle)
        scout = Scout(oracle, start)
        breeder = Breeder(oracle, start, self.novelty)
        owed = 0.0  # queries that the scout may still spend
        while patience.lasts():
            # Rounds grow with the queries spent: small while there is most to learn, large once speed matters.
            size = min(max(_MIN_ROUND, meter.queries // 16 + meter.queries**2 // _HURRY), _MAX_ROUND)
            before = meter.queries
            if self.exploration < 1:
                breeder.breed(size // 2)
                owed += (meter.queries - before) * self.exploration / (1 - self.exploration)
            starved = meter.queries - before < size / 4
            if starved or owed >= max(_MIN_ROUND, size / 8):
                before = meter.queries
                breeder.adopt(scout.explore(size if starved else int(owed)))
                owed = 0 if starved else owed - (meter.queries - before)

    def seed_cost(self, space: object, gradient_cost: int) -> int:
        return 20
