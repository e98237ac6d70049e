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

MAX_BINS = 8  # for a number, including the bin for a missing one
MAX_VALUES = 50  # for a category
_TREE_DEPTH = 3


@dataclass(frozen=True, eq=False)
class Parameter:
    """A column, cut into bins. A piece is a range of a number or one level of a category."""

    position: int  # of the column
    pieces: Pieces
    bins: Array  # (pieces,): the bin of each piece; only a category's rare levels share one
    points: Array | None = None  # where set, the only numbers that a test may hold, one to a bin

    @property
    def size(self) -> int:
        """The number of bins."""
        return int(self.bins.max()) + 1

    def bins_of(self, values: Array) -> Array:
        """The bin of each of the column's encoded values."""
        return np.asarray(self.bins[self.pieces.of(values)])

    def conditions(self) -> list[str]:
        return [self.condition(bin_number) for bin_number in range(self.size)]

    def condition(self, bin_number: int) -> str:
        """One bin in the language of the constraints."""
        name = quoted(self.pieces.column.name, "`")
        if self.pieces.column.numeric:
            return self._numeric_condition(name, bin_number)
        return self._category_condition(name, bin_number)

    def _category_condition(self, name: str, bin_number: int) -> str:
        codes = np.flatnonzero(self.bins == bin_number).tolist()
        levels = [self.pieces.column.value_of(code) for code in codes]
        texts = [quoted(spelling(level), "'") for level in levels if level is not None]
        if not texts:
            return f"{name} is missing"
        test = f"{name} = {texts[0]}" if len(texts) == 1 else f"{name} in [{', '.join(texts)}]"
        if None in levels:
            return f"({test} or {name} is missing)"
        return test

    def _numeric_condition(self, name: str, bin_number: int) -> str:
        start = self.pieces.starts[bin_number]
        if np.isnan(start):
            return f"{name} is missing"
        if self.points is not None:
            return f"{name} = {spelling(self.points[bin_number])}"
        end = np.append(self.pieces.starts, np.nan)[bin_number + 1]
        if np.isnan(end):
            return f"{name} >= {spelling(start)}"
        if self.pieces.column.kind == "integer" and end == start + 1:
            return f"{name} = {spelling(start)}"
        if bin_number == 0:
            return f"{name} < {spelling(end)}"
        return f"{spelling(start)} <= {name} < {spelling(end)}"


def parameter_model(
    space: Space,
    data: Rows | None,
    targets: Array | None,
    max_values: int = MAX_VALUES,
    constrained: Collection[int] = (),
) -> list[Parameter]:
    """One parameter for each protected column, and for each other that the model reads and that can vary.

    `constrained` are the columns that a link or a declared constraint names.
    """
    attributes = space.twins.attributes
    compared_values = {attribute.position: attribute.values for attribute in attributes if not attribute.window}
    parameters = []
    for position in _tested_columns(space):
        column = space.schema.columns[position]
        real_values = None if data is None else data[:, position]
        compared = compared_values.get(position)
        if column.numeric:
            # A constraint may call for a number that the data lacks.
            keep_to_data = data is not None and position not in constrained
            parameter = _number(position, column, real_values, targets, compared, keep_to_data=keep_to_data)
        else:
            # The levels of a protected column are never grouped.
            parameter = _category(position, column, real_values, max_values if compared is None else None)
        parameters.append(parameter)
    return parameters


def _tested_columns(space: Space) -> list[int]:
    schema = space.schema
    may_be_missing = np.array([column.missing for column in schema.columns])
    can_vary = (schema.span > 0) | may_be_missing
    tested = schema.is_read & ~schema.is_carried & can_vary
    tested[[column for link in space.twins.row_links if link.fixes_its_columns for column in link.columns]] = False
    tested[space.twins.protected] = True
    positions: list[int] = np.flatnonzero(tested).tolist()
    return positions


def _category(position: int, column: Column, real_values: Array | None, most_bins: int | None) -> Parameter:
    """A bin for each level. If those are too many, the rarest levels share the last bin."""
    pieces = pieces_at(column, [])
    if most_bins is None or len(pieces) <= most_bins:
        return Parameter(position, pieces, np.arange(len(pieces)))
    if real_values is None:
        counts = np.zeros(len(pieces), dtype=np.intp)
    else:
        counts = np.bincount(pieces.of(real_values), minlength=len(pieces))
    commonest_first = np.argsort(-counts, kind="stable")
    common = np.sort(commonest_first[: most_bins - 1])
    bins = np.full(len(pieces), len(common))
    bins[common] = np.arange(len(common))
    return Parameter(position, pieces, bins)


def _number(
    position: int,
    column: Column,
    real_values: Array | None,
    targets: Array | None,
    compared: Array | None,
    *,
    keep_to_data: bool,
) -> Parameter:
    """A bin for each distinct value if there are few, and otherwise ranges.

    `compared` holds the values that twins take, if the column is protected. With `keep_to_data`, the tests of a
    column with few distinct values hold only those.
    """
    most_bins = MAX_BINS - 1 if column.missing else MAX_BINS
    if compared is not None:
        compared = _within_range(compared, column)

    classes = None
    if real_values is not None and not np.isnan(real_values).all():
        present = ~np.isnan(real_values)
        values = real_values[present]
        classes = None if targets is None else targets[present]
    elif compared is not None:
        values = compared
    else:
        values = _evenly_spaced(column, most_bins)

    distinct = np.unique(values) if compared is None else compared
    points = None
    if len(distinct) > most_bins:
        edges = _edges(values, classes, most_bins)
    else:
        edges = distinct[1:]
        if compared is not None or (keep_to_data and len(distinct) > 1):
            points = distinct
    pieces = pieces_at(column, edges)
    return Parameter(position, pieces, np.arange(len(pieces)), points)


def _within_range(values: Array, column: Column) -> Array:
    """The values within the column's range, or all of them if none is."""
    inside = (values >= column.low) & (values <= column.high)
    return values[inside] if inside.any() else values


def _evenly_spaced(column: Column, count: int) -> Array:
    """The first value of each of `count` equal parts of the column's range."""
    if column.kind == "integer":
        return np.floor(np.linspace(column.low, column.high + 1, count, endpoint=False))
    return np.linspace(column.low, column.high, count, endpoint=False).round(column.decimals)


def _edges(values: Array, classes: Array | None, most_bins: int) -> Array:
    """The first value of each bin but the lowest. Bins part the true classes if they can, and else the rows evenly."""
    if classes is not None:
        known = classes >= 0
        if known.any():
            edges = _entropy_edges(values[known], classes[known], most_bins)
            if len(edges):
                return edges
    return _even_share_edges(values, most_bins)


def _entropy_edges(values: Array, classes: Array, most_bins: int) -> Array:
    """As in the paper, a decision tree's splits: all if it has few enough leaves, or else its first three levels."""
    from sklearn.tree import DecisionTreeClassifier

    # The tree casts its input to float32, which could merge close values. It cannot merge their ranks.
    distinct, ranks = np.unique(values, return_inverse=True)
    classifier = DecisionTreeClassifier(criterion="entropy", random_state=0, max_leaf_nodes=most_bins + 1)
    tree = classifier.fit(ranks[:, None], classes).tree_
    if tree.n_leaves > most_bins:
        classifier.set_params(max_leaf_nodes=most_bins, max_depth=_TREE_DEPTH)
        tree = classifier.fit(ranks[:, None], classes).tree_
    thresholds = tree.threshold[tree.feature >= 0]
    return np.asarray(distinct[np.ceil(thresholds).astype(np.intp)])


def _even_share_edges(values: Array, most_bins: int) -> Array:
    """Each bin takes an even share of the rows that are left, so that a very common value costs only one bin."""
    distinct, counts = np.unique(values, return_counts=True)
    rows_below = np.cumsum(counts) - counts
    edges = []
    start = 0  # the current bin's first value, by its place in `distinct`
    for bins_left in range(most_bins, 1, -1):
        if start + 1 == len(distinct):
            break
        rows_left = len(values) - rows_below[start]
        aim = rows_below[start] + rows_left / bins_left
        misses = np.abs(rows_below[start + 1 :] - aim)
        start += 1 + int(misses.argmin())
        edges.append(start)
    return np.asarray(distinct[edges])
