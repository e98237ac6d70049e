"""How plausible a generated row is, on a scale that real rows set."""

from __future__ import annotations

import numpy as np

from evenhand.domain.realism.conditional import Binned, affordable_rows, grow, leaves
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

MIN_ROWS = 100
PASS_RATE = 0.95
_CALIBRATION_ROWS = 5000
_LEAF_ROWS = 40


class Realism:
    """A tree for each column says how likely its value is, given the row's other values.

    A row is judged on the product of those chances and on its least expected value. Its score is the share of
    real rows, unseen by the trees, that do no better: 0.5 is typical, and 0 is stranger than any of them.
    """

    def __init__(self, schema: Schema, rows: Rows) -> None:
        columns = np.flatnonzero(schema.is_usable)
        rows = rows[stream(0, "realism").permutation(len(rows))]
        held = min(len(rows) // 3, _CALIBRATION_ROWS)
        fitted = rows[held:][: affordable_rows(len(columns))]
        self._binned = binned = Binned(schema, fitted, columns)
        classes = binned.coarse(fitted)
        self._parts = []
        for place, at in enumerate(columns.tolist()):
            predictors = binned.predictors(place, np.delete(np.arange(len(columns)), place))
            tree = grow(classes, place, predictors, _LEAF_ROWS)
            fine = np.bincount(binned.fine(fitted, at), minlength=len(binned.classes[at])) + 0.05
            coarse = np.bincount(binned.classes[at], fine) + 1e-9
            counts = np.zeros((tree.node_count, len(coarse)))
            np.add.at(counts, (leaves(tree, classes, predictors), classes[:, place].astype(int)), 1)
            # One row of a rare value in a leaf is chance, which a search would seek out. Its weight goes to all values.
            shared = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1) * coarse / coarse.sum()
            chances = (np.maximum(counts - 1, 0) + shared) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
            self._parts.append((tree, predictors, np.log(chances), np.log(fine / coarse[binned.classes[at]])))
        self._scales = np.sort(self._evidence(rows[:held]), axis=1)
        self._scale = np.sort(self._weaker(rows[:held]))
        # Two and a half standard errors of room, so that the pass rate holds on other rows too.
        self.least = max(0, 1 - PASS_RATE - 2.5 * np.sqrt(PASS_RATE * (1 - PASS_RATE) / held))

    def _evidence(self, rows: Rows) -> Array:
        classes = self._binned.coarse(rows)
        logs = np.empty((len(self._parts), len(rows)))
        for place, (tree, predictors, of_class, within_class) in enumerate(self._parts):
            logs[place] = of_class[leaves(tree, classes, predictors), classes[:, place].astype(np.intp)]
            logs[place] += within_class[self._binned.fine(rows, int(self._binned.columns[place]))]
        return np.array([logs.sum(axis=0), logs.min(axis=0)])

    def _weaker(self, rows: Rows) -> Array:
        ranks = [
            np.searchsorted(scale, values, "right")
            for scale, values in zip(self._scales, self._evidence(rows), strict=True)
        ]
        return np.asarray(np.minimum(*ranks))

    def score(self, rows: Rows) -> Array:
        return np.asarray(np.searchsorted(self._scale, self._weaker(rows), "right") / len(self._scale))

    def passes(self, rows: Rows) -> Array:
        return np.asarray(self.score(rows) > self.least)
