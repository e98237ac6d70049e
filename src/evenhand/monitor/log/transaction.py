"""One way to run SQL in SQLite and in PostgreSQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class Transaction:
    """A `?` marks the place of each value. `format` is that of the log's tables."""

    def __init__(self, cursor: Any, *, is_postgres: bool) -> None:
        self._cursor = cursor
        self._placeholder = "%s" if is_postgres else "?"
        self.is_postgres = is_postgres
        self.format = 0

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Returns the selected rows, if any."""
        self._cursor.execute(sql.replace("?", self._placeholder), values)
        return list(self._cursor.fetchall()) if self._cursor.description else []

    def change(self, sql: str, *values: object) -> int:
        """Returns how many rows were inserted, updated or deleted."""
        self.run(sql, *values)
        return int(self._cursor.rowcount)

    def let_others_write(self) -> None:
        """Between two reads that need not agree. In PostgreSQL a reader is in nobody's way."""
        if not self.is_postgres:
            self.run("COMMIT")
            self.run("BEGIN")

    def lift_time_limit(self) -> None:
        """For work that is done once, on all that the log holds."""
        if self.is_postgres:
            self.run("SET LOCAL statement_timeout = 0")

    def run_for_each(self, sql: str, rows: Sequence[tuple[object, ...]]) -> None:
        if rows:
            self._cursor.executemany(sql.replace("?", self._placeholder), rows)
