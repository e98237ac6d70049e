"""A monitor's status, from its log or from this process's own counts."""

from __future__ import annotations

import time

from evenhand.measure.rates import rate
from evenhand.monitor.formats import Counts, GroupRate, History, Replica, State, Status
from evenhand.monitor.log.history import read_history, read_replicas, read_totals
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.log.store import FORMAT, CountKey, Store, Totals

_SILENT_SECONDS = 3600  # a replica that was killed cannot take back its alarm, so the alarm lapses after this


def read_status(store: Store) -> Status:
    """Everything that the log still holds, over all replicas."""
    with store.transaction() as log:
        totals = read_totals(log)
        replicas = read_replicas(log)
        history = read_history(log)
    state = _state(replicas[0] if replicas else None)
    if any(replica["alarm"] and _is_running(replica) for replica in replicas):
        state["alarm"] = True
    return {**state, **summarise(totals), **history}


def own_status(ledger: Ledger) -> Status:
    """The same form from this process's counts alone, which needs no log."""
    state = _state(ledger.replica())
    state["log_error"] = ledger.log_error
    no_history: History = {"recent": [], "held_events": [], "alarms": [], "series": []}
    return {**state, **summarise(ledger.totals()), **no_history}


def summarise(totals: Totals) -> Counts:
    def total(name: str) -> int:
        return totals[CountKey(name)]

    skipped_by_reason = {key.label: totals[key] for key in sorted(totals) if key.name == "skipped"}
    skipped = sum(skipped_by_reason.values())
    return {
        "received": total("received"),
        "checked": total("checked"),
        "flipped": total("flipped"),
        "held": total("held"),
        "twin_queries": total("twin_queries"),
        "alarms_raised": total("alarms_raised"),
        "alerts": total("alerts"),
        "alerts_suppressed": total("alerts_suppressed"),
        "alerts_failed": total("alerts_failed"),
        "events_dropped": total("events_dropped"),
        "log_failures": total("log_failures"),
        "skipped": skipped,
        "skipped_by_reason": skipped_by_reason,
        "waiting": max(0, total("received") - total("checked") - skipped),
        "rows": rate(total("flipped"), total("checked")),
        "groups": [_group_rate(totals, key) for key in sorted(totals) if key.name == "group_checked"],
    }


def _group_rate(totals: Totals, checked: CountKey) -> GroupRate:
    flipped = checked._replace(name="group_flipped")
    return {"attribute": checked.attribute, "group": checked.label, **rate(totals[flipped], totals[checked])}


def _is_running(replica: Replica) -> bool:
    return not replica["stopped"] and time.time() - replica["time"] < _SILENT_SECONDS


def _state(replica: Replica | None) -> State:
    return {
        "format": FORMAT,
        "log_error": None,
        "mode": replica["mode"] if replica else None,
        "protected": replica["protected"] if replica else [],
        "limit": replica["limit"] if replica else None,
        "alarm": replica["alarm"] if replica else False,
        "warnings": replica["warnings"] if replica else [],
        "decision": replica.get("decision") if replica else None,
        "approval": replica.get("approval") if replica else None,
        "time": replica["time"] if replica else None,
    }
