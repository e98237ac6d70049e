"""How plausible a generated row is, on a scale that real rows set."""

from __future__ import annotations

import numpy as np

from evenhand.domain.realism.conditional import Binned, ColumnTree, affordable_rows
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

MIN_ROWS = 100
PASS_RATE = 0.95  # at least this share of real rows should pass

_SAFETY_MARGIN = 2.5  # in standard errors, so that the pass rate holds on other real rows too
_MAX_HELD_OUT = 5000
_LEAF_ROWS = 40
_PRIOR_BIN_ROWS = 0.05  # added to each fine bin, so that an empty one is unlikely but not impossible
_TINY = 1e-9  # guards the logarithm of a class that has no bin


class Realism:
    """Scores rows by how much they look like the real ones.

    A tree for each column says how likely its value is, given the row's other values. A row is ranked among real
    rows, unseen by the trees, in two ways: by the product of those chances, and by the smallest. The worse rank counts.
    Its score is the share of those real rows that do no better: 0.5 is typical, and 0 is stranger than any of them.
    """

    def __init__(self, schema: Schema, rows: Rows) -> None:
        columns = np.flatnonzero(schema.is_usable)
        shuffled = rows[stream(0, "realism").permutation(len(rows))]
        held_count = min(len(rows) // 3, _MAX_HELD_OUT)
        held_out = shuffled[:held_count]
        training = shuffled[held_count:][: affordable_rows(len(columns))]

        self._binned = Binned(schema, training, columns)
        classes = self._binned.coarse(training)
        self._columns = [_ColumnChances(self._binned, training, classes, place) for place in range(len(columns))]

        log_chances = self._log_chances(held_out)
        self._real_totals = np.sort(log_chances.sum(axis=0))
        self._real_minima = np.sort(log_chances.min(axis=0))
        self._real_ranks = np.sort(self._worse_rank(log_chances))

        standard_error = np.sqrt(PASS_RATE * (1 - PASS_RATE) / held_count)
        self._pass_mark = max(0, 1 - PASS_RATE - _SAFETY_MARGIN * standard_error)

    def score(self, rows: Rows) -> Array:
        """Each row's score between 0 and 1, shape (rows,)."""
        ranks = self._worse_rank(self._log_chances(rows))
        no_better = np.searchsorted(self._real_ranks, ranks, side="right")
        return np.asarray(no_better / len(self._real_ranks))

    def passes(self, rows: Rows) -> Array:
        """Which rows are plausible, shape (rows,)."""
        return np.asarray(self.score(rows) > self._pass_mark)

    def _log_chances(self, rows: Rows) -> Array:
        """The logarithm of each value's chance, shape (columns, rows)."""
        classes = self._binned.coarse(rows)
        log_chances = np.empty((len(self._columns), len(rows)))
        for place, column in enumerate(self._columns):
            log_chances[place] = column.log_chances(rows, classes)
        return log_chances

    def _worse_rank(self, log_chances: Array) -> Array:
        by_total = np.searchsorted(self._real_totals, log_chances.sum(axis=0), side="right")
        by_minimum = np.searchsorted(self._real_minima, log_chances.min(axis=0), side="right")
        return np.asarray(np.minimum(by_total, by_minimum))


class _ColumnChances:
    """How likely one column's value is: the chance of its class in the row's leaf, times that of its bin in the class.

    `classes` is always `binned.coarse(rows)`.
    """

    def __init__(self, binned: Binned, rows: Rows, classes: Array, place: int) -> None:
        self._binned = binned
        self._place = place
        self._position = int(binned.columns[place])
        other_places = np.delete(np.arange(len(binned.columns)), place)
        self._tree = ColumnTree(classes, place, binned.predictors(place, other_places), _LEAF_ROWS)

        class_of_bin = binned.class_of_bin[self._position]
        bin_sizes = np.bincount(binned.fine(rows, self._position), minlength=len(class_of_bin)) + _PRIOR_BIN_ROWS
        class_sizes = np.bincount(class_of_bin, weights=bin_sizes) + _TINY
        self._log_bin_chances = np.log(bin_sizes / class_sizes[class_of_bin])

        counts = np.zeros((self._tree.node_count, len(class_sizes)))
        np.add.at(counts, (self._tree.leaves(classes), classes[:, place].astype(int)), 1)
        self._log_class_chances = np.log(_smoothed_shares(counts, class_sizes))

    def log_chances(self, rows: Rows, classes: Array) -> Array:
        """Shape (rows,)."""
        leaves = self._tree.leaves(classes)
        own_classes = classes[:, self._place].astype(np.intp)
        bins = self._binned.fine(rows, self._position)
        return np.asarray(self._log_class_chances[leaves, own_classes] + self._log_bin_chances[bins])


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
