"""A monitor's status, from its log or from this process's own counts."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping

from evenhand.errors import ConfigError, listing
from evenhand.measure.rates import rate
from evenhand.monitor.formats import History, OtherDefinition, Replica, State, Status
from evenhand.monitor.log.counts import CountKey, Totals
from evenhand.monitor.log.figures import summarise
from evenhand.monitor.log.history import read_counts, read_firing, read_history
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.log.replicas import problems_of, read_replicas, running
from evenhand.monitor.log.schema import FORMAT, UNRECORDED
from evenhand.monitor.log.store import Store
from evenhand.report.formats import printable


def read_status(
    store: Store, *, minutes: int | None = None, definition: str | None = None, own: Replica | None = None
) -> Status:
    """One definition's figures over all replicas, for the last `minutes` or for all that the log holds.

    The default definition is that of `own`, the process that asks, or else that of the latest process.
    """
    first_minute = 0 if minutes is None else int(time.time() // 60) - minutes
    with store.transaction() as log:
        totals, by_minute = read_counts(log, first_minute)
        replicas = read_replicas(log)
        for forgotten in {*totals, printable(definition or UNRECORDED)} - {one["definition"] for one in replicas}:
            replicas += read_replicas(log, forgotten)
        firing = read_firing(log)
        replicas = [_with_shared_alarms(one, firing) for one in replicas if own is None or one["id"] != own["id"]]
        if own is not None:
            # While it cannot write, a process knows more than the log does.
            replicas.insert(0, own if own["log_error"] else _with_shared_alarms(own, firing))
        alive = running(replicas)
        by_definition = _by_definition([*([own] if own else []), *alive, *replicas], replicas)
        chosen = _chosen(definition, by_definition)
        history = read_history(log, chosen, first_minute, by_minute[chosen])
    peers = by_definition.get(chosen, [])
    state = _state_of_all(peers, alive)
    state["format"] = log.format
    state["last_minutes"] = minutes
    state["problems"] = problems_of(replicas, own)
    state["running"] = len(alive)
    state["log_error"] = None if own is None else own["log_error"]
    others = [_other(group, totals[key], alive) for key, group in by_definition.items() if key != chosen]
    state["other_definitions"] = [other for other in others if other["rows"]["tested"] or other["alarm"]]
    state["alarm"] |= any(other["alarm"] for other in others)
    comparing = next((replica["comparing"] for replica in peers if "comparing" in replica), None)
    unattributed: Totals = Counter() if chosen == UNRECORDED else totals[UNRECORDED]
    return {**state, **summarise(totals[chosen], comparing, unattributed), **history}


def own_status(ledger: Ledger) -> Status:
    """The same form from this process's counts alone, which needs no log."""
    replica = ledger.replica()
    state = _state(replica)
    state["log_error"] = replica["log_error"]
    state["problems"] = replica["problems"]
    state["running"] = int(not replica["stopped"])
    no_history: History = {"recent": [], "held_events": [], "awaiting_review": None, "alarms": [], "series": []}
    return {**state, **summarise(ledger.totals(), replica["comparing"]), **no_history}


def _with_shared_alarms(replica: Replica, firing: set[str]) -> Replica:
    """Another replica may have raised or cleared them since this one wrote."""
    if "alarm_ids" not in replica:
        return replica
    ids = replica["alarm_ids"]
    return {**replica, "alarm": ids["rate"] in firing, "impact_alarm": ids["impact"] in firing}


def _by_definition(in_order: list[Replica], replicas: list[Replica]) -> dict[str, list[Replica]]:
    """The replicas in the order of their first mention, so that the one that speaks for a definition comes first."""
    by_id = {one["id"]: one for one in replicas}
    groups: dict[str, list[Replica]] = {}
    for name in dict.fromkeys(one["id"] for one in in_order):
        groups.setdefault(by_id[name]["definition"], []).append(by_id[name])
    return groups


def _chosen(wanted: str | None, by_definition: Mapping[str, list[Replica]]) -> str:
    if wanted is None:
        return next(iter(by_definition), UNRECORDED)
    if wanted not in by_definition:
        raise ConfigError(f"The log holds no definition {wanted!r}. Choose among {listing(by_definition)}.")
    return wanted


def _state_of_all(peers: list[Replica], alive: list[Replica]) -> State:
    """Of one definition. Running replicas may have other limits, and a raised alarm is shown with its own."""
    state = _state(peers[0] if peers else None)
    if state["definition"] == UNRECORDED:  # its counts may come from any of these
        state["protected"] = list(dict.fromkeys(name for one in peers for name in one["protected"]))
    for one in (peer for peer in peers if peer in alive):
        if one["alarm"] and not state["rate_alarm"]:
            state["rate_alarm"] = True
            state["limit"] = one["limit"]
        if one.get("impact_alarm") and not state["impact_alarm"]:
            state["impact_alarm"] = True
            state["impact_limit"] = one["impact_limit"]
            state["impact_limits"] = _impact_limits(one)
    state["alarm"] = state["rate_alarm"] or state["impact_alarm"]
    return state


def _other(peers: list[Replica], totals: Totals, alive: list[Replica]) -> OtherDefinition:
    state = _state_of_all(peers, alive)
    is_running = any(one in alive for one in peers)
    return {
        "definition": peers[0]["definition"],
        "protected": state["protected"],
        "linked": state["linked"],
        "decision": state["decision"],
        "rows": rate(totals[CountKey("flipped")], totals[CountKey("checked")]),
        "running": is_running,
        "alarm": is_running and state["alarm"],
    }


def _impact_limits(replica: Replica) -> dict[str, float]:
    """Format 1 has one limit for all attributes."""
    limit = replica.get("impact_limit")
    return replica.get("impact_limits", {} if limit is None else dict.fromkeys(replica["protected"], limit))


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
        "impact_limits": _impact_limits(replica) if replica else {},
        "alarm": rate_alarm or impact_alarm,
        "rate_alarm": rate_alarm,
        "impact_alarm": impact_alarm,
        "warnings": replica["warnings"] if replica else [],
        "decision": replica.get("decision") if replica else None,
        "approval": replica.get("approval") if replica else None,
        "time": replica["time"] if replica else None,
        "definition": replica["definition"] if replica else None,
        "linked": replica.get("linked", []) if replica else [],
        "other_definitions": [],
        "last_minutes": None,
        "running": 0,
        "problems": [],
    }
