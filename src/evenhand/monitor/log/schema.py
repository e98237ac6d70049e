"""The log's tables, and the way from each format to the next. docs/monitor-log.md describes them."""

from __future__ import annotations

import json

from evenhand.monitor.formats import searchable
from evenhand.monitor.log.transaction import Transaction

FORMAT = 2
UNRECORDED = "format-1"
"""In place of a definition's key, for what was logged before definitions were."""

_SCHEMA_LOCK = 0x6576656E  # any number that the replicas agree on
_COUNT_COLUMNS = (
    "minute BIGINT NOT NULL, name TEXT NOT NULL, attribute TEXT NOT NULL, label TEXT NOT NULL, amount BIGINT NOT NULL"
)
_DEFINITION_COLUMN = f"definition TEXT NOT NULL DEFAULT '{UNRECORDED}'"
_COUNTS_KEY = "PRIMARY KEY (minute, name, attribute, label, definition)"

_CREATE_FORMAT_1 = (
    f"CREATE TABLE IF NOT EXISTS evenhand_counts ({_COUNT_COLUMNS}, PRIMARY KEY (minute, name, attribute, label))",
    "CREATE TABLE IF NOT EXISTS evenhand_events (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, "
    "kind TEXT NOT NULL, body TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS evenhand_events_by_kind ON evenhand_events (kind, time)",
    "CREATE TABLE IF NOT EXISTS evenhand_runs (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, "
    "body TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS evenhand_format (format INTEGER PRIMARY KEY)",
    "INSERT INTO evenhand_format VALUES (1) ON CONFLICT DO NOTHING",
)
_REKEY_COUNTS_IN_POSTGRES = (
    f"ALTER TABLE evenhand_counts ADD {_DEFINITION_COLUMN}, DROP CONSTRAINT evenhand_counts_pkey, ADD {_COUNTS_KEY}",
)
_REKEY_COUNTS_IN_SQLITE = (  # which cannot alter a key
    "CREATE TABLE evenhand_counts_1 AS SELECT * FROM evenhand_counts",
    "DROP TABLE evenhand_counts",
    f"CREATE TABLE evenhand_counts ({_COUNT_COLUMNS}, {_DEFINITION_COLUMN}, {_COUNTS_KEY})",
    f"INSERT INTO evenhand_counts SELECT *, '{UNRECORDED}' FROM evenhand_counts_1",
    "DROP TABLE evenhand_counts_1",
)
_ADD_FORMAT_2 = (
    f"ALTER TABLE evenhand_events ADD {_DEFINITION_COLUMN}",
    f"ALTER TABLE evenhand_runs ADD {_DEFINITION_COLUMN}",
    "CREATE INDEX evenhand_events_by_definition ON evenhand_events (definition, kind, time)",
    "CREATE TABLE evenhand_alarms (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, firing INTEGER NOT NULL, "
    "body TEXT NOT NULL)",
    "CREATE TABLE evenhand_requests (ticket TEXT PRIMARY KEY, fingerprint TEXT NOT NULL UNIQUE, terms TEXT NOT NULL, "
    "decisions TEXT NOT NULL)",
    "CREATE TABLE evenhand_holds (event TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, ticket TEXT, place INTEGER, "
    "person TEXT, words TEXT NOT NULL, review TEXT, reviewed DOUBLE PRECISION, announce DOUBLE PRECISION)",
    "CREATE INDEX evenhand_holds_in_order ON evenhand_holds (reviewed, time, place)",
    "CREATE INDEX evenhand_holds_by_ticket ON evenhand_holds (ticket)",
    "CREATE INDEX evenhand_holds_to_announce ON evenhand_holds (announce)",
    "UPDATE evenhand_format SET format = 2",
)

# Reading must not migrate, or a look at the log would lock out the replicas that are not yet upgraded.
_AS_SEEN_IN_FORMAT_1 = {
    **{name: f"(SELECT *, '{UNRECORDED}' AS definition FROM evenhand_{name})" for name in ("counts", "events", "runs")},
    "alarms": "(SELECT '' AS id, 0 AS firing WHERE 1 = 0)",
    "requests": "(SELECT '' AS ticket, '' AS terms, '' AS decisions WHERE 1 = 0)",
    "holds": (
        "(SELECT id AS event, time, CAST(NULL AS TEXT) AS ticket, CAST(NULL AS INTEGER) AS place, "
        "CAST(NULL AS TEXT) AS person, LOWER(REPLACE(REPLACE(body, '\": ', '='), '\"', '')) AS words, "
        "CAST(NULL AS TEXT) AS review, CAST(NULL AS DOUBLE PRECISION) AS reviewed, "
        "CAST(NULL AS DOUBLE PRECISION) AS announce FROM evenhand_events WHERE kind = 'held')"
    ),
}


def readable(log: Transaction, name: str) -> str:
    """What follows FROM to read the table `evenhand_<name>` as the present format has it, under the alias `name`."""
    source = _AS_SEEN_IN_FORMAT_1[name] if log.format == 1 else f"evenhand_{name}"
    return f"{source} AS {name}"


def stored_format(log: Transaction) -> int | None:
    """None if the database holds no log."""
    if log.is_postgres:
        # Not to_regclass, whose cache may not show yet what another replica has just created.
        exists = log.run("SELECT 1 FROM pg_class WHERE relname = 'evenhand_format' AND pg_table_is_visible(oid)")
    else:
        exists = log.run("SELECT 1 FROM sqlite_master WHERE name = 'evenhand_format'")
    if not exists:
        return None
    [(found,)] = log.run("SELECT MAX(format) FROM evenhand_format")
    return int(found or 0)


def bring_up_to_date(log: Transaction) -> None:
    """Creates the tables, or migrates them, within the caller's transaction. A new log takes the same way."""
    log.lift_time_limit()
    if log.is_postgres:
        log.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)  # replicas that start together must take turns
    found = stored_format(log)
    if found is None:
        _run_all(log, _CREATE_FORMAT_1)
    if found in (None, 1):
        _run_all(log, _REKEY_COUNTS_IN_POSTGRES if log.is_postgres else _REKEY_COUNTS_IN_SQLITE)
        _run_all(log, _ADD_FORMAT_2)
        _queue_held_events(log)
    log.format = FORMAT


def _run_all(log: Transaction, statements: tuple[str, ...]) -> None:
    for statement in statements:
        log.run(statement)


def _queue_held_events(log: Transaction) -> None:
    """Format 1 could not record a review, so each of its held decisions still waits."""
    held = log.run("SELECT id, time, body FROM evenhand_events WHERE kind = 'held'")
    log.run_for_each(
        "INSERT INTO evenhand_holds (event, time, words) VALUES (?, ?, ?)",
        [(event, time, searchable(json.loads(body).get("row", {}))) for event, time, body in held],
    )
