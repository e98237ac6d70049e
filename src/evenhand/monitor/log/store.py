"""The event log's tables, in SQLite or PostgreSQL. docs/monitor.md describes the format."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from evenhand.errors import ConfigError, DataError, require
from evenhand.monitor.formats import Event, Replica

FORMAT = 1
_MOST_EVENTS_IN_MEMORY = 1000
_OWNER_ONLY = 0o600  # the file holds people's rows
_SCHEMA_LOCK = 0x6576656E  # any number that the replicas agree on
_POSTGRES_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "options": "-c statement_timeout=10000"}
_TABLES = (
    "TABLE IF NOT EXISTS evenhand_counts (minute BIGINT NOT NULL, name TEXT NOT NULL, attribute TEXT NOT NULL, "
    "label TEXT NOT NULL, amount BIGINT NOT NULL, PRIMARY KEY (minute, name, attribute, label))",
    "TABLE IF NOT EXISTS evenhand_events (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, "
    "body TEXT NOT NULL)",
    "INDEX IF NOT EXISTS evenhand_events_by_kind ON evenhand_events (kind, time)",
    "TABLE IF NOT EXISTS evenhand_runs (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)",
    "TABLE IF NOT EXISTS evenhand_format (format INTEGER PRIMARY KEY)",
)


class CountKey(NamedTuple):
    """What is counted. `label` is the reason for a skip, or a group of the protected `attribute`."""

    name: str
    attribute: str = ""
    label: str = ""


Totals = Counter[CountKey]
CountsByMinute = Counter[tuple[int, CountKey]]
"""Minutes are counted from 1970."""


class Unavailable(DataError):
    """The log cannot be reached just now."""


class Transaction:
    """Runs statements in either database. A `?` marks the place of each value."""

    def __init__(self, cursor: Any, placeholder: str) -> None:
        self._cursor = cursor
        self._placeholder = placeholder

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Returns the selected rows, if any."""
        self._cursor.execute(sql.replace("?", self._placeholder), values)
        return list(self._cursor.fetchall()) if self._cursor.description else []

    def run_for_each(self, sql: str, rows: Sequence[tuple[object, ...]]) -> None:
        self._cursor.executemany(sql.replace("?", self._placeholder), rows)


class Store:
    """The log at `place`: a SQLite file, a PostgreSQL URL, or None for one in memory.

    Each transaction has its own connection, so a restarted database or a forked server needs no care.
    """

    def __init__(self, place: str | None) -> None:
        self._place = place
        self._lock = threading.Lock()
        self._memory = sqlite3.connect(":memory:", check_same_thread=False) if place is None else None
        self._psycopg = None
        self.name = place or "memory"
        if place is not None and place.startswith(("postgresql://", "postgres://")):
            self._psycopg = require("psycopg", "A PostgreSQL log", "postgres")
            self.name = "PostgreSQL"
            try:
                self._url_options = self._psycopg.conninfo.conninfo_to_dict(place)
            except self._psycopg.Error:  # whose message would quote the password
                raise ConfigError("The log's URL is not valid. Write it as postgresql://user@host/name.") from None
        elif place is not None and "://" in place:
            raise ConfigError("The log must be a SQLite file's path, or a URL that starts with postgresql://.")

    @contextmanager
    def _connected(self, writing: bool) -> Iterator[Any]:
        if self._psycopg is not None:
            with self._psycopg.connect(**_POSTGRES_DEFAULTS | self._url_options) as connection:
                yield connection
        elif self._memory is not None:
            with self._lock, self._memory:
                yield self._memory
        else:
            path = Path(str(self._place))
            if writing and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, _OWNER_ONLY))
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")  # or expired rows would stay in the file
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[Transaction]:
        """Raises Unavailable if the database fails, and another DataError if it is not a log of this format."""
        failures: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
        if self._psycopg:
            failures += (self._psycopg.Error,)
        try:
            with self._connected(writing) as connection:
                log = Transaction(connection.cursor(), placeholder="%s" if self._psycopg else "?")
                self._require_tables(log, writing)
                yield log
        except failures as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise DataError(f"{self.name} is not a monitor's log. Name another file.") from None
            reason = str(error).strip().partition("\n")[0]
            raise Unavailable(f"The log ({self.name}) cannot be {'written' if writing else 'read'}: {reason}") from None

    def _require_tables(self, log: Transaction, writing: bool) -> None:
        if not self._has_tables(log):
            if not writing:
                raise DataError(f"{self.name} holds no monitor's log. Name the log that the monitor writes.")
            self._create_tables(log)
        [(found,)] = log.run("SELECT MAX(format) FROM evenhand_format")
        if found != FORMAT:
            raise DataError(f"The log ({self.name}) has format {found}, and this evenhand knows {FORMAT}. Upgrade.")

    def _has_tables(self, log: Transaction) -> bool:
        if self._psycopg:
            [(table,)] = log.run("SELECT to_regclass('evenhand_format')")
            return table is not None
        return bool(log.run("SELECT 1 FROM sqlite_master WHERE name = 'evenhand_format'"))

    def _create_tables(self, log: Transaction) -> None:
        if self._psycopg:  # replicas that start together must take turns
            log.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
        for table in _TABLES:
            log.run(f"CREATE {table}")
        log.run("INSERT INTO evenhand_format VALUES (?) ON CONFLICT DO NOTHING", FORMAT)

    def write(self, counts: CountsByMinute, events: list[Event], replica: Replica, expiry: float | None) -> None:
        """Writes all of it or none, and deletes whatever is older than the time `expiry`."""
        with self.transaction(writing=True) as log:
            # Sorted, so that two replicas lock the same rows in the same order.
            log.run_for_each(
                "INSERT INTO evenhand_counts VALUES (?, ?, ?, ?, ?) ON CONFLICT (minute, name, attribute, label) "
                "DO UPDATE SET amount = evenhand_counts.amount + excluded.amount",
                [(minute, *key, amount) for (minute, key), amount in sorted(counts.items())],
            )
            log.run_for_each(
                "INSERT INTO evenhand_events VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                [(event["id"], event["time"], event["kind"], json.dumps(event)) for event in events],
            )
            log.run(
                "INSERT INTO evenhand_runs VALUES (?, ?, ?) ON CONFLICT (id) "
                "DO UPDATE SET time = excluded.time, body = excluded.body",
                replica["id"],
                replica["time"],
                json.dumps(replica),
            )
            if expiry is not None:
                log.run("DELETE FROM evenhand_counts WHERE minute < ?", int(expiry // 60))
                log.run("DELETE FROM evenhand_events WHERE time < ?", expiry)
                log.run("DELETE FROM evenhand_runs WHERE time < ?", expiry)
            if self._memory is not None:
                log.run(
                    "DELETE FROM evenhand_events WHERE rowid <= (SELECT MAX(rowid) FROM evenhand_events) - ?",
                    _MOST_EVENTS_IN_MEMORY,
                )
