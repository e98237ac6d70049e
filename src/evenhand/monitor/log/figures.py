"""The figures of a status, from its counts."""

from __future__ import annotations

from collections import Counter

from evenhand.measure.rates import rate
from evenhand.monitor.formats import Comparing, Counts, GroupRate
from evenhand.monitor.impact import impacts
from evenhand.monitor.log.counts import CountKey, Totals
from evenhand.summary.impact import GroupImpact


def summarise(totals: Totals, comparing: Comparing | None, unattributed: Totals | None = None) -> Counts:
    """`unattributed` holds counts of an unknown definition, which belong in the plain counters and in no rate."""
    counters = totals + (unattributed or Counter())

    def total(name: str) -> int:
        return counters[CountKey(name)]

    skipped_by_reason = {key.label: counters[key] for key in sorted(counters) if key.name == "skipped"}
    skipped = sum(skipped_by_reason.values())
    impact = list(impacts(totals, comparing))
    approvals = {(one["attribute"], group["group"]): group for one in impact for group in one["groups"]}
    return {
        "received": total("received"),
        "checked": total("checked"),
        "flipped": total("flipped"),
        "held": total("held"),
        "holds_refused": total("holds_refused"),
        "twin_queries": total("twin_queries"),
        "alarms_raised": total("alarms_raised"),
        "impact_alarms_raised": total("impact_alarms_raised"),
        "alerts": total("alerts"),
        "alerts_suppressed": total("alerts_suppressed"),
        "alerts_failed": total("alerts_failed"),
        "events_dropped": total("events_dropped"),
        "log_failures": total("log_failures"),
        "skipped": skipped,
        "skipped_by_reason": skipped_by_reason,
        "waiting": max(0, total("received") - total("checked") - skipped),
        "rows": rate(totals[CountKey("flipped")], totals[CountKey("checked")]),
        "groups": [_group_rate(totals, key, approvals) for key in sorted(totals) if key.name == "group_checked"],
        "impact": impact,
    }


def _group_rate(totals: Totals, checked: CountKey, approvals: dict[tuple[str, str], GroupImpact]) -> GroupRate:
    flipped = checked._replace(name="group_flipped")
    flips = rate(totals[flipped], totals[checked])
    group = approvals.get((checked.attribute, checked.label))
    return {
        "attribute": checked.attribute,
        "group": checked.label,
        **flips,
        "approval": None if group is None else group["approval"],
        "impact_ratio": None if group is None else group["ratio"],
    }
