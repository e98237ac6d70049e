"""Proxies: how well the model's other columns predict each protected one, and which do."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.domain.realism.conditional import Binned
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.measure.groups import groups_of
from evenhand.measure.quality import auc
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

STRONG = 0.7
_ROWS = 8000
_MIN_GROUP_ROWS = 15
_MAX_GROUPS = 5
_MAX_COLUMNS = 20
_NAMED = 5


def proxies(schema: Schema, twins: Twins, rows: Rows) -> list[dict[str, Any]]:
    """An AUC of 0.5 means that the columns say nothing about the attribute, and 1 that they give it away.

    Boosted trees learn on one half of the rows and are scored on the other, each group against the rest, weighted
    by its size. Protected columns and declared links are left out.
    """
    columns = np.setdiff1d(np.flatnonzero(schema.is_read & ~schema.is_carried), twins.columns)
    rows = rows[stream(0, "proxies").permutation(len(rows))[:_ROWS]]
    if not len(columns) or len(rows) < 4 * _MIN_GROUP_ROWS:
        return []
    classes = Binned(schema, rows, columns).coarse(rows).astype(int)
    half = len(rows) // 2
    found = []
    for attribute in twins.attributes:
        groups, _ = groups_of(attribute.column, rows[:, attribute.position])
        sizes = np.minimum(*(np.bincount(part, minlength=groups.max() + 1) for part in (groups[:half], groups[half:])))
        common = [group for group in np.argsort(-sizes, kind="stable")[:_MAX_GROUPS] if sizes[group] >= _MIN_GROUP_ROWS]
        if len(common) < 2:
            continue
        members = [groups == group for group in common[: 1 if groups.max() == 1 else None]]
        weights = [member.sum() for member in members]
        alone = np.average([[_alone(column, member, half) for column in classes.T] for member in members], 0, weights)
        ranked = np.argsort(-alone, kind="stable")
        together = np.average(
            [_together(classes[:, ranked[:_MAX_COLUMNS]], member, half) for member in members], 0, weights
        )
        named = [
            {"column": schema.names[columns[at]], "auc": float(alone[at])} for at in ranked[:_NAMED] if alone[at] > 0.55
        ]
        found.append({"protected": attribute.name, "auc": float(max(together, alone.max())), "columns": named})
    return found


def _alone(column: Array, member: Array, half: int) -> float:
    hits, counts = (np.bincount(column[:half], weights, column.max() + 1) for weights in (member[:half], None))
    return auc(((hits + 5 * member[:half].mean()) / (counts + 5))[column[half:]], member[half:]) or 0.5


def _together(classes: Array, member: Array, half: int) -> float:
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits

    trees = HistGradientBoostingClassifier(learning_rate=0.25, max_iter=25, max_leaf_nodes=12, random_state=0)
    with threadpool_limits(1, "openmp"):  # on so few rows, threads only wait for each other
        return auc(trees.fit(classes[:half], member[:half]).decision_function(classes[half:]), member[half:]) or 0.5
