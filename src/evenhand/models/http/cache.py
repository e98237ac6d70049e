"""A model's answers on disk, so that a run that was cut short does not pay for them again."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from evenhand.errors import ConfigError
from evenhand.models.http.layouts import cells
from evenhand.summary.basics import Value

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"evhc", "big")  # marks the SQLite file as ours
_DIGEST_BYTES = 16
_HASH_ROUNDS = 50_000
_BUSY_SECONDS = 30  # how long to wait for another run that is writing
_KEYS_PER_LOOKUP = 500
_TABLE = """
    CREATE TABLE answers (
        endpoint BLOB NOT NULL, row BLOB NOT NULL, answer TEXT NOT NULL, asked REAL NOT NULL,
        PRIMARY KEY (endpoint, row)
    ) WITHOUT ROWID
"""

AnswersByKey = dict[bytes, Value]
"""A label, a number or a list of probabilities for each of `row_keys`."""


def row_keys(frame: pd.DataFrame) -> list[bytes]:
    """A digest of each row's column names and values. The rows themselves are never stored."""
    names = json.dumps(list(map(str, frame.columns)))
    rows = zip(*(cells(column) for _, column in frame.items()), strict=True)
    return [hashlib.blake2b((names + json.dumps(row)).encode(), digest_size=_DIGEST_BYTES).digest() for row in rows]


class Cache:
    """One endpoint's answers in a SQLite file, which others may share. Opening it deletes those older than `hours`."""

    def __init__(self, path: Path, endpoint: str, hours: float) -> None:
        self.path = path
        # A slow hash, because the query of a URL may hold a key.
        self._endpoint = hashlib.pbkdf2_hmac("sha256", endpoint.encode(), b"evenhand", _HASH_ROUNDS, _DIGEST_BYTES)
        oldest = time.time() - 3600 * hours
        self._lock = threading.Lock()
        with self._locked():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                self._check_format()
                self._db.execute("DELETE FROM answers WHERE endpoint = ? AND asked < ?", (self._endpoint, oldest))
            first = self._db.execute("SELECT 1 FROM answers WHERE endpoint = ? LIMIT 1", (self._endpoint,)).fetchone()
            self.began_empty = first is None
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")

    def _check_format(self) -> None:
        (application,) = self._db.execute("PRAGMA application_id").fetchone()
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        (tables,) = self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        is_new_file = not (application or version or tables)
        if is_new_file:
            self._db.execute(_TABLE)
            self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
        elif application != _APPLICATION_ID:
            raise ConfigError(f"{self.path} is not an evenhand cache. Give --cache another file.")
        elif version != FORMAT:
            raise ConfigError(f"The cache {self.path} has format {version}, from a newer evenhand. Upgrade.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Takes the lock, and reports any failure of the file as a ConfigError."""
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            raise ConfigError(f"Cannot use the cache {self.path} ({error}). Give --cache another file.") from None

    def get(self, keys: list[bytes]) -> AnswersByKey:
        found: AnswersByKey = {}
        with self._locked():
            for start in range(0, len(keys), _KEYS_PER_LOOKUP):
                part = keys[start : start + _KEYS_PER_LOOKUP]
                query = f"SELECT row, answer FROM answers WHERE endpoint = ? AND row IN ({','.join('?' * len(part))})"
                found |= {key: json.loads(text) for key, text in self._db.execute(query, (self._endpoint, *part))}
        return found

    def put(self, answers: AnswersByKey) -> None:
        """In one transaction, which outlasts a kill."""
        now = time.time()
        rows = [(self._endpoint, key, json.dumps(answer), now) for key, answer in answers.items()]
        with self._locked(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            self._db.close()
