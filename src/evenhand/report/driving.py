"""The drivers of direct and linked flips in words."""

from __future__ import annotations

from evenhand.report.formats import joined, printable
from evenhand.summary.audit import Entry
from evenhand.summary.drivers import Interactions
from evenhand.summary.rates import Driver

_MOST_NAMED = 3
_WORTH_NAMING = 0.05


def sentences(entry: Entry) -> list[str]:
    listed = []
    if "interactions" in entry:
        listed.append(_of_interactions(entry["protected"][0], entry["interactions"]))
    if "linked" in entry and "drivers" in entry["linked"]:
        listed.append(f"Shares of the linked flips: {_largest(entry['linked']['drivers'])}.")
    return listed


def _of_interactions(attribute: str, found: Interactions) -> str:
    scale = found["scale"]
    effect = (
        f"whether {attribute} changes the decision" if scale == "decision" else f"how far {attribute} moves the {scale}"
    )
    if not found["drivers"]:
        return f"Among rows that flip, no other column was seen to affect {effect}."
    return f"Among rows that flip, {effect} depends most on {_largest(found['drivers'])}."


def _largest(drivers: list[Driver]) -> str:
    by_size = sorted(drivers, key=lambda driver: -abs(driver["share"]))
    named = [driver for driver in by_size[:_MOST_NAMED] if abs(driver["share"]) >= _WORTH_NAMING] or by_size[:1]
    return joined([f"{printable(driver['column'])} ({driver['share']:.0%})" for driver in named])
