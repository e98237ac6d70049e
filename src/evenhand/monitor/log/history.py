"""Reads the log back: what all replicas have counted, and their latest events."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from evenhand.measure.rates import rate
from evenhand.monitor.formats import History, PeriodRate
from evenhand.monitor.log.counts import CountKey, Totals
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.transaction import Transaction

_MOST_EVENTS = 20  # in each list
_MOST_PERIODS = 60
_PERIOD_MINUTES = (1, 2, 5, 15, 30, 60, 180, 360, 720, 1440)
_MINUTES_AT_ONCE = 720

ByMinute = Counter[tuple[int, str]]
"""The counts "checked" and "flipped" of each minute."""


class Counted(NamedTuple):
    """Each by definition."""

    totals: defaultdict[str, Totals]
    by_minute: defaultdict[str, ByMinute]


def read_counts(log: Transaction, first_minute: int) -> Counted:
    """A few hours at a time. A month takes seconds to read, and SQLite can store no hold while anyone reads."""
    counted = Counted(defaultdict(Counter), defaultdict(Counter))
    counts = readable(log, "counts")
    start = first_minute
    while (start := log.run(f"SELECT MIN(minute) FROM {counts} WHERE minute >= ?", start)[0][0]) is not None:
        part = f"FROM {counts} WHERE minute >= {start:d} AND minute < {start + _MINUTES_AT_ONCE:d}"
        sums = log.run(f"SELECT definition, name, attribute, label, SUM(amount) {part} GROUP BY 1, 2, 3, 4")
        for definition, name, attribute, label, amount in sums:
            counted.totals[definition][CountKey(name, attribute, label)] += int(amount)
        minutes = log.run(f"SELECT definition, minute, name, amount {part} AND name IN ('checked', 'flipped')")
        for definition, minute, name, amount in minutes:
            counted.by_minute[definition][minute, name] += amount
        log.let_others_write()
        start += _MINUTES_AT_ONCE
    return counted


def read_firing(log: Transaction) -> set[str]:
    """The ids of the alarms that are raised."""
    return {name for (name,) in log.run(f"SELECT id FROM {readable(log, 'alarms')} WHERE firing = 1")}


def read_history(log: Transaction, definition: str, first_minute: int, by_minute: ByMinute) -> History:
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
        "series": _rate_by_period(by_minute),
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


def _rate_by_period(by_minute: ByMinute) -> list[PeriodRate]:
    if not by_minute:
        return []
    span = max(by_minute)[0] - min(by_minute)[0]
    minutes = next((length for length in _PERIOD_MINUTES if span // length < _MOST_PERIODS), _PERIOD_MINUTES[-1])
    sums: Counter[tuple[int, str]] = Counter()
    for (minute, name), amount in by_minute.items():
        sums[minute // minutes, name] += amount
    return [
        {"time": period * minutes * 60, "minutes": minutes, **rate(sums[period, "flipped"], sums[period, "checked"])}
        for period in sorted({period for period, _ in sums})
    ]
