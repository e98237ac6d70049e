"""Finds the dialect in which a server takes its rows, where servers of one protocol differ."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable

import numpy as np
import pandas as pd

from evenhand.models.http.padding import Padding
from evenhand.models.http.wire import WireProtocol

Accepts = Callable[[WireProtocol, pd.DataFrame], bool]
"""Whether the server answers these rows in this dialect."""


class Dialects:
    """Starts with the protocol's first dialect, and tries the others only when the server refuses that one.

    A dialect can take over only if it writes the rows that were already answered just as they were sent. So no twin
    is ever compared with a row that reached the model in another form.
    """

    def __init__(self, offered: Callable[[], list[WireProtocol]]) -> None:
        self._offered = offered  # may ask the server
        self._known: list[WireProtocol] = []
        self._current: WireProtocol | None = None
        self._answered: dict[object, pd.DataFrame] = {}  # a row under None, and one with a gap under each column
        self._tried: set[bytes] = set()
        self._lock = threading.RLock()
        self.padding = Padding()

    @property
    def current(self) -> WireProtocol:
        with self._lock:
            if self._current is None:
                self._known = self._offered()
                self._current = self._known[0]
            return self._current

    @property
    def is_confirmed(self) -> bool:
        """Whether the server has answered a real row."""
        return bool(self._answered)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences for the user, on a dialect that is not the protocol's usual one."""
        if self._current is None or not self.is_confirmed:
            return ()
        return self._current.notes(self._answered[None])

    def request(self, dialect: WireProtocol, frame: pd.DataFrame) -> tuple[bytes, int]:
        """The body, and the number of rows in it."""
        sent = self.padding.padded(frame) if dialect.infers_types else frame
        return _body(dialect, sent), len(sent)

    def note_answered(self, frame: pd.DataFrame) -> None:
        with self._lock:
            if None not in self._answered:
                self._answered[None] = frame.iloc[:1].copy()
            for name, column in frame.items():
                if name not in self._answered and column.hasnans:
                    self._answered[name] = frame[column.isna().to_numpy()].iloc[:1].copy()

    def replace(self, refused: WireProtocol, frame: pd.DataFrame, accepts: Accepts) -> bool:
        """Called when the server has refused these rows. Returns whether there is now another dialect for them."""
        with self._lock:
            if self._current is not refused:  # another thread has found one
                return True
            if not self.is_confirmed:  # the server may have been too busy to describe its model
                self._known = self._offered()
            gaps = frame.isna().sum(axis=1).to_numpy()
            most_gaps_first = np.argsort(-gaps, kind="stable")
            rows = frame.iloc[np.resize(most_gaps_first, refused.trial_rows)]
            others = self._untried(refused, rows)
            if not others or accepts(refused, rows):
                return False
            self._current = next((other for other in others if accepts(other, rows)), refused)
            return self._current is not refused

    def _untried(self, refused: WireProtocol, rows: pd.DataFrame) -> list[WireProtocol]:
        """The dialects that may take over, and that write these rows in a way that the server has not yet seen."""
        self._tried.add(_body(refused, rows))
        others = []
        for other in self._known:
            agrees = all(_body(other, earlier) == _body(refused, earlier) for earlier in self._answered.values())
            if agrees and (body := _body(other, rows)) not in self._tried:
                self._tried.add(body)
                others.append(other)
        return others


def _body(dialect: WireProtocol, frame: pd.DataFrame) -> bytes:
    return json.dumps(dialect.encode(frame), separators=(",", ":"), default=str).encode()
