"""Which of the processes that the log names are still running, and what ails them."""

from __future__ import annotations

import json
import time

from evenhand.monitor.formats import Replica, clock
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.transaction import Transaction

_MOST_REPLICAS = 200
_SILENT_SECONDS = 30  # many heartbeats, and more than a write may take
_FORGOTTEN_SECONDS = 3600


def read_replicas(log: Transaction, definition: str | None = None) -> list[Replica]:
    """The one that wrote last comes first."""
    condition, values = ("", []) if definition is None else ("WHERE definition = ?", [definition])
    sql = f"SELECT body, definition FROM {readable(log, 'runs')} {condition} ORDER BY time DESC LIMIT ?"
    return [json.loads(body) | {"definition": key} for body, key in log.run(sql, *values, _MOST_REPLICAS)]


def running(replicas: list[Replica]) -> list[Replica]:
    """The one that started last comes first. One without a heartbeat gets the benefit of the doubt for an hour."""
    alive = [
        one
        for one in _unaccounted_for(replicas)
        if _silence(one) < (_SILENT_SECONDS if one.get("beats") else _FORGOTTEN_SECONDS)
    ]
    return sorted(alive, key=lambda one: (one.get("started", 0), one["time"]), reverse=True)


def problems_of(replicas: list[Replica], own: Replica | None) -> list[str]:
    """Those of the running ones, and a sentence on any that fell silent. `own` is the process that asks."""
    alive = running(replicas)
    problems = [] if own is None else [*own["problems"]]
    for one in alive:
        if own is None or one["id"] != own["id"]:
            which = "" if own is None and len(alive) == 1 else f"In process {one['id']}: "
            problems += [which + problem for problem in one.get("problems", [])]
    if replicas and not alive:
        problems += [f"At the last write: {problem}" for problem in replicas[0].get("problems", [])]
    for one in _unaccounted_for(replicas):
        is_forgotten = bool(alive) and _silence(one) >= _FORGOTTEN_SECONDS
        if one.get("beats") and one not in alive and not is_forgotten:
            problems.append(
                f"Process {one['id']} has not written since {clock(one['time'])} UTC, and no other has started. "
                "It hangs, was killed, or cannot reach the log."
            )
    return problems


def _unaccounted_for(replicas: list[Replica]) -> list[Replica]:
    """Those that neither stopped, nor were followed by one that started after their last write."""
    last_start = max((one.get("started", 0) for one in replicas), default=0)
    return [one for one in replicas if not one["stopped"] and one["time"] >= last_start]


def _silence(replica: Replica) -> float:
    return time.time() - replica["time"]
