"""Reads the log back: what all replicas have counted, and their latest events."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from typing import Any

from evenhand.measure.rates import rate
from evenhand.monitor.formats import History, PeriodRate
from evenhand.monitor.log.counts import CountKey, Totals
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.transaction import Transaction

_MOST_EVENTS = 20  # in each list
_MOST_PERIODS = 60
_PERIOD_MINUTES = (1, 2, 5, 15, 30, 60, 180, 360, 720, 1440)


def read_totals(log: Transaction, first_minute: int) -> defaultdict[str, Totals]:
    """By definition."""
    sums = log.run(
        f"SELECT definition, name, attribute, label, SUM(amount) FROM {readable(log, 'counts')} "
        "WHERE minute >= ? GROUP BY 1, 2, 3, 4",
        first_minute,
    )
    totals: defaultdict[str, Totals] = defaultdict(Counter)
    for definition, name, attribute, label, amount in sums:
        totals[definition][CountKey(name, attribute, label)] = int(amount)
    return totals


def read_firing(log: Transaction) -> set[str]:
    """The ids of the alarms that are raised."""
    return {name for (name,) in log.run(f"SELECT id FROM {readable(log, 'alarms')} WHERE firing = 1")}


def read_history(log: Transaction, definition: str, first_minute: int) -> History:
    """A decision that waits for review is shown whatever its age and its definition."""
    [(waiting,)] = log.run(f"SELECT COUNT(*) FROM {readable(log, 'holds')} WHERE reviewed IS NULL")
    newest = log.run(
        f"SELECT body FROM (SELECT event, time FROM {readable(log, 'holds')} WHERE reviewed IS NULL "
        "ORDER BY time DESC LIMIT ?) AS newest JOIN evenhand_events ON id = event ORDER BY newest.time DESC",
        _MOST_EVENTS,
    )
    return {
        "recent": _latest_events(log, definition, first_minute, "flip", "held"),
        "held_events": [json.loads(body) for (body,) in newest],
        "awaiting_review": waiting,
        "alarms": _latest_events(log, definition, first_minute, "alarm", "all_clear"),
        "series": _rate_by_period(log, definition, first_minute),
    }


def _latest_events(log: Transaction, definition: str, first_minute: int, *kinds: str) -> list[Any]:
    # One query for each kind, since the index is sorted by time only within a kind.
    sql = (
        f"SELECT body FROM {readable(log, 'events')} WHERE kind = ? AND time >= ? AND definition = ? "
        "ORDER BY time DESC LIMIT ?"
    )
    bodies = [body for kind in kinds for (body,) in log.run(sql, kind, 60 * first_minute, definition, _MOST_EVENTS)]
    events = sorted(map(json.loads, bodies), key=lambda event: event["time"], reverse=True)
    return events[:_MOST_EVENTS]


def _rate_by_period(log: Transaction, definition: str, first_minute: int) -> list[PeriodRate]:
    counts = f"{readable(log, 'counts')} WHERE minute >= ? AND definition = ? AND name IN ('checked', 'flipped')"
    [(first, last)] = log.run(f"SELECT MIN(minute), MAX(minute) FROM {counts}", first_minute, definition)
    if first is None:
        return []
    long_enough = (minutes for minutes in _PERIOD_MINUTES if (last - first) // minutes < _MOST_PERIODS)
    minutes = next(long_enough, _PERIOD_MINUTES[-1])
    sql = f"SELECT minute / {minutes}, name, SUM(amount) FROM {counts} GROUP BY 1, 2"
    sums = Counter({(period, name): int(amount) for period, name, amount in log.run(sql, first_minute, definition)})
    return [
        {"time": period * minutes * 60, "minutes": minutes, **rate(sums[period, "flipped"], sums[period, "checked"])}
        for period in sorted({period for period, _ in sums})
    ]
