"""Figures for each protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.figures import Measured
from evenhand.measure.flips import entries
from evenhand.measure.groups import Grouping, flips_by_group, grouping, intersection
from evenhand.numerics.arrays import Array
from evenhand.summary import AuditFigures, EntryFigures, Gaps, GroupMeasure, GroupRates, Groups


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    listed = rates_by_group(audit.plan.twins, results.protected, results.decisions, audit.truth, audit.rule.positive)
    return {"groups": listed}


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    attributes = audit.plan.twins.attributes
    if entry == len(attributes):  # all attributes together
        return {}
    return {"groups": flips_by_group(attributes[entry].column, audit.results, entry, audit.rule.favoured)}


def rates_by_group(
    twins: Twins, protected: Array, decisions: Array, truth: Array | None, positive: int | None
) -> list[Groups]:
    """For each attribute, and then for their intersection. `protected` is rows by attributes."""
    groupings = [grouping(attribute.column, protected[:, at]) for at, attribute in enumerate(twins.attributes)]
    if len(groupings) > 1:
        groupings.append(intersection(groupings))
    measures = _measures(decisions, truth, positive)
    return [_rates(names, groups, measures) for names, groups in zip(entries(twins), groupings, strict=True)]


def _measures(decisions: Array, truth: Array | None, positive: int | None) -> dict[GroupMeasure, tuple[Array, Array]]:
    """Each rate that can be known, as the rows that count as hits and the rows among which they are counted."""
    measures: dict[GroupMeasure, tuple[Array, Array]] = {}
    approved = decisions == positive
    if positive is not None:
        measures["approval"] = approved, np.ones(len(decisions), dtype=bool)
    if truth is not None:
        measures["accuracy"] = decisions == truth, truth >= 0
    if truth is not None and positive is not None:
        measures["true_positive_rate"] = approved, truth == positive
        measures["false_positive_rate"] = approved, (truth >= 0) & (truth != positive)
    return measures


def _rates(protected: list[str], groups: Grouping, measures: dict[GroupMeasure, tuple[Array, Array]]) -> Groups:
    listed: list[GroupRates] = [
        {"group": name, "rows": int(size)} for name, size in zip(groups.names, groups.sizes(), strict=True)
    ]
    gaps: Gaps = {}
    for key, (hits, among) in measures.items():
        counts = zip(groups.totals(hits & among), groups.totals(among), strict=True)
        shares = [float(count / total) if total else None for count, total in counts]
        for group, share in zip(listed, shares, strict=True):
            group[key] = share
        if known := [share for share in shares if share is not None]:
            gaps[key] = max(known) - min(known)
    return {"protected": protected, "groups": listed, "gaps": gaps}
