"""Whom the flips go against, in words."""

from __future__ import annotations

from evenhand.measure.merits import WINDOW_SIDES
from evenhand.notices import counted
from evenhand.report import deciding
from evenhand.report.formats import joined, percent
from evenhand.summary.audit import Entry
from evenhand.summary.harm import Contrast, Harm
from evenhand.summary.provenance import Decision

_MOST_NAMED = 4


def sentences(entry: Entry, decision: Decision) -> list[str]:
    """Empty for all attributes together, and where nobody flips."""
    attribute, *others = entry["protected"]
    if others:
        return []
    said = []
    if entry["rows"]["flipped"] and not deciding.has_direction(decision):
        said.append(f"To see whom it goes against, {deciding.how_to_give_direction(decision)}.")
    elif entry["rows"]["flipped"] and "harmed" in entry:  # a result from release 0.1.0 has not measured it
        said.append(direction(attribute, entry) or f"The flips do not clearly go against any one {attribute}.")
    if "reversal" in entry:
        said.append(_reversal(attribute, entry))
    return said


def direction(attribute: str, harm: Harm) -> str | None:
    if "contrast" not in harm:
        return None
    contrast = harm["contrast"]
    if "weighted_shares" in contrast:
        agreeing, opposing = map(percent, contrast["weighted_shares"])
        agreeing += " by weight fare"
    else:
        agreeing = counted(contrast["agreeing"], "fares", "fare")
        opposing = f"{contrast['opposing']:,}"
    evidence = f"those who flip, {agreeing} {_better_than(attribute, contrast)}, and {opposing} worse."
    if (harmed := harm["harmed"]) is not None:
        return f"It goes against {_value(attribute, harmed)}: of {evidence}"
    named = [_value(attribute, value) for value in harm["maybe_harmed"][:_MOST_NAMED]]
    if unnamed := len(harm["maybe_harmed"]) - len(named):
        named.append(counted(unnamed, "other"))
    return f"No one {attribute} clearly fares worst: it may be {joined(named, 'or')}. Of {evidence}"


def _reversal(attribute: str, entry: Entry) -> str:
    direct = entry["reversal"]["direct"]
    linked = entry["reversal"]["linked"]
    return (
        f"Direct and linked twins point opposite ways. With {attribute} alone changed, people fare "
        f"{_better_than(attribute, direct)} ({_votes(direct)}); with {joined(entry['linked']['columns'])} changed "
        f"too, they fare worse ({_votes(linked)})."
    )


def _votes(contrast: Contrast) -> str:
    if "weighted_shares" in contrast:
        return f"{' to '.join(map(percent, contrast['weighted_shares']))} of those who flip, by weight"
    return f"{contrast['agreeing']:,} to {contrast['opposing']:,}"


def _better_than(attribute: str, contrast: Contrast) -> str:
    if contrast["worse"] in WINDOW_SIDES:
        return f"better with {contrast['better']} than with {contrast['worse']}"
    return f"better as {_value(attribute, contrast['better'])} than as {_value(attribute, contrast['worse'])}"


def _value(attribute: str, value: str) -> str:
    return f"{value} of {attribute}" if value in WINDOW_SIDES else deciding.group_name(attribute, value)
