"""SG, symbolic generation: explores the branches of small decision trees that imitate the model."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from evenhand.config.fields import Positive, Share
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Start, independent_rows

# The lowest priority leaves the queue first: a finding's neighbours, then the seeds, then rows on other branches.
_LOCAL_PRIORITY = 1
_SEED_PRIORITY = 5.0
_GLOBAL_PRIORITY = 10

_BATCH = 16
_SAMPLES_PER_COLUMN = 2


class Condition(NamedTuple):
    """One test on a path through a tree: a column is `above` a threshold, or it is not."""

    column: int
    above: bool
    threshold: float
    confidence: float  # the share of the samples at this node that go the same way

    def negated(self) -> Condition:
        return Condition(self.column, not self.above, self.threshold, 1 - self.confidence)


class _Branch(NamedTuple):
    """A path to try next."""

    priority: float
    path: list[Condition]
    to_meet: list[Condition]  # the conditions that the row has to be changed for

    def identity(self) -> tuple[tuple[int, bool, float], ...]:
        """Equal for paths with the same tests, whatever their confidence."""
        return tuple((condition.column, condition.above, condition.threshold) for condition in self.path)


class _Queue:
    """The rows that wait to be tested. Those of equal priority leave in order of arrival."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Array, int]] = []
        self._arrivals = itertools.count()

    def __len__(self) -> int:
        return len(self._heap)

    def push(self, priority: float, row: Array, origin: int) -> None:
        heapq.heappush(self._heap, (priority, next(self._arrivals), row, origin))

    def pop(self, most: int) -> tuple[Rows, Array]:
        """The next rows, and their origins."""
        rows = []
        origins = []
        for _ in range(min(most, len(self))):
            _, _, row, origin = heapq.heappop(self._heap)
            rows.append(row)
            origins.append(origin)
        return np.array(rows), np.array(origins)


@dataclass(frozen=True)
class SymbolicGeneration(Method):
    """Aggarwal et al., "Black Box Fairness Testing of Machine Learning Models", ESEC/FSE 2019.

    A decision tree on `samples` labelled rows stands in for the model's path through each row. Negating a condition
    of that path gives the next row. It ends after `limit` distinct rows. `samples` defaults to twice the columns, as
    in BREAM's table (ADF's code has 5,000).

    Deviations: intervals take the place of the solver, and give the nearest value that fits; and rows leave the
    queue in small batches.
    """

    seeding: ClassVar[str | None] = "cluster"

    limit: Positive = 1000
    samples: Positive | None = None
    min_confidence: Share = 0.3

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        queue = _Queue()
        for seed, origin in zip(start.seeds, start.origins, strict=True):
            queue.push(_SEED_PRIORITY, seed, origin)
        tested_keys: set[int] = set()
        queued_paths = set()
        while queue and len(tested_keys) < self.limit:
            rows, origins = queue.pop(min(_BATCH, self.limit - len(tested_keys)))
            flipped = oracle.check(rows, origins).flipped
            tested_keys.update(space.keys(rows).tolist())
            paths = self._paths(oracle, start, rows)
            for row, origin, path, flips in zip(rows, origins, paths, flipped, strict=True):
                for branch in self._branches(path, space, flips=flips):
                    identity = branch.identity()
                    if identity in queued_paths:
                        continue
                    next_row = _nearest_row(space, row, branch.to_meet)
                    if next_row is not None:
                        queued_paths.add(identity)
                        queue.push(branch.priority, next_row, origin)

    def seed_cost(self, space: Space, gradient_cost: int) -> int:
        return space.twins.size + self._sample_count(space)

    def _sample_count(self, space: Space) -> int:
        return self.samples or _SAMPLES_PER_COLUMN * len(space.schema)

    def _paths(self, oracle: Oracle, start: Start, rows: Rows) -> list[list[Condition]]:
        """Each row's path through a tree of its own, which is fitted to the row and to random samples."""
        space = oracle.space
        count = self._sample_count(space)
        samples = independent_rows(space, start, len(rows) * count).reshape(len(rows), count, -1)
        samples[:, 0] = rows
        decisions = oracle.ask(np.concatenate(samples)).decisions.reshape(len(rows), count)
        return [_path_of_first(space, samples[number], decisions[number]) for number in range(len(rows))]

    def _branches(self, path: list[Condition], space: Space, *, flips: bool) -> Iterator[_Branch]:
        """The paths that differ from this one by negating a condition on a free column."""
        movable = [depth for depth, condition in enumerate(path) if condition.column in space.free]
        if flips:
            # The local search changes one column of a finding, and keeps the rest of its path.
            for depth in movable:
                other = [*path[:depth], path[depth].negated(), *path[depth + 1 :]]
                on_that_column = [condition for condition in other if condition.column == path[depth].column]
                yield _Branch(_LOCAL_PRIORITY + _mean_confidence(other), other, on_that_column)
        # The global search leaves the path at each condition in turn, as far down as the tree can be trusted.
        for depth in movable:
            if path[depth].confidence < self.min_confidence:
                return
            other = [*path[:depth], path[depth].negated()]
            yield _Branch(_GLOBAL_PRIORITY - _mean_confidence(other), other, other)


def _mean_confidence(path: list[Condition]) -> float:
    return sum(condition.confidence for condition in path) / len(path)


def _path_of_first(space: Space, rows: Rows, decisions: Array) -> list[Condition]:
    """Fits a tree to the rows and their decisions, and returns the conditions that lead the first row to its leaf."""
    from sklearn.tree import DecisionTreeClassifier

    values = (np.nan_to_num(rows) * space.schema.is_read).astype(np.float32)
    classes, _ = pd.factorize(decisions)
    tree = DecisionTreeClassifier(random_state=0).fit(values, classes, check_input=False).tree_
    path = []
    node = 0
    while tree.children_left[node] >= 0:
        column = int(tree.feature[node])
        above = bool(values[0, column] > tree.threshold[node])
        child = tree.children_right[node] if above else tree.children_left[node]
        confidence = tree.n_node_samples[child] / tree.n_node_samples[node]
        path.append(Condition(column, above, float(tree.threshold[node]), confidence))
        node = child
    return path


def _nearest_row(space: Space, row: Array, conditions: list[Condition]) -> Array | None:
    """(columns,): the row with the least change that meets the conditions on free columns, or None if none does."""
    nearest = row.copy()
    columns = {condition.column for condition in conditions}
    for column in columns.intersection(space.free):
        low, high = _allowed_range(space, column, conditions)
        if low > high:
            return None
        value = np.fmin(np.fmax(row[column], low), high)  # unlike clip, these also replace a missing value
        nearest[column] = space.schema.snap(value, np.array(column))
    relinked: Array = space.relink(nearest[None])[0]
    return relinked


def _allowed_range(space: Space, column: int, conditions: list[Condition]) -> tuple[float, float]:
    """The lowest and the highest value of the column that meet the conditions."""
    unit = 10.0 ** -space.schema.columns[column].decimals
    low = space.schema.low[column]
    high = space.schema.high[column]
    for condition in conditions:
        if condition.column != column:
            continue
        last_not_above = np.floor(condition.threshold / unit) * unit
        if condition.above:
            low = max(low, last_not_above + unit)
        else:
            high = min(high, last_not_above)
    return low, high
