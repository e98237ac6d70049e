"""Connections to the log, in SQLite or PostgreSQL."""

from __future__ import annotations

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evenhand.errors import ConfigError, DataError, require
from evenhand.monitor.log.schema import FORMAT, bring_up_to_date, stored_format
from evenhand.monitor.log.transaction import Transaction

_OWNER_ONLY = 0o600  # the file holds people's rows
_PATIENCE_SECONDS = 5
_POSTGRES_DEFAULTS = {"connect_timeout": 3, "tcp_user_timeout": 10_000}
_STATEMENT_MILLISECONDS = 10_000


class Unavailable(DataError):
    """The log cannot be reached just now."""


class Store:
    """The log at `place`: a SQLite file, a PostgreSQL URL, or None for one in memory.

    Each transaction has its own connection, so a restarted database or a forked server needs no care.
    """

    def __init__(self, place: str | None) -> None:
        self._lock = threading.Lock()
        self._memory = None
        self._psycopg = None
        self._path = None
        self.name = place or "memory"
        if place is None:
            self._memory = sqlite3.connect(":memory:", check_same_thread=False)
        elif place.startswith(("postgresql://", "postgres://")):
            self._psycopg = require("psycopg", "A PostgreSQL log", "postgres")
            self.name = "PostgreSQL"
            try:
                self._url_options = self._psycopg.conninfo.conninfo_to_dict(place)
            except self._psycopg.Error:  # whose message would quote the password
                raise ConfigError("The log's URL is not valid. Write it as postgresql://user@host/name.") from None
        elif "://" in place:
            raise ConfigError("The log must be a SQLite file's path, or a URL that starts with postgresql://.")
        else:
            self._path = Path(place).absolute()  # the application may change its working folder later

    @property
    def is_in_memory(self) -> bool:
        return self._memory is not None

    @property
    def file_is_absent(self) -> bool:
        return self._path is not None and not os.path.exists(self._path)

    @contextmanager
    def transaction(self, *, writing: bool = False, patience: float = _PATIENCE_SECONDS) -> Iterator[Transaction]:
        """Raises Unavailable if the database fails, and another DataError if it is not a log of a known format.

        Writing creates or migrates the tables first. `patience` is how many seconds to wait for another's lock.
        """
        failures: tuple[type[Exception], ...] = (sqlite3.Error, OSError)
        if self._psycopg:
            failures += (self._psycopg.Error,)
        try:
            with self._connected(writing, patience) as connection:
                log = Transaction(connection.cursor(), is_postgres=self._psycopg is not None)
                self._require_tables(log, writing)
                yield log
        except failures as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
                raise DataError(f"{self.name} is not a monitor's log. Name another file.") from None
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            verb = "written" if writing else "read"
            raise Unavailable(f"The log ({self.name}) cannot be {verb}: {reason}.") from None

    @contextmanager
    def _connected(self, writing: bool, patience: float) -> Iterator[Any]:
        if self._psycopg is not None:
            # PgBouncer refuses start-up options, and keeps no setting or prepared statement beyond a transaction.
            with self._psycopg.connect(**_POSTGRES_DEFAULTS | self._url_options, prepare_threshold=None) as connection:
                connection.execute(
                    "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
                    f"SET LOCAL statement_timeout = {_STATEMENT_MILLISECONDS}; "
                    f"SET LOCAL lock_timeout = {round(1000 * patience)}"
                )
                yield connection
        elif self._memory is not None:
            with self._lock, self._memory:
                self._memory.execute("BEGIN")
                yield self._memory
        else:
            assert self._path is not None
            if writing and not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, _OWNER_ONLY))
            address = f"{self._path.resolve().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, timeout=patience, uri=True)) as connection, connection:
                connection.execute("PRAGMA secure_delete = ON")  # or expired rows would stay in the file
                connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection

    def _require_tables(self, log: Transaction, writing: bool) -> None:
        found = stored_format(log)
        if found is None and not writing:
            raise DataError(f"{self.name} holds no monitor's log. Name the log that the monitor writes.")
        if found is not None and not 1 <= found <= FORMAT:
            raise DataError(f"The log ({self.name}) has format {found}, and this evenhand knows {FORMAT}. Upgrade.")
        log.format = found or 0
        if writing and found != FORMAT:
            bring_up_to_date(log)
