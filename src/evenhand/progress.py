"""How long work reports on itself."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Is called with a phase's name, how much of it is done, and how much there is in all."""

ANNOUNCE = -1
"""In place of the total, this marks a figure to print once, such as the planned queries, instead of a bar."""

LONG_RUN = -2
"""In place of the total, this marks the phase as a text that explains a long run, to be printed as it is."""

_PATIENT_SECONDS = 30


def silent(phase: str, done: float, total: float) -> None:
    """The Progress that shows nothing."""


class Lines:
    """The Progress that writes a line now and then, with the time that the phase has left."""

    def __init__(self, write: Callable[[str], None], seconds_apart: float) -> None:
        self._write = write
        self._seconds_apart = seconds_apart
        self._last_line_at = time.monotonic()
        self._starts: dict[str, tuple[float, float]] = {}  # by phase: when it was first heard of, and how far it was

    def __call__(self, phase: str, done: float, total: float) -> None:
        now = time.monotonic()
        if total == LONG_RUN:
            self._write(phase)
        if total < 0:
            return
        began_at, done_before = self._starts.setdefault(phase, (now, done))
        if done < done_before:  # the phase is being run again
            began_at, done_before = self._starts[phase] = now, done
        if now - self._last_line_at < self._seconds_apart or not done:
            return
        self._last_line_at = now
        line = f"{phase}: {done:,.0f}" + (f" of {total:,.0f}" if total else "")
        if done_before < done < total:
            line += f", about {duration((now - began_at) * (total - done) / (done - done_before))} left"
        self._write(line)


def only_if_long() -> Progress:
    """For a call from Python, which prints nothing unless its caller would be left wondering."""
    return Lines(lambda line: print(f"evenhand: {line}", file=sys.stderr), _PATIENT_SECONDS)


def duration(seconds: float) -> str:
    """No more exact than a forecast can be."""
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"
