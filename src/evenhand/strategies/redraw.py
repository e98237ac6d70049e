"""Redraw: the baseline for `frontier`, with the same cheap check and none of its learning."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Patience, Start

_SMALLEST_ROUND = 200  # queries
_LARGEST_ROUND = 10_000
_ROUND_SHARE = 0.1  # of the queries so far, so that new findings soon become parents
_QUERIES_PER_CHILD = 2
_STARVED_SHARE = 1 / 4  # where the children use less of a round than this, most of them were asked before


@dataclass(frozen=True)
class Redraw(Method):
    """Redraws one column of a random finding, and asks only the pair of protected values that flipped for it.

    It checks uniform rows until it has a finding, and again whenever its children are mostly repeats. So its findings
    descend from very few rows: it shows how much of a count of findings is owed to the two-query check alone.
    """

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False
    endless: ClassVar[bool] = True
    queries_per_shard: ClassVar[int | None] = 500_000

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        patience = Patience(oracle)
        while patience.allows_another_round():
            before = oracle.meter.queries
            size = int(np.clip(_ROUND_SHARE * before, _SMALLEST_ROUND, _LARGEST_ROUND))
            if oracle.found and len(space.free):
                _ask_children(oracle, size // _QUERIES_PER_CHILD, start.rng)
            if oracle.meter.queries - before < _STARVED_SHARE * size:
                affordable = min(size, oracle.meter.remaining) // space.twins.size
                rows = space.sample_allowed(max(1, affordable), start.rng, start.data)
                oracle.check(rows, oracle.new_origins(len(rows)))


def _ask_children(oracle: Oracle, count: int, rng: np.random.Generator) -> None:
    space = oracle.space
    parents = oracle.findings().take(rng.integers(oracle.found, size=count))
    twins = parents.rows.copy()
    twins[:, space.twins.columns] = parents.twin_values

    columns = rng.choice(space.free, count)
    children = parents.rows.copy()
    children[np.arange(count), columns] = space.schema.draw(columns, rng)
    children = space.relink(children)

    allowed = space.allows(children)
    if allowed.any():
        twin_values = twins[allowed][:, space.twins.protected]
        oracle.compare(children[allowed], twin_values, parents.origins[allowed], expected=parents.decisions[allowed, 0])
