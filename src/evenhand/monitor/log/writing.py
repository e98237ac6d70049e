"""What a monitor adds to the log, and what expires from it."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence

from evenhand.monitor.formats import Event, Replica
from evenhand.monitor.log.counts import CountsByMinute
from evenhand.monitor.log.transaction import Transaction

RUN_SECONDS = 86_400
"""How long a process's record is kept at the least. By its absence, the process knows a replaced log."""

_MOST_EVENTS_IN_MEMORY = 1000
_ANY_KIND = "kind IN ('flip', 'held', 'alarm', 'all_clear')"  # which lets the index find the old ones
_UNLESS_QUEUED = "NOT EXISTS (SELECT 1 FROM evenhand_holds WHERE event = evenhand_events.id)"


def add_counts(log: Transaction, counts: CountsByMinute, definition: str) -> None:
    # Sorted, so that two replicas lock the same rows in the same order.
    log.run_for_each(
        "INSERT INTO evenhand_counts VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (minute, name, attribute, label, definition) "
        "DO UPDATE SET amount = evenhand_counts.amount + excluded.amount",
        [(minute, *key, amount, definition) for (minute, key), amount in sorted(counts.items())],
    )


def add_events(log: Transaction, events: Sequence[Event], definition: str) -> None:
    log.run_for_each(
        "INSERT INTO evenhand_events VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [(event["id"], event["time"], event["kind"], json.dumps(event), definition) for event in events],
    )


def put_replica(log: Transaction, replica: Replica) -> None:
    log.run(
        "INSERT INTO evenhand_runs VALUES (?, ?, ?, ?) ON CONFLICT (id) "
        "DO UPDATE SET time = excluded.time, body = excluded.body",
        replica["id"],
        replica["time"],
        json.dumps(replica),
        replica["definition"],
    )


def expire(log: Transaction, before: float) -> None:
    """A held decision stays until its whole request is reviewed, and the last review is itself that old."""
    log.run(
        "DELETE FROM evenhand_holds WHERE reviewed < ? AND (ticket IS NULL OR ticket NOT IN "
        "(SELECT DISTINCT ticket FROM evenhand_holds WHERE ticket IS NOT NULL "
        "AND (reviewed IS NULL OR reviewed >= ?)))",
        before,
        before,
    )
    log.run(
        "DELETE FROM evenhand_requests WHERE NOT EXISTS "
        "(SELECT 1 FROM evenhand_holds WHERE evenhand_holds.ticket = evenhand_requests.ticket)"
    )
    log.run(f"DELETE FROM evenhand_events WHERE {_ANY_KIND} AND time < ? AND {_UNLESS_QUEUED}", before)
    log.run("DELETE FROM evenhand_counts WHERE minute < ?", int(before // 60))
    long_before = min(before, time.time() - RUN_SECONDS)
    log.run("DELETE FROM evenhand_runs WHERE time < ?", long_before)
    log.run("DELETE FROM evenhand_alarms WHERE time < ?", long_before)


def trim_memory(log: Transaction) -> None:
    """A log in memory keeps only its latest events, and the held decisions."""
    log.run(
        "DELETE FROM evenhand_events WHERE kind IN ('flip', 'alarm', 'all_clear') "
        "AND rowid <= (SELECT MAX(rowid) FROM evenhand_events) - ?",
        _MOST_EVENTS_IN_MEMORY,
    )
