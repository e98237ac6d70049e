"""Figures for each protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.measure.figures.quality import like_for_like
from evenhand.measure.flips import entries
from evenhand.measure.gaps import gaps_between
from evenhand.measure.groups import Grouping, flips_by_group, grouping, intersection
from evenhand.measure.impact import number
from evenhand.measure.members import Members, members_of_entries
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.score_rules import ToleranceRule
from evenhand.summary.basics import GroupMeasure
from evenhand.summary.figures import AuditFigures, EntryFigures, GroupRates, Groups

_Measures = dict[GroupMeasure, tuple[Array, Array | None]]
"""Each figure that can be known, as what is averaged and the rows among which it is. None stands for all rows."""


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    measures = _measures(audit.rule, Answers(results.decisions, results.scores), audit.truth)
    return {"groups": _tables(audit.plan, audit.members, measures, results.weights)}


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    if entry < len(audit.tested_groups):
        return {"groups": flips_by_group(audit.tested_groups[entry], audit.results, entry, audit.rule)}
    members = audit.members[entry]
    are_known = members.chances is None
    groups = Grouping(members.class_of_row, members.names) if are_known else intersection(audit.tested_groups)
    return {"combinations": flips_by_group(groups, audit.results, entry, audit.rule)}


def rates_by_group(plan: Plan, answers: Answers, truth: Array | None, rule: DecisionRule) -> list[Groups]:
    """Of the plan's rows: for each attribute, and then for their intersection."""
    groupings = [grouping(attribute.column, plan.rows[:, attribute.position]) for attribute in plan.twins.attributes]
    return _tables(plan, members_of_entries(groupings), _measures(rule, answers, truth), plan.weights_of(plan.rows))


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


def _tables(plan: Plan, by_entry: list[Members], measures: _Measures, weights: Array | None) -> list[Groups]:
    tables: list[Groups] = []
    for protected, members in zip(entries(plan.twins), by_entry, strict=True):
        groups = _rates(members, measures, weights, plan.setup.min_group_rows)
        tables.append({"protected": protected, "groups": groups, "gaps": gaps_between(groups)})
    return tables


def _rates(members: Members, measures: _Measures, weights: Array | None, min_group_rows: int) -> list[GroupRates]:
    described = zip(members.names, map(round, members.sizes.tolist()), members.is_a_group.tolist(), strict=True)
    listed: list[GroupRates] = [
        {"group": name, "rows": size, "decides": is_a_group and size >= min_group_rows}
        for name, size, is_a_group in described
    ]
    for key, (values, among) in measures.items():
        for group, share in zip(listed, members.means(values, among, weights).tolist(), strict=True):
            group[key] = number(share)
    return listed
