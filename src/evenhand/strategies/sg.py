"""SG, symbolic generation."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Positive, Share, Start, independent_rows

_SEED_PRIORITY = 5.0
_BATCH = 16


class Condition(NamedTuple):
    column: int
    above: bool
    threshold: float
    confidence: float

    def negated(self) -> Condition:
        return Condition(self.column, not self.above, self.threshold, 1 - self.confidence)


@dataclass(frozen=True)
class SymbolicGeneration(Method):
    """Aggarwal et al., "Black Box Fairness Testing of Machine Learning Models", ESEC/FSE 2019.

    A decision tree on `samples` labelled rows stands in for the model's path through each row; negating a condition
    gives the next row. `samples` defaults to twice the columns, as in BREAM's table (ADF's code has 5,000). Intervals
    take the place of the solver and give the nearest value that fits. Rows leave the queue in small batches.
    """

    seeding: ClassVar[str | None] = "cluster"

    limit: Positive = 1000
    samples: Positive | None = None
    min_confidence: Share = 0.3

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        arrival = itertools.count()
        queue = [
            (_SEED_PRIORITY, next(arrival), row, origin) for row, origin in zip(start.seeds, start.origins, strict=True)
        ]
        size = self.samples or 2 * len(space.schema)
        tested = set[int]()
        tried: set[tuple[tuple[int, bool, float], ...]] = set()
        while queue and len(tested) < self.limit:
            batch = [heapq.heappop(queue) for _ in range(min(_BATCH, len(queue), self.limit - len(tested)))]
            rows = np.array([entry[2] for entry in batch])
            origins = np.array([entry[3] for entry in batch])
            flipped = oracle.check(rows, origins).flipped
            tested.update(space.keys(rows).tolist())
            around = independent_rows(space, start, len(rows) * size).reshape(len(rows), size, -1)
            around[:, 0] = rows
            decisions = oracle.ask(np.concatenate(around)).decisions.reshape(len(rows), size)
            for at, row in enumerate(rows):
                path = _path(np.nan_to_num(around[at]), decisions[at], space)
                for priority, conditions, changing in self._successors(path, space, flips=flipped[at]):
                    form = tuple(condition[:3] for condition in conditions)
                    if form not in tried and (solved := _solve(space, row, changing)) is not None:
                        tried.add(form)
                        heapq.heappush(queue, (priority, next(arrival), solved, origins[at]))

    def _successors(
        self, path: list[Condition], space: Space, *, flips: bool
    ) -> Iterator[tuple[float, list[Condition], list[Condition]]]:
        """Each next row's priority, its path, and the conditions that it must be changed to meet."""
        movable = [at for at, condition in enumerate(path) if condition.column in space.free]
        for at in movable if flips else []:
            other = [*path[:at], path[at].negated(), *path[at + 1 :]]
            yield 1 + _confidence(other), other, [each for each in other if each.column == path[at].column]
        for at in itertools.takewhile(lambda at: path[at].confidence >= self.min_confidence, movable):
            other = [*path[:at], path[at].negated()]
            yield 10 - _confidence(other), other, other

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return space.twins.size + (self.samples or 2 * len(space.schema))


def _confidence(path: list[Condition]) -> float:
    return sum(condition.confidence for condition in path) / len(path)


def _path(rows: Rows, decisions: Array, space: Space) -> list[Condition]:
    """The conditions that lead the first row to its leaf."""
    from sklearn.tree import DecisionTreeClassifier

    values = (rows * space.schema.is_read).astype(np.float32)
    path = []
    node = 0
    tree = DecisionTreeClassifier(random_state=0).fit(values, pd.factorize(decisions)[0], check_input=False).tree_
    while tree.children_left[node] >= 0:
        above = bool(values[0, tree.feature[node]] > tree.threshold[node])
        child = (tree.children_right if above else tree.children_left)[node]
        share = tree.n_node_samples[child] / tree.n_node_samples[node]
        path.append(Condition(int(tree.feature[node]), above, float(tree.threshold[node]), share))
        node = child
    return path


def _solve(space: Space, row: Array, conditions: list[Condition]) -> Array | None:
    schema = space.schema
    solved = row.copy()
    for column in {condition.column for condition in conditions}.intersection(space.free):
        unit = 10.0 ** -schema.columns[column].decimals
        low = schema.low[column]
        high = schema.high[column]
        for condition in (condition for condition in conditions if condition.column == column):
            edge = np.floor(condition.threshold / unit) * unit
            low, high = (max(low, edge + unit), high) if condition.above else (low, min(high, edge))
        if low > high:
            return None
        solved[column] = schema.snap(np.fmin(np.fmax(row[column], low), high), np.array(column))
    relinked: Array = space.relink(solved[None])[0]
    return relinked
