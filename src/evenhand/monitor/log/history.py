"""Reads the log back: what all replicas have counted, and their latest events."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from evenhand.measure.rates import rate
from evenhand.monitor.formats import History, PeriodRate, Replica
from evenhand.monitor.log.store import CountKey, Totals, Transaction

_MOST_REPLICAS = 200
_MOST_EVENTS = 20  # in each list
_MOST_PERIODS = 60
_PERIOD_MINUTES = (1, 2, 5, 15, 30, 60, 180, 360, 720, 1440)


def read_totals(log: Transaction) -> Totals:
    sums = log.run("SELECT name, attribute, label, SUM(amount) FROM evenhand_counts GROUP BY 1, 2, 3")
    return Counter({CountKey(name, attribute, label): int(amount) for name, attribute, label, amount in sums})


def read_replicas(log: Transaction) -> list[Replica]:
    """The one that wrote last comes first."""
    bodies = log.run("SELECT body FROM evenhand_runs ORDER BY time DESC LIMIT ?", _MOST_REPLICAS)
    return [json.loads(body) for (body,) in bodies]


def read_history(log: Transaction) -> History:
    return {
        "recent": _latest_events(log, "flip", "held"),
        "held_events": _latest_events(log, "held"),
        "alarms": _latest_events(log, "alarm", "all_clear"),
        "series": _rate_by_period(log),
    }


def _latest_events(log: Transaction, *kinds: str) -> list[Any]:
    # One query for each kind, since the index is sorted by time only within a kind.
    sql = "SELECT body FROM evenhand_events WHERE kind = ? ORDER BY time DESC LIMIT ?"
    events = [json.loads(body) for kind in kinds for (body,) in log.run(sql, kind, _MOST_EVENTS)]
    events.sort(key=lambda event: event["time"], reverse=True)
    return events[:_MOST_EVENTS]


def _rate_by_period(log: Transaction) -> list[PeriodRate]:
    [(first, last)] = log.run("SELECT MIN(minute), MAX(minute) FROM evenhand_counts")
    if first is None:
        return []
    long_enough = (minutes for minutes in _PERIOD_MINUTES if (last - first) // minutes < _MOST_PERIODS)
    minutes = next(long_enough, _PERIOD_MINUTES[-1])
    rows = log.run(
        f"SELECT minute / {minutes}, name, SUM(amount) FROM evenhand_counts "
        "WHERE name IN ('checked', 'flipped') GROUP BY 1, 2"
    )
    sums = Counter({(period, name): int(amount) for period, name, amount in rows})
    return [
        {"time": period * minutes * 60, "minutes": minutes, **rate(sums[period, "flipped"], sums[period, "checked"])}
        for period in sorted({period for period, _ in sums})
    ]
