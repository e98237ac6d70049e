"""Figures for each protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.figures import Measured
from evenhand.measure.figures.quality import like_for_like
from evenhand.measure.flips import entries
from evenhand.measure.groups import Grouping, flips_by_group, grouping, intersection
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.summary.basics import GroupMeasure
from evenhand.summary.figures import AuditFigures, EntryFigures, Gaps, GroupRates, Groups


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    answers = Answers(results.decisions, results.scores)
    return {"groups": rates_by_group(audit.plan.twins, results.protected, answers, audit.truth, audit.rule)}


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    attributes = audit.plan.twins.attributes
    if entry == len(attributes):  # all attributes together
        return {}
    return {"groups": flips_by_group(attributes[entry].column, audit.results, entry, audit.rule)}


def rates_by_group(
    twins: Twins, protected: Array, answers: Answers, truth: Array | None, rule: DecisionRule
) -> list[Groups]:
    """For each attribute, and then for their intersection. `protected` is rows by attributes."""
    groupings = [grouping(attribute.column, protected[:, at]) for at, attribute in enumerate(twins.attributes)]
    if len(groupings) > 1:
        groupings.append(intersection(groupings))
    measures = _measures(rule, answers, truth)
    return [_rates(names, groups, measures) for names, groups in zip(entries(twins), groupings, strict=True)]


def _measures(rule: DecisionRule, answers: Answers, truth: Array | None) -> dict[GroupMeasure, tuple[Array, Array]]:
    """Each figure that can be known, as what is averaged and the rows among which it is."""
    everyone = np.ones(len(answers.decisions), dtype=bool)
    if isinstance(rule, ToleranceRule):
        assert answers.scores is not None
        return {"mean_output": (answers.scores, everyone)}
    measures: dict[GroupMeasure, tuple[Array, Array]] = {}
    approved = rule.approves(answers.decisions)
    if rule.approved:
        measures["approval"] = approved, everyone
    if truth is not None:
        measures["accuracy"] = np.equal(*like_for_like(rule, answers.decisions, truth)), truth >= 0
    if truth is not None and rule.approved:
        deserving = rule.by_class.approves(truth)
        measures["true_positive_rate"] = approved, deserving
        measures["false_positive_rate"] = approved, (truth >= 0) & ~deserving
    return measures


def _rates(protected: list[str], groups: Grouping, measures: dict[GroupMeasure, tuple[Array, Array]]) -> Groups:
    listed: list[GroupRates] = [
        {"group": name, "rows": int(size)} for name, size in zip(groups.names, groups.sizes(), strict=True)
    ]
    gaps: Gaps = {}
    for key, (values, among) in measures.items():
        if values.dtype == bool:
            sums = groups.totals(values & among)
        else:
            sums = np.bincount(groups.of_row, np.where(among, values, 0), minlength=len(groups.names))
        counts = zip(sums, groups.totals(among), strict=True)
        shares = [float(count / total) if total else None for count, total in counts]
        for group, share in zip(listed, shares, strict=True):
            group[key] = share
        if known := [share for share in shares if share is not None]:
            gaps[key] = max(known) - min(known)
    return {"protected": protected, "groups": listed, "gaps": gaps}
