"""What the engine needs to know about a search method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle

Need = Literal["labels", "scores", "gradients", "activations"]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Widths = Annotated[
    tuple[Positive, ...], BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given)
]


class Start(NamedTuple):
    """What a method is given besides the oracle."""

    seeds: Rows
    origins: Array  # each seed's number, to pass to the oracle with the rows that come from it
    data: Rows | None  # real rows, within the domain
    rng: np.random.Generator
    figures: dict[str, Any]  # the method's own results, beyond findings; kept when it is stopped
    targets: Array | None = None  # each real row's outcome as a number from 0, or -1
    test_rows: list[Rows] | None = None  # where a method appends the test suite that it wants exported


@dataclass(frozen=True)
class Method(ABC):
    """A subclass's fields are its paper's parameters, which `--set` changes."""

    needs: ClassVar[Need] = "labels"
    seeding: ClassVar[str | None] = "cluster"  # the default `--seeds`; None for a method that needs no seeds
    takes_seeds: ClassVar[bool] = True
    seed_count: ClassVar[int] = 1000
    seeds_per_shard: ClassVar[int | None] = None  # set where seeds are independent of each other
    endless: ClassVar[bool] = False  # runs until the budget or the time is spent
    queries_per_shard: ClassVar[int | None] = None  # set where an endless method may run as separate searches

    @abstractmethod
    def run(self, oracle: Oracle, start: Start) -> None:
        """Search until the paper's own limits, or until the oracle raises Stop."""

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        """The budget to allow for each seed, so that the first phase cannot eat all of a small one."""
        return 1


def independent_rows(space: Space, start: Start, count: int) -> Rows:
    """LIME's samples: each column follows its own distribution in the data, or is uniform without data."""
    if start.data is None:
        return space.sample(count, start.rng)
    lenders = start.rng.integers(len(start.data), size=(count, len(space.schema)))
    return space.relink(np.take_along_axis(start.data, lenders, axis=0))


class Patience:
    """Ends an endless method once it only meets rows that it has asked, as happens in a small domain."""

    def __init__(self, oracle: Oracle, rounds: int = 10) -> None:
        self._meter = oracle.meter
        self._rounds = rounds
        self._queries = -1
        self._idle = 0

    def lasts(self) -> bool:
        self._idle = self._idle + 1 if self._meter.queries == self._queries else 0
        self._queries = self._meter.queries
        return self._idle < self._rounds
