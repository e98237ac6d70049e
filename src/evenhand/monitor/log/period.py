"""The time range that the page and the status cover."""

from __future__ import annotations

import re

from evenhand.errors import ConfigError

_MINUTES = {"m": 1, "h": 60, "d": 1440}
_UNITS = {"m": "minute", "h": "hour", "d": "day"}


def minutes_of(last: str | None) -> int | None:
    """None for all that the log holds."""
    if last in (None, "", "all"):
        return None
    found = re.fullmatch(r"([1-9][0-9]{0,4})([mhd])", str(last))
    if found is None:
        raise ConfigError(f"{last!r} is not a time range. Write it as 15m, 24h, 7d or all.")
    return int(found[1]) * _MINUTES[found[2]]


def in_words(minutes: int) -> str:
    """Completes "the last"."""
    unit = "d" if minutes % 1440 == 0 and minutes > 1440 else "h" if minutes % 60 == 0 else "m"
    amount = minutes // _MINUTES[unit]
    return _UNITS[unit] if amount == 1 else f"{amount:,} {_UNITS[unit]}s"
