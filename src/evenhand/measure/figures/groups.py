"""Figures for each protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.figures import Measured
from evenhand.measure.figures.quality import like_for_like
from evenhand.measure.flips import entries
from evenhand.measure.groups import Grouping, flips_by_group, grouping, intersection
from evenhand.measure.impact import number
from evenhand.measure.members import Members, members_of_entries
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.summary.basics import GroupMeasure
from evenhand.summary.figures import AuditFigures, EntryFigures, Gaps, GroupRates, Groups

_Measures = dict[GroupMeasure, tuple[Array, Array | None]]
"""Each figure that can be known, as what is averaged and the rows among which it is. None stands for all rows."""


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    measures = _measures(audit.rule, Answers(results.decisions, results.scores), audit.truth)
    return {"groups": _tables(audit.plan.twins, audit.members, measures, results.weights)}


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    if entry < len(audit.tested_groups):
        return {"groups": flips_by_group(audit.tested_groups[entry], audit.results, entry, audit.rule)}
    members = audit.members[entry]
    are_known = members.chances is None
    groups = Grouping(members.class_of_row, members.names) if are_known else intersection(audit.tested_groups)
    return {"combinations": flips_by_group(groups, audit.results, entry, audit.rule)}


def rates_by_group(
    twins: Twins,
    protected: Array,
    answers: Answers,
    truth: Array | None,
    rule: DecisionRule,
    weights: Array | None = None,
) -> list[Groups]:
    """For each attribute, and then for their intersection. `protected` is rows by attributes."""
    groupings = [grouping(attribute.column, protected[:, at]) for at, attribute in enumerate(twins.attributes)]
    return _tables(twins, members_of_entries(groupings), _measures(rule, answers, truth), weights)


def _measures(rule: DecisionRule, answers: Answers, truth: Array | None) -> _Measures:
    if isinstance(rule, ToleranceRule):
        assert answers.scores is not None
        return {"mean_output": (answers.scores, None)}
    measures: _Measures = {}
    approved = rule.approves(answers.decisions)
    if rule.approved:
        measures["approval"] = approved, None
    if truth is not None:
        measures["accuracy"] = np.equal(*like_for_like(rule, answers.decisions, truth)), truth >= 0
    if truth is not None and rule.approved:
        deserving = rule.by_class.approves(truth)
        measures["true_positive_rate"] = approved, deserving
        measures["false_positive_rate"] = approved, (truth >= 0) & ~deserving
    return measures


def _tables(twins: Twins, by_entry: list[Members], measures: _Measures, weights: Array | None) -> list[Groups]:
    return [_rates(names, members, measures, weights) for names, members in zip(entries(twins), by_entry, strict=True)]


def _rates(protected: list[str], members: Members, measures: _Measures, weights: Array | None) -> Groups:
    listed: list[GroupRates] = [
        {"group": name, "rows": round(size)} for name, size in zip(members.names, members.sizes.tolist(), strict=True)
    ]
    gaps: Gaps = {}
    for key, (values, among) in measures.items():
        shares = [number(share) for share in members.means(values, among, weights).tolist()]
        for group, share in zip(listed, shares, strict=True):
            group[key] = share
        if known := [share for share in shares if share is not None]:
            gaps[key] = max(known) - min(known)
    return {"protected": protected, "groups": listed, "gaps": gaps}
