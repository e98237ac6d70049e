"""Proxies: how well the model's other columns predict each protected one, and which of them do."""

from __future__ import annotations

import numpy as np
from threadpoolctl import threadpool_limits

from evenhand.domain.realism.conditional import Binned
from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.measure.figures import Measured
from evenhand.measure.figures.quality import auc
from evenhand.measure.groups import Grouping, grouping
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.summary.figures import AuditFigures, Proxy, ProxyColumn

STRONG = 0.7
"""The AUC from which a proxy is called strong."""

_NO_INFORMATION = 0.5
_WORTH_NAMING = 0.55
_MAX_ROWS = 8000
_MIN_GROUP_ROWS = 15  # in each half
_MAX_GROUPS = 5
_MAX_COLUMNS_TOGETHER = 20
_MAX_NAMED = 5
_PRIOR_ROWS = 5  # a bin's share of members is pulled towards the overall share, as by this many more rows


def measure(audit: Measured) -> AuditFigures:
    rows, _ = audit.sample()
    return {"proxies": proxies(audit.plan.schema, audit.plan.twins, rows)}


def proxies(schema: Schema, twins: Twins, rows: Rows) -> list[Proxy]:
    """An AUC of 0.5 means that the columns say nothing about the attribute, and 1 that they give it away.

    A predictor learns on the first half of the shuffled rows and is scored on the second, for each group against the
    rest, weighted by the group's size. Protected columns and declared links are left out.
    """
    columns = np.setdiff1d(np.flatnonzero(schema.is_usable), twins.columns)
    rows = rows[stream(0, "proxies").permutation(len(rows))[:_MAX_ROWS]]
    if not len(columns) or len(rows) < 4 * _MIN_GROUP_ROWS:
        return []
    bins = Binned(schema, rows, columns).coarse(rows).astype(int)  # rows by columns
    names = [schema.names[column] for column in columns]
    found = []
    for attribute in twins.attributes:
        # A row without a protected value belongs to some group too, so it would count against any good guess.
        codes = rows[:, attribute.position]
        has_value = attribute.column.is_filled(codes)
        memberships = _memberships(grouping(attribute.column, codes[has_value]))
        if memberships:
            found.append(_proxy(attribute.name, memberships, bins[has_value], names))
    if unmeasured := np.setdiff1d(np.flatnonzero(schema.is_read & schema.is_carried), twins.columns).tolist():
        for proxy in found:
            proxy["left_out"] = [schema.names[column] for column in unmeasured]
    return found


def _memberships(groups: Grouping) -> list[Array]:
    """For each of the largest groups, which rows belong to it. Empty unless two groups have enough rows."""
    in_first_half = np.arange(len(groups.of_row)) < len(groups.of_row) // 2
    sizes = np.minimum(groups.totals(in_first_half), groups.totals(~in_first_half))
    largest = [group for group in np.argsort(-sizes, kind="stable")[:_MAX_GROUPS] if sizes[group] >= _MIN_GROUP_ROWS]
    if len(largest) < 2:
        return []
    if len(groups.names) == 2:  # the second group would give the same AUC
        largest = largest[:1]
    return [groups.of_row == group for group in largest]


def _proxy(attribute: str, memberships: list[Array], bins: Array, names: list[str]) -> Proxy:
    weights = [is_member.sum() for is_member in memberships]
    by_group = [[_auc_alone(column, is_member) for column in bins.T] for is_member in memberships]
    alone = np.average(by_group, axis=0, weights=weights)
    ranked = np.argsort(-alone, kind="stable")
    best_columns = bins[:, ranked[:_MAX_COLUMNS_TOGETHER]]
    together = np.average([_auc_together(best_columns, is_member) for is_member in memberships], 0, weights)
    named: list[ProxyColumn] = [
        {"column": names[column], "auc": float(alone[column])}
        for column in ranked[:_MAX_NAMED]
        if alone[column] > _WORTH_NAMING
    ]
    return {"protected": attribute, "auc": float(max(together, alone.max())), "columns": named}


def _auc_alone(bins: Array, is_member: Array) -> float:
    """Predicts membership by the share of members in a row's bin."""
    half = len(bins) // 2
    members = np.bincount(bins[:half], weights=is_member[:half], minlength=bins.max() + 1)
    rows = np.bincount(bins[:half], minlength=bins.max() + 1)
    shares = (members + _PRIOR_ROWS * is_member[:half].mean()) / (rows + _PRIOR_ROWS)
    return auc(shares[bins[half:]], is_member[half:]) or _NO_INFORMATION


def _auc_together(bins: Array, is_member: Array) -> float:
    from sklearn.ensemble import HistGradientBoostingClassifier

    half = len(bins) // 2
    trees = HistGradientBoostingClassifier(learning_rate=0.25, max_iter=25, max_leaf_nodes=12, random_state=0)
    with threadpool_limits(1, "openmp"):  # on so few rows, threads only wait for each other
        trees.fit(bins[:half], is_member[:half])
        return auc(trees.decision_function(bins[half:]), is_member[half:]) or _NO_INFORMATION
