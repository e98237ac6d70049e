"""The gaps between groups."""

from __future__ import annotations

from typing import get_args

from evenhand.summary.basics import GroupMeasure
from evenhand.summary.figures import Gaps, GroupRates


def behind_gaps(groups: list[GroupRates]) -> list[GroupRates]:
    """The groups that decide, so that a tiny one cannot set a gap. Unless two do, all count."""
    deciding = [group for group in groups if group.get("decides", True)]
    return deciding if len(deciding) >= 2 else groups


def gaps_between(groups: list[GroupRates]) -> Gaps:
    gaps: Gaps = {}
    for measure in get_args(GroupMeasure):
        key: GroupMeasure = measure
        if rates := [rate for group in behind_gaps(groups) if (rate := group.get(key)) is not None]:
            gaps[key] = max(rates) - min(rates)
    return gaps
