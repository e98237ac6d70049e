"""The gate: passed, failed, or too little data to say."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from evenhand.config import Settings
from evenhand.errors import ConfigError, did_you_mean
from evenhand.numerics.intervals import wilson

PASSED, UNDECIDED, FAILED = VERDICTS = ("passed", "undecided", "failed")
DEFAULT_INCREASE = 0.01
_MAX_ROWS = 10**12


def check_limits(settings: Settings) -> None:
    """A limit that applied to nothing would pass in silence."""
    for name, limits in settings.limits.items():
        if name not in settings.protected:
            raise ConfigError(
                f"limits.{name}: that column is not protected here. {did_you_mean(name, settings.protected)}"
            )
        if limits.max_increase is not None and settings.baseline is None:
            raise ConfigError(f"limits.{name}.max_increase needs an earlier result. Name it with --baseline.")
    if settings.max_increase is not None and settings.baseline is None:
        raise ConfigError("--max-increase needs an earlier result. Name it with --baseline.")


def gate(settings: Settings, entries: list[dict[str, Any]], doubt: str | None) -> dict[str, Any] | None:
    """The worst check decides. With a `doubt` about the test itself, none passes."""
    checks = [{"protected": entry["protected"], **check} for entry in entries for check in _checks(settings, entry)]
    if not checks:
        return None
    for check in checks:
        if check["verdict"] == PASSED and doubt is not None:
            check["verdict"] = UNDECIDED
    return {
        "verdict": max((check["verdict"] for check in checks), key=VERDICTS.index),
        "doubt": doubt,
        "checks": checks,
    }


def _checks(settings: Settings, entry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    rows = entry["rows"]
    own = settings.limits.get(entry["protected"][0]) if len(entry["protected"]) == 1 else None

    def limit(name: str) -> Any:
        return getattr(settings, name) if getattr(own, name, None) is None else getattr(own, name)

    if (most := limit("max_rate")) is not None:
        check = _three_ways("max_rate", most, rows["rate"], rows["interval"])
        yield check | (
            {"rows_needed": rows_needed(rows["rate"], rows["tested"], most)} if check["verdict"] == UNDECIDED else {}
        )
    if (most := limit("max_flips")) is not None:
        verdict = FAILED if rows["flipped"] > most else PASSED if rows["tested"] else UNDECIDED
        yield {"check": "max_flips", "limit": most, "value": rows["flipped"], "verdict": verdict}
    if "change" in entry:
        change = entry["change"]
        most = DEFAULT_INCREASE if limit("max_increase") is None else limit("max_increase")
        check = _three_ways("max_increase", most, change["difference"], change["interval"])
        if check["verdict"] == UNDECIDED:
            reach = (change["interval"][1] - change["interval"][0]) / 2
            room = abs(most - change["difference"])
            check["rows_needed"] = (
                max(rows["tested"] + 1, math.ceil(rows["tested"] * (reach / room) ** 2)) if room > 1e-9 else None
            )
        yield check


def _three_ways(name: str, limit: float, value: float | None, interval: list[float]) -> dict[str, Any]:
    verdict = PASSED if interval[1] <= limit else FAILED if interval[0] > limit else UNDECIDED
    return {"check": name, "limit": limit, "value": value, "interval": interval, "verdict": verdict}


def rows_needed(rate: float | None, tested: int, limit: float) -> int | None:
    """The fewest rows whose interval would lie on one side of the limit, if the rate stayed as it is."""

    def settled(count: int) -> bool:
        low, high = wilson((rate or 0) * count, count)
        return high <= limit or low > limit

    too_few = tested
    enough = _MAX_ROWS
    if not settled(enough):
        return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if settled(middle) else (middle, enough)
    return enough
