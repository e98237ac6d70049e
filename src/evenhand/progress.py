"""How long work reports on itself."""

from __future__ import annotations

from collections.abc import Callable

Progress = Callable[[str, float, float], None]
"""Told a phase's name, how much of it is done, and how much there is."""

ANNOUNCE = -1
"""As the total: the figure is a plan to show at once, not progress."""


def silent(phase: str, done: float, total: float) -> None:
    """The default Progress."""
