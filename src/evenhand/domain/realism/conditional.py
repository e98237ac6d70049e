"""Decision trees that predict one column from others: what realism and the synthesiser both rest on."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows

_CLASSES = 24
_FINE_BINS = 24
_PREDICTORS = 16
_ASSOCIATION_ROWS = 3000
_WORK = 4_000_000  # rows times columns times predictors, which bounds the time that all trees take


def affordable_rows(columns: int) -> int:
    return max(2000, _WORK // (columns * min(columns, _PREDICTORS) or 1))


class Binned:
    """Each column in fine bins (a category's levels), and in the few coarse classes that a tree predicts."""

    def __init__(self, schema: Schema, rows: Rows, columns: Array) -> None:
        self.columns = columns
        self._edges: dict[int, Array] = {}
        self.classes: dict[int, Array] = {}  # by fine bin
        for at in columns:
            values = rows[:, at][np.isfinite(rows[:, at])]
            if schema.is_category[at]:
                counts = np.bincount(values.astype(int), minlength=len(schema.columns[at].values))
                self.classes[at] = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _CLASSES - 1)
                continue
            distinct = np.unique(values if len(values) else 0)
            coarse = (
                distinct
                if len(distinct) < _CLASSES
                else np.unique(np.quantile(values, np.linspace(0, 1, 13), method="lower"))
            )
            self._edges[at] = np.union1d(coarse, np.linspace(distinct[0], distinct[-1], _FINE_BINS))
            self.classes[at] = np.append(np.searchsorted(coarse, self._edges[at]), [len(coarse) - 1, len(coarse)])
        some = self.coarse(rows[:_ASSOCIATION_ROWS])
        self._association = _association(some) if len(columns) > _PREDICTORS else np.zeros((len(columns),) * 2)

    def fine(self, rows: Rows, at: int) -> Array:
        if at not in self._edges:
            return rows[:, at].astype(np.intp)
        return np.where(np.isnan(rows[:, at]), len(self._edges[at]) + 1, np.searchsorted(self._edges[at], rows[:, at]))

    def coarse(self, rows: Rows) -> Array:
        return np.column_stack([self.classes[at][self.fine(rows, at)] for at in self.columns]).astype(np.float32)

    def predictors(self, target: int, among: Array) -> Array:
        """The places, out of `among`, of the columns that say most about the one at place `target`."""
        return np.sort(among[np.argsort(-self._association[target, among], kind="stable")[:_PREDICTORS]])


def _association(classes: Array) -> Array:
    """For each two columns, the strongest correlation between one's class and the other's."""
    common = [
        classes[:, [at]] == np.argsort(-np.bincount(classes[:, at].astype(int), minlength=6))[:6]
        for at in range(classes.shape[1])
    ]
    indicators = np.hstack(common, dtype=np.float32)
    indicators = (indicators - indicators.mean(axis=0)) / (indicators.std(axis=0) + 0.05)
    strongest: Array = np.abs(indicators.T @ indicators).reshape(classes.shape[1], 6, -1, 6).max(axis=(1, 3))
    return strongest


def grow(classes: Array, target: int, predictors: Array, leaf_rows: int) -> Any:
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=leaf_rows, random_state=0)
    return tree.fit(_inputs(classes, predictors), classes[:, target].astype(int)).tree_


def leaves(tree: Any, classes: Array, predictors: Array) -> Array:
    return np.asarray(tree.apply(_inputs(classes, predictors)))


def _inputs(classes: Array, predictors: Array) -> Array:
    return np.ascontiguousarray(classes[:, predictors]) if len(predictors) else np.zeros((len(classes), 1), np.float32)
