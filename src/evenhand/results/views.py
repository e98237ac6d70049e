"""An audit's figures as the DataFrames and objects that a `Result` hands out."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from evenhand.summary.audit import Entry
from evenhand.summary.figures import Groups
from evenhand.summary.rates import Rate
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
}

_TOLERANCE_COLUMNS = dict.fromkeys(["mean_output", "mean_change", "median_change"], float)


@dataclass(frozen=True)
class FlipRate:
    """How many real rows would get another decision if these attributes were different."""

    protected: tuple[str, ...]
    tested: int
    flipped: int
    rate: float
    """`flipped` of `tested`, or NaN if no row could be tested."""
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
    uniform = [_rate_line(entry, "uniform rows", entry["domain"]) for entry in entries if "domain" in entry]
    return pd.DataFrame(real + uniform, columns=list(_RATE_COLUMNS)).astype(_RATE_COLUMNS)


def _rate_line(entry: Entry, population: str, rate: Rate) -> list[object]:
    return [",".join(entry["protected"]), population, rate["tested"], rate["flipped"], rate["rate"], *rate["interval"]]


def groups_frame(summary: Summary) -> pd.DataFrame:
    lines = []
    for entry, outcomes in zip(summary.get("attributes", []), summary.get("groups", []), strict=True):
        if len(entry["protected"]) == 1:
            lines += _group_lines(entry, outcomes)
    columns = {**_GROUP_COLUMNS, **(_TOLERANCE_COLUMNS if "tolerance" in summary["decision"] else {})}
    return pd.DataFrame(lines, columns=list(columns)).astype(columns)


def _group_lines(entry: Entry, outcomes: Groups) -> list[dict[str, object]]:
    highest_approval = max((group.get("approval") or 0 for group in outcomes["groups"]), default=0)
    changes = {group["group"]: group["amount"] for group in entry.get("changes", [])}
    lines: list[dict[str, object]] = []
    for group, flips in zip(outcomes["groups"], entry["groups"], strict=True):
        approval = group.get("approval")
        change = changes.get(group["group"])
        lines.append(
            {
                "attribute": entry["protected"][0],
                **group,
                "impact_ratio": approval / highest_approval if approval is not None and highest_approval else None,
                "flipped": flips["flipped"],
                "flip_rate": flips["rate"],
                "would_gain": flips.get("would_gain"),
                "would_lose": flips.get("would_lose"),
                "mean_change": None if change is None else change["mean"],
                "median_change": None if change is None else change["median"],
            }
        )
    return lines
