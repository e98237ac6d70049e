"""The event log's tables, in SQLite or PostgreSQL. docs/monitor.md describes the format."""

from __future__ import annotations

import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evenhand.errors import ConfigError, DataError, require

FORMAT = 1
_MEMORY_EVENTS = 1000
_SCHEMA_LOCK = 0x6576656E  # any number that the replicas agree on
_TABLES = (
    "TABLE IF NOT EXISTS evenhand_counts (minute BIGINT NOT NULL, name TEXT NOT NULL, attribute TEXT NOT NULL, "
    "label TEXT NOT NULL, amount BIGINT NOT NULL, PRIMARY KEY (minute, name, attribute, label))",
    "TABLE IF NOT EXISTS evenhand_events (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, "
    "body TEXT NOT NULL)",
    "INDEX IF NOT EXISTS evenhand_events_by_kind ON evenhand_events (kind, time)",
    "TABLE IF NOT EXISTS evenhand_runs (id TEXT PRIMARY KEY, time DOUBLE PRECISION NOT NULL, body TEXT NOT NULL)",
)

Key = tuple[int, str, str, str]
"""A count's minute, name, attribute and label."""
Query = Callable[..., list[Any]]


class Unavailable(DataError):
    """The log cannot be reached just now."""


class Store:
    """Each transaction has its own connection, so a restarted database or a forked server needs no care."""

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
                self._given = self._psycopg.conninfo.conninfo_to_dict(place)
            except self._psycopg.Error:  # whose message would quote the password
                raise ConfigError("The log's URL is not valid. Write it as postgresql://user@host/name.") from None
        elif place is not None and "://" in place:
            raise ConfigError("The log must be a SQLite file's path, or a URL that starts with postgresql://.")

    @contextmanager
    def _connected(self, writing: bool) -> Iterator[Any]:
        if self._psycopg is not None:
            usual = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "options": "-c statement_timeout=10000"}
            with self._psycopg.connect(**usual | self._given) as connection:
                yield connection
        elif self._memory is not None:
            with self._lock, self._memory:
                yield self._memory
        else:
            path = Path(str(self._place))
            if writing and not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))  # it holds people's rows
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")  # or expired rows would stay in the file
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[Query]:
        """Yields `query(sql, *values)`; with `many=rows`, the statement runs for each."""
        failures = (sqlite3.Error, OSError, *([self._psycopg.Error] if self._psycopg else []))
        try:
            with self._connected(writing) as connection:
                cursor = connection.cursor()

                def query(sql: str, *values: Any, many: Sequence[Any] | None = None) -> list[Any]:
                    sql = sql.replace("?", "%s") if self._psycopg else sql
                    if many is not None:
                        cursor.executemany(sql, many)
                        return []
                    cursor.execute(sql, values)
                    return list(cursor.fetchall()) if cursor.description else []

                self._open(query, writing)
                yield query
        except failures as error:
            reason = str(error).strip().partition("\n")[0]
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise DataError(f"{self.name} is not a monitor's log. Name another file.") from None
            raise Unavailable(f"The log ({self.name}) cannot be {'written' if writing else 'read'}: {reason}") from None

    def _open(self, query: Query, writing: bool) -> None:
        def exists() -> bool:
            if self._psycopg:
                return query("SELECT to_regclass('evenhand_format')")[0][0] is not None
            return bool(query("SELECT 1 FROM sqlite_master WHERE name = 'evenhand_format'"))

        if not exists():
            if not writing:
                raise DataError(f"{self.name} holds no monitor's log. Name the log that the monitor writes.")
            if self._psycopg:
                query("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
            for table in (*_TABLES, "TABLE IF NOT EXISTS evenhand_format (format INTEGER PRIMARY KEY)"):
                query(f"CREATE {table}")
            query("INSERT INTO evenhand_format VALUES (?) ON CONFLICT DO NOTHING", FORMAT)
        if (found := query("SELECT MAX(format) FROM evenhand_format")[0][0]) != FORMAT:
            raise DataError(f"The log ({self.name}) has format {found}, and this evenhand knows {FORMAT}. Upgrade.")

    def write(
        self, counts: Mapping[Key, int], events: list[dict[str, Any]], run: dict[str, Any], expired: float | None
    ) -> None:
        """All of it or none. Whatever is older than `expired` is deleted."""
        with self.transaction(writing=True) as query:
            # Sorted, so that two replicas lock the same rows in the same order.
            query(
                "INSERT INTO evenhand_counts VALUES (?, ?, ?, ?, ?) ON CONFLICT (minute, name, attribute, label) "
                "DO UPDATE SET amount = evenhand_counts.amount + excluded.amount",
                many=[(*key, amount) for key, amount in sorted(counts.items())],
            )
            query(
                "INSERT INTO evenhand_events VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
                many=[(event["id"], event["time"], event["kind"], json.dumps(event)) for event in events],
            )
            query(
                "INSERT INTO evenhand_runs VALUES (?, ?, ?) ON CONFLICT (id) "
                "DO UPDATE SET time = excluded.time, body = excluded.body",
                *(run["id"], run["time"], json.dumps(run)),
            )
            if expired is not None:
                query("DELETE FROM evenhand_counts WHERE minute < ?", int(expired // 60))
                query("DELETE FROM evenhand_events WHERE time < ?", expired)
                query("DELETE FROM evenhand_runs WHERE time < ?", expired)
            if self._memory is not None:
                query(
                    "DELETE FROM evenhand_events WHERE rowid <= (SELECT MAX(rowid) FROM evenhand_events) - ?",
                    _MEMORY_EVENTS,
                )
