"""How likely each of a row's values is, given its others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.realism.conditional import HIGHEST_LEFT, LEFT, NO_CHILD, PREDICTOR, Binned, ColumnTree
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled
from evenhand.numerics.threads import on_threads

_LEAF_ROWS = 40
_PRIOR_BIN_ROWS = 0.05  # added to each fine bin, so that an empty one is unlikely but not impossible
_TINY = 1e-9  # guards the logarithm of a class that has no bin
_CELLS_IN_CACHE = 2**16
_ROWS_ABREAST = 32  # that go down a tree together, so that the processor can wait for all of their nodes at once


class _Tables(NamedTuple):
    """What is learnt of one column, or of all of them end to end. A chance is held as its logarithm."""

    nodes: Array  # see `ColumnTree.nodes`
    class_chances: Array  # (classes, nodes), flattened
    class_of_bin: Array
    bin_chances: Array  # of each bin, within its class


class RowChances:
    """A value's chance is that of its class, in the row's leaf of the column's tree, times that of its bin."""

    def __init__(self, schema: Schema, rows: Rows, columns: Array, threads: int | None) -> None:
        binned = Binned(schema, rows, columns)
        classes = binned.coarse(rows)
        places = np.arange(len(columns))
        predictors = [binned.predictors(place, np.delete(places, place)) for place in range(len(columns))]

        def learn(place: int) -> _Tables:
            return _learn_column(binned, rows, classes, place, predictors[place])

        by_column = on_threads(learn, range(len(columns)), threads)
        self._columns = columns
        self._cuts = binned.cuts()
        self._tables = tuple(np.concatenate(parts) for parts in zip(*by_column, strict=True))
        sizes = [(len(own.nodes), len(own.class_chances), len(own.class_of_bin)) for own in by_column]
        self._starts = np.cumsum([(0, 0, 0), *sizes], axis=0)

    def totals_and_minima(self, rows: Rows) -> tuple[Array, Array]:
        """For each row, the sum and the least of the logarithms of its values' chances."""
        totals = np.zeros(len(rows))
        minima = np.zeros(len(rows))
        places = np.arange(len(self._columns))
        work = (np.empty((len(places), _ROWS_ABREAST), dtype=np.uint8), np.empty(_ROWS_ABREAST, dtype=np.int64))
        block_rows = max(_ROWS_ABREAST, _CELLS_IN_CACHE // max(1, len(places)))
        for start in range(0, len(rows) if len(places) else 0, block_rows):
            block = slice(start, start + block_rows)
            bins = self._cuts.bins(rows[block], self._columns, places)
            _add_chances(totals[block], minima[block], bins, self._tables, self._starts, work)
        return totals, minima


def _learn_column(binned: Binned, rows: Rows, classes: Array, place: int, predictors: Array) -> _Tables:
    """`classes` is `binned.coarse(rows)`."""
    position = int(binned.columns[place])
    tree = ColumnTree(classes, place, predictors, _LEAF_ROWS)

    class_of_bin = binned.class_of_bin[position]
    bin_sizes = np.bincount(binned.fine(rows, position), minlength=len(class_of_bin)) + _PRIOR_BIN_ROWS
    class_sizes = np.bincount(class_of_bin, weights=bin_sizes) + _TINY
    counts = np.zeros((tree.node_count, len(class_sizes)))
    np.add.at(counts, (tree.leaves(classes), classes[:, place].astype(int)), 1)
    return _Tables(
        nodes=tree.nodes(),
        class_chances=np.log(_smoothed_shares(counts, class_sizes)).T.ravel(),
        class_of_bin=binned.by_cut(position, class_of_bin).astype(np.uint8),
        bin_chances=binned.by_cut(position, np.log(bin_sizes / class_sizes[class_of_bin])),
    )


def _smoothed_shares(counts: Array, class_sizes: Array) -> Array:
    """The chance of each class in each leaf, from `counts` of the same shape (nodes, classes).

    A single row of a rare class in a leaf may be an accident, and a search would seek such accidents out. So each
    class in a leaf gives up one row, and those rows are shared among all classes by their overall size.
    """
    kept = np.maximum(counts - 1, 0)
    given_up = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
    received = given_up * class_sizes / class_sizes.sum()
    leaf_sizes = np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shares: Array = (kept + received) / leaf_sizes
    return shares


@compiled
def _add_chances(
    totals: Array, minima: Array, bins: Array, tables: tuple[Array, ...], starts: Array, work: tuple[Array, Array]
) -> None:
    """`starts` has, for each column, where its nodes, its class chances and its bins start in the `_Tables`."""
    nodes, class_chances, class_of_bin, bin_chances = tables
    classes, reached = work
    for first_row in range(0, len(bins), _ROWS_ABREAST):
        count = min(_ROWS_ABREAST, len(bins) - first_row)
        for row in range(count):
            for place in range(bins.shape[1]):
                classes[place, row] = class_of_bin[starts[place, 2] + bins[first_row + row, place]]
        for place in range(bins.shape[1]):
            root = starts[place, 0]
            for row in range(count):
                reached[row] = 0
            is_moving = True
            while is_moving:
                is_moving = False
                for row in range(count):
                    node = np.uint64(root + reached[row])
                    goes_right = classes[np.uint64(nodes[node, PREDICTOR]), row] > nodes[node, HIGHEST_LEFT]
                    child = nodes[node, np.uint64(LEFT + goes_right)]
                    # A child's number is higher than its parent's, and NO_CHILD is lower than any.
                    reached[row] = max(reached[row], child)
                    is_moving |= child != NO_CHILD
            node_count = starts[place + 1, 0] - root
            for row in range(count):
                chance = class_chances[starts[place, 1] + classes[place, row] * node_count + reached[row]]
                chance += bin_chances[starts[place, 2] + bins[first_row + row, place]]
                totals[first_row + row] += chance
                minima[first_row + row] = min(minima[first_row + row], chance)
