"""An audit's figures as the DataFrames and objects that a `Result` hands out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evenhand.summary.audit import Entry
from evenhand.summary.figures import Groups, Spread
from evenhand.summary.impact import GroupImpact, Impact
from evenhand.summary.rates import GroupFlips, Rate
from evenhand.summary.whole import Summary

_RATE_COLUMNS: Mapping[str, Any] = {
    "protected": "str",
    "population": "str",
    "tested": int,
    "flipped": int,
    "rate": float,
    "low": float,
    "high": float,
}
_GROUP_COLUMNS: Mapping[str, Any] = {
    "attribute": "str",
    "group": "str",
    "rows": int,
    "approval": float,
    "impact_ratio": float,
    "flipped": int,
    "flip_rate": float,
    "would_gain": "Int64",
    "would_lose": "Int64",
    "accuracy": float,
    "true_positive_rate": float,
    "false_positive_rate": float,
    "impact_low": float,
    "impact_high": float,
    "beats_median": float,
    "reference": "string",
    "decides": "boolean",
}
_ESTIMATED_COLUMNS: Mapping[str, Any] = {"flipped": "Int64", "linear_approval": float, "linear_ratio": float}

_TOLERANCE_COLUMNS = dict.fromkeys(["mean_output", "mean_change", "median_change"], float)


@dataclass(frozen=True)
class FlipRate:
    """How many real rows would get another decision if these attributes were different."""

    protected: tuple[str, ...]
    tested: int
    flipped: int
    rate: float
    """`flipped` of `tested`, by their weights if they have any, or NaN if no row could be tested."""
    interval: tuple[float, float]
    """The rate's 95% confidence interval."""

    @classmethod
    def of(cls, entry: Entry) -> FlipRate:
        rows = entry["rows"]
        low, high = rows["interval"]
        rate = math.nan if rows["rate"] is None else rows["rate"]
        return cls(tuple(entry["protected"]), rows["tested"], rows["flipped"], rate, (low, high))


def rates_frame(summary: Summary) -> pd.DataFrame:
    entries = summary.get("attributes", [])
    real = [_rate_line(entry, "real rows", entry["rows"]) for entry in entries]
    indirect = [_rate_line(entry, "indirect", entry["indirect"]) for entry in entries if "indirect" in entry]
    uniform = [_rate_line(entry, "uniform rows", entry["domain"]) for entry in entries if "domain" in entry]
    return pd.DataFrame(real + indirect + uniform, columns=list(_RATE_COLUMNS)).astype(_RATE_COLUMNS)


def _rate_line(entry: Entry, population: str, rate: Rate) -> list[object]:
    return [",".join(entry["protected"]), population, rate["tested"], rate["flipped"], rate["rate"], *rate["interval"]]


def groups_frame(summary: Summary) -> pd.DataFrame:
    entries = summary.get("attributes", [])
    lines = []
    for entry, outcomes in zip(entries, summary.get("groups", []), strict=True):
        if len(entry["protected"]) == 1 or "combinations" in entry:  # an older result has no flips for those
            lines += _group_lines(entry, outcomes)
    columns = {**_GROUP_COLUMNS, **(_TOLERANCE_COLUMNS if "tolerance" in summary["decision"] else {})}
    if any("estimated" in entry["impact"] for entry in entries if "impact" in entry):
        columns |= _ESTIMATED_COLUMNS
    return pd.DataFrame(lines, columns=list(columns)).astype(columns)


def _group_lines(entry: Entry, outcomes: Groups) -> list[dict[str, object]]:
    groups = outcomes["groups"]
    highest_approval = max((group.get("approval") or 0 for group in groups), default=0)
    lines: list[dict[str, object]] = []
    for group in groups:
        approval = group.get("approval")
        ratio = approval / highest_approval if approval is not None and highest_approval else None
        lines.append({"attribute": ",".join(entry["protected"]), **group, "impact_ratio": ratio})
    if "impact" in entry:  # otherwise the result is older, and the ratio above is the one that it has always given
        for line, figures in zip(lines, entry["impact"]["groups"], strict=True):
            line.update(_impact_cells(figures, entry["impact"]))
        if "estimated" in entry["impact"]:  # its flips are those of the likeliest groups, which are other people
            return lines
    changes = {group["group"]: group["amount"] for group in entry.get("changes", [])}
    for line, flips in zip(lines, entry["groups"] if "groups" in entry else entry["combinations"], strict=True):
        line.update(_flip_cells(flips, changes.get(flips["group"])))
    return lines


def _impact_cells(group: GroupImpact, impact: Impact) -> dict[str, object]:
    low, high = group["interval"] or (None, None)
    return {
        "impact_ratio": group["ratio"],
        "impact_low": low,
        "impact_high": math.inf if low is not None and high is None else high,
        "beats_median": group.get("beats_median"),
        "reference": impact["reference"],
        "decides": group["decides"],
        "linear_approval": group.get("linear_approval"),
        "linear_ratio": group.get("linear_ratio"),
    }


def _flip_cells(flips: GroupFlips, change: Spread | None) -> dict[str, object]:
    return {
        "flipped": flips["flipped"],
        "flip_rate": flips["rate"],
        "would_gain": flips.get("would_gain"),
        "would_lose": flips.get("would_lose"),
        "mean_change": None if change is None else change["mean"],
        "median_change": None if change is None else change["median"],
    }
