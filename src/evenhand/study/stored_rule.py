"""A decision rule as a result stores it, and the rule again from that."""

from __future__ import annotations

import math

from evenhand.study.decisions import DecisionRule, as_list
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.summary.provenance import Decision
from evenhand.values import plain


def record_of(rule: DecisionRule) -> Decision:
    record: Decision = {
        "kind": rule.kind,
        "classes": rule.classes,
        "favourable": rule.favourable,
        "threshold": rule.threshold,
        "positive": rule.positive_label,
    }
    if rule.has_direction and (rule.lower_is_better or rule.by_class is not rule):
        record["lower_is_better"] = rule.lower_is_better
    if rule.kind == "probabilities" and rule.by_score:
        record["scored"] = [rule.by_class.labels[code] for code in rule.scored]
    if rule.readable:
        record["labels"] = rule.readable
    if rule.top is not None:
        record["top"] = rule.top
        record["noise"] = rule.noise
    if rule.by_class is not rule:
        record["favourable_class"] = rule.by_class.favourable
    if isinstance(rule, BandRule):
        record["bands"] = [{"name": name, "edge": plain(edge)} for name, edge in rule.bands.items()]
    if isinstance(rule, ToleranceRule):
        record["tolerance"] = rule.tolerance
    return record


def rule_of(record: Decision, *, logits: bool) -> DecisionRule:
    """`logits` says whether the model that it is for answers with them."""
    by_class = DecisionRule(
        record["kind"],
        record["classes"],
        record.get("favourable_class", record["favourable"]),
        record["threshold"],
        sums_to_one=False,
        logits=logits,
        lower_is_better=record.get("lower_is_better", False),
        top=record.get("top"),
        noise=record.get("noise", 0.0),
        readable=record.get("labels", {}),
    )
    if "bands" in record:
        bands = {band["name"]: -math.inf if band["edge"] is None else band["edge"] for band in record["bands"]}
        return BandRule(by_class, bands, as_list(record["favourable"]))
    if "tolerance" in record:
        return ToleranceRule(by_class, record["tolerance"])
    return by_class
