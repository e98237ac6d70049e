"""The state of a monitor: from its log for people, and from its own counts for Prometheus."""

from __future__ import annotations

import json
import time
from collections import Counter
from typing import Any

from evenhand.measure.rates import rate
from evenhand.monitor.guard import Guard
from evenhand.monitor.log.store import FORMAT, Query, Store
from evenhand.monitor.verdict import REASONS

_RECENT = 20
_POINTS = 60
_STEPS = (1, 2, 5, 15, 30, 60, 180, 360, 720, 1440)  # minutes
_SILENT_SECONDS = 3600  # a replica that was killed cannot take back its alarm
COUNTERS = {
    "received": "Decisions seen. A request whose rows cannot be read counts as one.",
    "checked": "Decisions compared with their twins.",
    "flipped": "Checked decisions that a twin does not share.",
    "held": "Flipping decisions withheld for review.",
    "twin_queries": "Twins that the model answered.",
    "alarms_raised": "Times that the flip rate was found to be above its limit.",
    "alerts": "Alerts raised.",
    "alerts_suppressed": "Flip alerts over the rate limit.",
    "alerts_failed": "Alerts that a callback or webhook did not take.",
    "events_dropped": "Events lost because the log fell behind.",
    "log_failures": "Failed writes to the log.",
}

Totals = Counter[tuple[str, str, str]]
Status = dict[str, Any]


def summarise(totals: Totals) -> dict[str, Any]:
    counts: dict[str, Any] = {name: totals[name, "", ""] for name in COUNTERS}
    reasons = {label: amount for (name, _, label), amount in sorted(totals.items()) if name == "skipped"}
    counts |= {"skipped": sum(reasons.values()), "skipped_by_reason": reasons}
    groups = [
        {"attribute": attribute, "group": label, **rate(totals["group_flipped", attribute, label], amount)}
        for (name, attribute, label), amount in sorted(totals.items())
        if name == "group_checked"
    ]
    waiting = max(0, counts["received"] - counts["checked"] - counts["skipped"])
    return counts | {"waiting": waiting, "rows": rate(counts["flipped"], counts["checked"]), "groups": groups}


def read_status(store: Store) -> dict[str, Any]:
    """Everything that the log still holds, over all replicas."""
    with store.transaction() as query:
        sums = query("SELECT name, attribute, label, SUM(amount) FROM evenhand_counts GROUP BY 1, 2, 3")
        runs = [json.loads(body) for (body,) in query("SELECT body FROM evenhand_runs ORDER BY time DESC LIMIT 200")]
        events = {"recent": _events(query, "flip", "held"), "held_events": _events(query, "held")}
        events |= {"alarms": _events(query, "alarm", "all_clear"), "series": _series(query)}
    live = runs[:1] + [run for run in runs if not run["stopped"] and time.time() - run["time"] < _SILENT_SECONDS]
    totals = Counter({(name, attribute, label): int(amount) for name, attribute, label, amount in sums})
    return _about(runs[0] if runs else {}) | {"alarm": any(run["alarm"] for run in live)} | summarise(totals) | events


def _about(run: dict[str, Any]) -> dict[str, Any]:
    usual: dict[str, Any] = {"mode": None, "protected": [], "limit": None, "alarm": False, "warnings": [], "time": None}
    return {"format": FORMAT, "log_error": None} | {key: run.get(key, value) for key, value in usual.items()}


def _events(query: Query, *kinds: str) -> list[dict[str, Any]]:
    sql = "SELECT body FROM evenhand_events WHERE kind = ? ORDER BY time DESC LIMIT ?"
    found = [json.loads(body) for kind in kinds for (body,) in query(sql, kind, _RECENT)]
    return sorted(found, key=lambda event: -event["time"])[:_RECENT]


def _series(query: Query) -> list[dict[str, Any]]:
    first, last = query("SELECT MIN(minute), MAX(minute) FROM evenhand_counts")[0]
    if first is None:
        return []
    step = next((step for step in _STEPS if (last - first) // step < _POINTS), _STEPS[-1])
    sql = f"SELECT minute / {step}, name, SUM(amount) FROM evenhand_counts WHERE name IN ('checked', 'flipped') "
    sums = Counter({(slot, name): int(amount) for slot, name, amount in query(sql + "GROUP BY 1, 2")})
    return [
        {"time": slot * step * 60, "minutes": step, **rate(sums[slot, "flipped"], sums[slot, "checked"])}
        for slot in sorted({slot for slot, _ in sums})
    ]


def own_status(guard: Guard) -> dict[str, Any]:
    """The same form from this process's counts alone, which needs no log."""
    ledger = guard.ledger
    lists: dict[str, Any] = {key: [] for key in ("recent", "held_events", "alarms", "series")}
    return _about(ledger.run()) | summarise(ledger.totals()) | lists | {"log_error": ledger.log_error}


def health(guard: Guard) -> dict[str, Any]:
    problems = [*filter(None, [guard.ledger.log_error])]
    problems += ["The queue is full."] * (guard.queued >= guard.spec.queue)
    return {"status": "degraded" if problems else "ok", "problems": problems}


def metrics(guard: Guard) -> str:
    """Prometheus's text format."""
    status = own_status(guard)
    lines = []

    def family(name: str, kind: str, meaning: str, samples: list[tuple[dict[str, str], float]]) -> None:
        name = f"evenhand_{name}{'_total' if kind == 'counter' else ''}"
        lines.extend([f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"])
        for labels, value in samples:
            listed = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items())
            lines.append(f"{name}{{{listed}}} {value}" if listed else f"{name} {value}")

    for name, meaning in COUNTERS.items():
        family(name, "counter", meaning, [({}, status[name])])
    skipped = [({"reason": reason}, status["skipped_by_reason"].get(reason, 0)) for reason in REASONS]
    family("skipped", "counter", "Decisions that were not checked.", skipped)
    for name, key in (("checked", "tested"), ("flipped", "flipped")):
        groups = [({"attribute": one["attribute"], "group": one["group"]}, one[key]) for one in status["groups"]]
        family(f"group_{name}", "counter", f"Decisions {name}, by protected group.", groups)
    family("queued", "gauge", "Decisions that wait for their check.", [({}, guard.queued)])
    family("log_up", "gauge", "Whether the last write to the log succeeded.", [({}, int(not status["log_error"]))])
    family("rate_alarm", "gauge", "Whether the flip rate is above its limit.", [({}, int(status["alarm"]))])
    if status["limit"] is not None:
        family("rate_limit", "gauge", "The limit on the flip rate.", [({}, status["limit"])])
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
