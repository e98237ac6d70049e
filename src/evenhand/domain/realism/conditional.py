"""Decision trees that predict one column from others. The realism score and the synthesiser both rest on them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.cuts import Cuts

# The columns of `ColumnTree.nodes`. A row goes left if its class at the place PREDICTOR is at most HIGHEST_LEFT.
PREDICTOR = 0
HIGHEST_LEFT = 1
LEFT = 2
RIGHT = 3
NO_CHILD = -1  # as in scikit-learn

_MAX_CLASSES = 24
_QUANTILES = 13  # cut a number that has too many values for a class each
_EVEN_EDGES = 24
_MAX_PREDICTORS = 16

_WORK = 4_000_000  # rows times columns times predictors, which bounds the time that all trees take
_MIN_AFFORDABLE_ROWS = 2000

_COLUMNS_IN_BLOCK = 512  # predictors come from a column's own block, since comparing all pairs would be quadratic
_ASSOCIATION_ROWS = 3000
_ASSOCIATION_CLASSES = 6
_DEVIATION_FLOOR = 0.05  # keeps a very rare class from looking strongly correlated


def affordable_rows(column_count: int) -> int:
    """How many rows there is time for, when a tree is grown for each column."""
    work_per_row = column_count * min(column_count, _MAX_PREDICTORS)
    return max(_MIN_AFFORDABLE_ROWS, _WORK // max(work_per_row, 1))


class Binned:
    """Cuts columns into fine bins, and groups those bins into the few coarse classes that a tree predicts.

    `columns` holds positions in the schema, and a column's place is its index in `columns`. `class_of_bin` gives the
    class of each fine bin, by position.
    """

    def __init__(self, schema: Schema, rows: Rows, columns: Array) -> None:
        self.columns = columns
        self.class_of_bin: dict[int, Array] = {}
        self._edges: dict[int, Array] = {}  # of the fine bins of each number
        for position in columns:
            values = rows[:, position]
            values = values[np.isfinite(values)]
            if schema.is_category[position]:
                self.class_of_bin[position] = _classes_of_levels(values, len(schema.columns[position].values))
            else:
                self._edges[position], self.class_of_bin[position] = _bins_of_number(values)
        self._rows_for_association = rows[:_ASSOCIATION_ROWS]

    def fine(self, rows: Rows, position: int) -> Array:
        """Each row's fine bin in one column, shape (rows,). A category has a bin for each level."""
        values = rows[:, position]
        if position not in self._edges:
            return values.astype(np.intp)
        edges = self._edges[position]
        missing_bin = len(edges) + 1
        return np.where(np.isnan(values), missing_bin, np.searchsorted(edges, values))

    def coarse(self, rows: Rows) -> Array:
        """Each row's classes, shape (rows, places). They are float32, which scikit-learn's trees need."""
        classes = [self.class_of_bin[position][self.fine(rows, position)] for position in self.columns]
        return np.column_stack(classes).astype(np.float32)

    def predictors(self, target: int, among: Array) -> Array:
        """The places, out of `among`, of the columns that say most about the one at place `target`."""
        if len(self.columns) <= _MAX_PREDICTORS:
            return among
        block, own = divmod(target, _COLUMNS_IN_BLOCK)
        first = block * _COLUMNS_IN_BLOCK
        in_block = among[(among >= first) & (among < first + _COLUMNS_IN_BLOCK)]
        strongest_first = np.argsort(-self._associations[block][own, in_block - first], kind="stable")
        return np.sort(in_block[strongest_first[:_MAX_PREDICTORS]])

    def cuts(self) -> Cuts:
        """Gives the fine bins of all columns at once, but numbered as `by_cut` expects."""
        levels = {position: np.arange(len(classes), dtype=float) for position, classes in self.class_of_bin.items()}
        return Cuts([self._edges.get(position, levels[position]) for position in self.columns])

    def by_cut(self, position: int, by_fine_bin: Array) -> Array:
        """A column's table of fine bins, rearranged for the bins that `cuts` gives, where missing values come first."""
        if position in self._edges:
            return np.roll(by_fine_bin, 1)
        return np.pad(by_fine_bin, 1, mode="edge")  # no code is missing, or above the last

    @cached_property
    def _associations(self) -> list[Array]:
        classes = self.coarse(self._rows_for_association)
        starts = range(0, len(self.columns), _COLUMNS_IN_BLOCK)
        return [_association(classes[:, start : start + _COLUMNS_IN_BLOCK]) for start in starts]


def _classes_of_levels(codes: Array, level_count: int) -> Array:
    """The class of each level. The commonest levels get one each, and the rest share the last."""
    counts = np.bincount(codes.astype(int), minlength=level_count)
    commonest_first = np.argsort(-counts, kind="stable")
    rank_of_level = np.argsort(commonest_first)
    return np.minimum(rank_of_level, _MAX_CLASSES - 1)


def _bins_of_number(values: Array) -> tuple[Array, Array]:
    """The upper edges of the fine bins, and the class of each bin.

    Two more bins follow the last edge. One holds larger values, and joins the top class. The other holds missing
    values, and is a class of its own.
    """
    distinct = np.unique(values) if len(values) else np.zeros(1)
    if len(distinct) < _MAX_CLASSES:
        class_edges = distinct
    else:
        class_edges = np.unique(np.quantile(values, np.linspace(0, 1, _QUANTILES), method="lower"))
    edges = np.union1d(class_edges, np.linspace(distinct[0], distinct[-1], _EVEN_EDGES))
    top_class = len(class_edges) - 1
    missing_class = len(class_edges)
    return edges, np.append(np.searchsorted(class_edges, edges), [top_class, missing_class])


def _association(classes: Array) -> Array:
    """For each two columns, the strongest correlation between a common class of each. Shape (places, places).

    The figures are only ranked, so they are not divided by the number of rows.
    """
    blocks = []
    for column in classes.T:
        counts = np.bincount(column.astype(int), minlength=_ASSOCIATION_CLASSES)
        commonest = np.argsort(-counts)[:_ASSOCIATION_CLASSES]
        blocks.append(column[:, None] == commonest)
    indicators = np.hstack(blocks, dtype=np.float32)
    standardised = (indicators - indicators.mean(axis=0)) / (indicators.std(axis=0) + _DEVIATION_FLOOR)
    correlations = np.abs(standardised.T @ standardised)
    places = classes.shape[1]
    by_column = correlations.reshape(places, _ASSOCIATION_CLASSES, places, _ASSOCIATION_CLASSES)
    strongest: Array = by_column.max(axis=(1, 3))
    return strongest


class ColumnTree:
    """Sorts rows into leaves, within which the column at place `target` is as uniform as the predictors can make it.

    `classes` is always the result of `Binned.coarse`. Each leaf holds at least `leaf_rows` of the rows it grew on.
    """

    def __init__(self, classes: Array, target: int, predictors: Array, leaf_rows: int) -> None:
        from sklearn.tree import DecisionTreeClassifier

        self._predictors = predictors
        learner = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf_rows, random_state=0)
        learner.fit(self._inputs(classes), classes[:, target].astype(int))
        self._tree = learner.tree_
        self.node_count: int = self._tree.node_count

    def leaves(self, classes: Array) -> Array:
        """The node that each row ends in, shape (rows,)."""
        return np.asarray(self._tree.apply(self._inputs(classes)))

    def nodes(self) -> Array:
        """The tree for a compiled loop, shape (nodes, 4). A leaf has no children, and so NO_CHILD for both."""
        tree = self._tree
        nodes = np.zeros((tree.node_count, 4), dtype=np.int32)
        is_split = tree.children_left != NO_CHILD
        nodes[is_split, PREDICTOR] = self._predictors[tree.feature[is_split]]
        nodes[:, HIGHEST_LEFT] = np.floor(tree.threshold)
        nodes[:, LEFT] = tree.children_left
        nodes[:, RIGHT] = tree.children_right
        return nodes

    def _inputs(self, classes: Array) -> Array:
        if not len(self._predictors):
            # A tree needs some input. A constant one gives it a single leaf.
            return np.zeros((len(classes), 1), np.float32)
        return np.ascontiguousarray(classes[:, self._predictors])
