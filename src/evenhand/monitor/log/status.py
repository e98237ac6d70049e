"""A monitor's status, from its log or from this process's own counts."""

from __future__ import annotations

import time

from evenhand.measure.rates import rate
from evenhand.monitor.formats import Comparing, Counts, GroupRate, History, Replica, State, Status
from evenhand.monitor.impact import impacts
from evenhand.monitor.log.history import read_history, read_replicas, read_totals
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.log.store import FORMAT, CountKey, Store, Totals
from evenhand.summary.impact import GroupImpact

_SILENT_SECONDS = 3600  # a replica that was killed cannot take back its alarm, so the alarm lapses after this


def read_status(store: Store) -> Status:
    """Everything that the log still holds, over all replicas."""
    with store.transaction() as log:
        totals = read_totals(log)
        replicas = read_replicas(log)
        history = read_history(log)
    state = _state(replicas[0] if replicas else None)
    running = [replica for replica in replicas if _is_running(replica)]
    state["rate_alarm"] |= any(replica["alarm"] for replica in running)
    state["impact_alarm"] |= any(replica.get("impact_alarm") for replica in running)
    state["alarm"] = state["rate_alarm"] or state["impact_alarm"]
    if state["impact_limit"] is None:  # the last to write may be a replica of an earlier release
        state["impact_limit"] = next((one["impact_limit"] for one in running if one.get("impact_limit")), None)
    comparing = next((replica["comparing"] for replica in replicas if "comparing" in replica), None)
    return {**state, **summarise(totals, comparing), **history}


def own_status(ledger: Ledger) -> Status:
    """The same form from this process's counts alone, which needs no log."""
    replica = ledger.replica()
    state = _state(replica)
    state["log_error"] = ledger.log_error
    no_history: History = {"recent": [], "held_events": [], "alarms": [], "series": []}
    return {**state, **summarise(ledger.totals(), replica["comparing"]), **no_history}


def summarise(totals: Totals, comparing: Comparing | None) -> Counts:
    def total(name: str) -> int:
        return totals[CountKey(name)]

    skipped_by_reason = {key.label: totals[key] for key in sorted(totals) if key.name == "skipped"}
    skipped = sum(skipped_by_reason.values())
    impact = list(impacts(totals, comparing))
    approvals = {(one["attribute"], group["group"]): group for one in impact for group in one["groups"]}
    return {
        "received": total("received"),
        "checked": total("checked"),
        "flipped": total("flipped"),
        "held": total("held"),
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
        "rows": rate(total("flipped"), total("checked")),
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


def _is_running(replica: Replica) -> bool:
    return not replica["stopped"] and time.time() - replica["time"] < _SILENT_SECONDS


def _state(replica: Replica | None) -> State:
    rate_alarm = replica["alarm"] if replica else False
    impact_alarm = replica.get("impact_alarm", False) if replica else False
    return {
        "format": FORMAT,
        "log_error": None,
        "mode": replica["mode"] if replica else None,
        "protected": replica["protected"] if replica else [],
        "limit": replica["limit"] if replica else None,
        "impact_limit": replica.get("impact_limit") if replica else None,
        "alarm": rate_alarm or impact_alarm,
        "rate_alarm": rate_alarm,
        "impact_alarm": impact_alarm,
        "warnings": replica["warnings"] if replica else [],
        "decision": replica.get("decision") if replica else None,
        "approval": replica.get("approval") if replica else None,
        "time": replica["time"] if replica else None,
    }
