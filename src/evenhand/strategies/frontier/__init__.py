"""Frontier, evenhand's own method.

`scouting` finds flips in new regions. `breeding` multiplies them, with the findings that are kept in `parents` and
the changes that are made and rated in `moves`. `sizes` says how much is done at once.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from evenhand.config.fields import Share
from evenhand.domain.space import Space
from evenhand.oracle import Oracle
from evenhand.strategies.frontier.breeding import Breeder
from evenhand.strategies.frontier.scouting import Scout
from evenhand.strategies.frontier.sizes import SMALLEST_ROUND, most_rows, round_size
from evenhand.strategies.method import Method, Patience, Start

AUDIT_EXPLORATION = 0.4  # an audit cares more for separate pockets of flips than for their number

_QUERIES_PER_CHILD = 2
_QUERIES_PER_SEED = 20
_STARVED_SHARE = 1 / 4  # a breeder that spends less of its round than this has run out of children to try
_SMALLEST_SCOUTING_SHARE = 1 / 8  # the scout saves up for this much of a round, since tiny batches are slow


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
        budget = meter.remaining
        scout_credit = 0.0  # the queries that the scout has earned and not yet spent
        while patience.allows_another_round():
            size = round_size(meter.queries, budget)
            spent_breeding = 0
            if self.exploration < 1:
                size = min(size, most_rows(oracle.space) * _QUERIES_PER_CHILD)
                before = meter.queries
                breeder.breed(size // _QUERIES_PER_CHILD)
                spent_breeding = meter.queries - before
                scout_credit += spent_breeding * self.exploration / (1 - self.exploration)

            if spent_breeding < _STARVED_SHARE * size:
                for founders in scout.explore(size):
                    breeder.adopt(founders)
                scout_credit = 0
            elif scout_credit >= max(SMALLEST_ROUND, _SMALLEST_SCOUTING_SHARE * size):
                before = meter.queries
                for founders in scout.explore(int(scout_credit)):
                    breeder.adopt(founders)
                scout_credit -= meter.queries - before

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return _QUERIES_PER_SEED
