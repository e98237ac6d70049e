"""What a search method is, and what it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from evenhand.config.fields import Count, Positive, Share
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.summary.search import MethodFigures

# The three field types are passed on, so that a new method can import all that it needs from here.
__all__ = ["Count", "Method", "Need", "Patience", "Positive", "Share", "Start", "Widths", "independent_rows"]


def _split_at_commas(given: object) -> object:
    return given.split(",") if isinstance(given, str) else given


Need = Literal["labels", "gradients", "activations"]
"""What a method must be able to see of the model."""

Widths = Annotated[tuple[Positive, ...], BeforeValidator(_split_at_commas)]
"""The sizes of a network's hidden layers, which may be given as "64,16"."""


class Start(NamedTuple):
    """What a method is given besides the oracle. What it puts in `figures` and `test_rows` outlasts a Stop."""

    seeds: Rows  # (seeds, columns): the rows to start from
    origins: Array  # (seeds,): each seed's number, to pass to the oracle with the rows that come from it
    data: Rows | None  # (real rows, columns), within the domain
    rng: np.random.Generator  # the method's only source of randomness
    figures: MethodFigures  # where a method writes its own results, beyond findings
    targets: Array | None = None  # (real rows,): the true class as a number from 0, or -1 where it is unknown
    test_rows: list[Rows] | None = None  # where a method appends the test suite that it wants exported


@dataclass(frozen=True)
class Method(ABC):
    """A way to search. A subclass's fields are its paper's parameters, which `--set` changes.

    The class variables tell the search how to seed the method, and how to cut its work into shards.
    """

    needs: ClassVar[Need] = "labels"
    seeding: ClassVar[str | None] = "cluster"  # the default `--seeds`; None for a method that needs no seeds
    takes_seeds: ClassVar[bool] = True  # whether it can use seeds at all
    seed_count: ClassVar[int] = 1000  # the default `--n-seeds`
    seeds_per_shard: ClassVar[int | None] = None  # set where seeds are independent of each other
    endless: ClassVar[bool] = False  # runs until the budget or the time is spent
    queries_per_shard: ClassVar[int | None] = None  # set where an endless method may run as separate searches

    @abstractmethod
    def run(self, oracle: Oracle, start: Start) -> None:
        """Search until the paper's own limits, or until the oracle raises Stop."""

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        """The queries to allow for each seed, so that the first phase cannot use all of a small budget.

        `gradient_cost` is the number of queries that one gradient takes: 0 where gradients are exact.
        """
        return 1


def independent_rows(space: Space, start: Start, count: int) -> Rows:
    """LIME's samples: each column follows its own distribution in the data, or is uniform without data."""
    if start.data is None:
        return space.sample(count, start.rng)
    source_rows = start.rng.integers(len(start.data), size=(count, len(space.schema)))
    return space.relink(np.take_along_axis(start.data, source_rows, axis=0))


class Patience:
    """Ends an endless method after so many `rounds` in a row without a query.

    Repeated rows are free, so a method that has asked all of a small domain would never reach its budget.
    """

    def __init__(self, oracle: Oracle, rounds: int = 10) -> None:
        self._meter = oracle.meter
        self._most_idle_rounds = rounds
        self._idle_rounds = 0
        self._queries_last_round: int | None = None

    def allows_another_round(self) -> bool:
        """Call it once in each round."""
        if self._meter.queries == self._queries_last_round:
            self._idle_rounds += 1
        else:
            self._idle_rounds = 0
        self._queries_last_round = self._meter.queries
        return self._idle_rounds < self._most_idle_rounds
