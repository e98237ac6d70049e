"""The input parameter model: each column as a few abstract values, its bins."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.constraints.pieces import Pieces, pieces_at
from evenhand.domain.constraints.tokens import quoted
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.values import spelling

MAX_BINS = 8
MAX_VALUES = 50
_TREE_DEPTH = 3


@dataclass(frozen=True, eq=False)
class Parameter:
    position: int
    pieces: Pieces
    bins: Array  # the bin of each piece; only a category's rare values share one
    points: Array | None = None  # the only numbers that a test may hold, one to a bin

    @property
    def size(self) -> int:
        return int(self.bins.max()) + 1

    def of(self, values: Array) -> Array:
        return np.asarray(self.bins[self.pieces.of(values)])

    def condition(self, number: int) -> str:
        """One bin in the language of the constraints."""
        column = self.pieces.column
        starts = self.pieces.starts
        name = quoted(column.name, "`")
        if not column.numeric:
            values = [column.value_of(code) for code in np.flatnonzero(self.bins == number).tolist()]
            texts = [quoted(spelling(value), "'") for value in values if value is not None]
            tests = [f"{name} = {texts[0]}" if len(texts) == 1 else f"{name} in [{', '.join(texts)}]"] if texts else []
            tests += [f"{name} is missing"] * (None in values)
            return tests[0] if len(tests) == 1 else f"({' or '.join(tests)})"
        if np.isnan(starts[number]):
            return f"{name} is missing"
        if self.points is not None:
            return f"{name} = {spelling(self.points[number])}"
        start = starts[number]
        end = np.append(starts, np.nan)[number + 1]
        if np.isnan(end):
            return f"{name} >= {spelling(start)}"
        if column.kind == "integer" and end == start + 1:
            return f"{name} = {spelling(start)}"
        return f"{spelling(start)} <= {name} < {spelling(end)}" if number else f"{name} < {spelling(end)}"


def parameter_model(
    space: Space, data: Rows | None, targets: Array | None, max_values: int = MAX_VALUES, ruled: Collection[int] = ()
) -> list[Parameter]:
    """One parameter for each protected column, and each other that the model reads and that can vary.

    `ruled` are the columns that a link or a declared rule names. Those may need numbers that the data lacks.
    """
    schema = space.schema
    compared = {each.position: each.values for each in space.twins.attributes if not each.window}
    varies = schema.is_read & ~schema.is_carried & ((schema.span > 0) | [each.missing for each in schema.columns])
    varies[space.twins.protected] = True
    parameters = []
    for at in np.flatnonzero(varies).tolist():
        column = schema.columns[at]
        held = None if data is None else data[:, at]
        if not column.numeric:
            parameters.append(_category(at, column, held, np.inf if at in compared else max_values))
            continue
        most = MAX_BINS - column.missing
        listed = compared.get(at)
        if listed is not None and (inside := (listed >= column.low) & (listed <= column.high)).any():
            listed = listed[inside]
        if held is None or np.isnan(held).all():
            held = _evenly(column, most) if listed is None else listed
            classes = None
        else:
            held, classes = held[~np.isnan(held)], None if targets is None else targets[~np.isnan(held)]
        distinct = np.unique(held) if listed is None else listed
        few = len(distinct) <= most
        pieces = pieces_at(column, distinct[1:] if few else _edges(held, classes, most))
        exact = few and (listed is not None or (data is not None and at not in ruled and len(distinct) > 1))
        parameters.append(Parameter(at, pieces, np.arange(len(pieces)), distinct if exact else None))
    return parameters


def _category(position: int, column: Column, held: Array | None, most: float) -> Parameter:
    pieces = pieces_at(column, [])
    bins = np.arange(len(pieces))
    if len(pieces) > most:
        counts = np.zeros(len(pieces)) if held is None else np.bincount(pieces.of(held), minlength=len(pieces))
        common = np.sort(np.argsort(-counts, kind="stable")[: int(most) - 1])
        bins[:] = len(common)
        bins[common] = np.arange(len(common))
    return Parameter(position, pieces, bins)


def _evenly(column: Column, count: int) -> Array:
    starts = np.linspace(column.low, column.high + (column.kind == "integer"), count, endpoint=False)
    return np.floor(starts) if column.kind == "integer" else starts.round(column.decimals)


def _edges(held: Array, classes: Array | None, most: int) -> Array:
    """The first value of each bin but the lowest."""
    if classes is not None and (classes >= 0).any():
        edges = _entropy_edges(held[classes >= 0], classes[classes >= 0], most)
        if len(edges):
            return edges
    # Each bin takes an even share of the rows that are left, so that a very common value costs only one.
    distinct, counts = np.unique(held, return_counts=True)
    below = np.cumsum(counts) - counts
    starts = [0]
    for bins_left in range(most, 1, -1):
        if starts[-1] + 1 < len(distinct):
            aim = below[starts[-1]] + (len(held) - below[starts[-1]]) / bins_left
            starts.append(starts[-1] + 1 + int(np.abs(below[starts[-1] + 1 :] - aim).argmin()))
    return np.asarray(distinct[starts[1:]])


def _entropy_edges(held: Array, classes: Array, most: int) -> Array:
    """The paper's rule: the whole tree if it has few enough leaves, or else its first three levels."""
    from sklearn.tree import DecisionTreeClassifier

    distinct, ranks = np.unique(held, return_inverse=True)  # ranks survive the tree's cast to float32
    for limits in ({"max_leaf_nodes": most + 1}, {"max_leaf_nodes": most, "max_depth": _TREE_DEPTH}):
        tree = DecisionTreeClassifier(criterion="entropy", random_state=0, **limits).fit(ranks[:, None], classes).tree_
        if tree.n_leaves <= most:
            break
    return np.asarray(distinct[np.ceil(tree.threshold[tree.feature >= 0]).astype(np.intp)])
