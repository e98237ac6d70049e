"""How long work reports on itself."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Is called with a phase's name, how much of it is done, and how much there is in all."""

ANNOUNCE = -1
"""In place of the total, this marks a figure to print once, such as the planned queries, instead of a bar."""


def silent(phase: str, done: float, total: float) -> None:
    """The Progress that shows nothing."""
