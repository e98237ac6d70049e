"""One figure against one limit. A check is settled only if its whole interval lies on one side of the limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from evenhand.numerics.intervals import wilson
from evenhand.numerics.ratios import Counted, lowest_ratio_interval
from evenhand.summary.audit import Entry, GateCheck
from evenhand.summary.basics import GateVerdict, Interval, LimitKind
from evenhand.summary.impact import Impact, LowestRatio
from evenhand.summary.rates import Rate

_MAX_ROWS = 10**12
_ON_THE_LIMIT = 1e-9
_OTHER_WAY = "it might not hold if people want the other end of the decisions. Name the one they want with favourable"
_BY_LOT = (
    "ties at the cut-off select more rows than top asks for, and it might not hold for those who get a place. Test a "
    "score that includes your tie-break, or give the cut-off as threshold"
)
_WITHIN_FLOOR = "the interval starts within the floor, which is what shuffled group labels give"


def check_rate(entry: Entry, limit: float) -> GateCheck:
    rows = entry["rows"]
    check = _at_most(entry, "max_rate", limit, rows["rate"], rows["interval"])
    if check["verdict"] == "undecided":
        check["rows_needed"] = _rows_for_rate(rows, limit)
    return check


def check_flips(entry: Entry, limit: int) -> GateCheck:
    rows = entry["rows"]
    verdict: GateVerdict = "passed"
    if rows["flipped"] > limit:
        verdict = "failed"
    elif not rows["tested"]:
        verdict = "undecided"
    return GateCheck(
        protected=entry["protected"], check="max_flips", limit=limit, value=rows["flipped"], verdict=verdict
    )


def check_increase(entry: Entry, limit: float) -> GateCheck:
    change = entry["change"]
    check = _at_most(entry, "max_increase", limit, change["difference"], change["interval"])
    if check["verdict"] == "undecided":
        low, high = change["interval"]
        check["rows_needed"] = _rows_by_root(entry["rows"]["tested"], (high - low) / 2, limit - change["difference"])
    return check


def check_indirect(entry: Entry, limit: float) -> GateCheck:
    indirect = entry.get("indirect")
    if indirect is None or indirect["rate"] is None:
        reason = None if indirect is None else indirect.get("unsettled")
        return _without_figure(entry, "max_indirect_rate", limit, reason or "no row has an indirect twin")
    rate = indirect["rate"]
    low, high = indirect["interval"]
    check = _at_most(entry, "max_indirect_rate", limit, rate, indirect["interval"])
    if check["verdict"] == "failed" and low <= indirect["floor"]:
        hold_back(check, _WITHIN_FLOOR, even_a_failure=True)
    elif "unsettled" in indirect:
        hold_back(check, indirect["unsettled"])
    elif check["verdict"] == "undecided" and not indirect["sampled"]:  # a sample does not grow with the data
        reach = high - rate if rate <= limit else rate - low
        check["rows_needed"] = _rows_by_root(entry["rows"]["tested"], reach, limit - rate)
    return check


def check_impact(entry: Entry, limit: float) -> GateCheck:
    impact = entry["impact"]
    lowest = impact["lowest"]
    if lowest is None:
        return _without_figure(entry, "min_impact_ratio", limit, impact["unsettled"])
    assert impact["reference"] is not None
    check: GateCheck = {
        "protected": entry["protected"],
        "check": "min_impact_ratio",
        "limit": limit,
        "value": lowest["ratio"],
        "interval": lowest["interval"],
        "verdict": _at_least(lowest["interval"], limit),
        "group": lowest["group"],
        "reference": impact["reference"],
    }
    if "linear" in lowest:
        check["linear"] = lowest["linear"]["ratio"]
    if "against_highest" in lowest:
        check["against_highest"] = lowest["against_highest"]
    if "weighted" in impact:
        check["weighted"] = True
    if "assumed" in impact:
        check["assumed"] = impact["assumed"]
    if small := impact["small_groups"]:
        check["small_groups"] = small
    if without_group := impact["without_group"]:
        check["without_group"] = without_group
    if check["verdict"] == "undecided":
        check["rows_needed"] = _rows_for_impact(impact, lowest, limit)
    if "other_way" in impact and _at_least(impact["other_way"]["interval"], limit) != "passed":
        hold_back(check, _OTHER_WAY)
    holds_by_lot = "by_lot" not in impact or _at_least(impact["by_lot"]["interval"], limit) == "passed"
    if check["verdict"] == "passed" and not holds_by_lot:
        hold_back(check, _BY_LOT)
    return check


def hold_back(check: GateCheck, reason: str, *, even_a_failure: bool = False) -> None:
    """Keeps a check from passing. More rows would not remove the reason, so their number is taken out."""
    if check["verdict"] != "failed" or even_a_failure:
        check["verdict"] = "undecided"
        check["reason"] = reason
        check.pop("rows_needed", None)


def _at_most(entry: Entry, kind: LimitKind, limit: float, value: float | None, interval: Interval) -> GateCheck:
    low, high = interval
    check: GateCheck = {
        "protected": entry["protected"],
        "check": kind,
        "limit": limit,
        "value": value,
        "interval": [low, high],
        "verdict": verdict_at_most(interval, limit),
    }
    if "effective_rows" in entry["rows"]:
        check["weighted"] = True
    return check


def verdict_at_most(interval: Interval, limit: float) -> GateVerdict:
    low, high = interval
    if high <= limit:
        return "passed"
    return "failed" if low > limit else "undecided"


def _at_least(interval: Sequence[float | None], limit: float) -> GateVerdict:
    low, high = interval
    if low is not None and low >= limit:
        return "passed"
    return "failed" if high is not None and high < limit else "undecided"


def _without_figure(entry: Entry, kind: LimitKind, limit: float, reason: str) -> GateCheck:
    protected = entry["protected"]
    return GateCheck(protected=protected, check=kind, limit=limit, value=None, verdict="undecided", reason=reason)


def _rows_for_rate(rows: Rate, limit: float) -> int | None:
    """If the rate stayed as it is, and the weights as unequal."""
    worth = rows["effective_rows"] / rows["tested"] if rows.get("effective_rows") else 1

    def is_settled(count: int) -> bool:
        low, high = wilson((rows["rate"] or 0) * count * worth, count * worth)
        return high <= limit or low > limit

    return _fewest_rows(rows["tested"], is_settled)


def _rows_for_impact(impact: Impact, lowest: LowestRatio, limit: float) -> int | None:
    """If each group that decides grew in proportion, and kept its approval."""
    present = sum(group["rows"] for group in impact["groups"])
    groups = [group for group in impact["groups"] if group["decides"]]
    approvals = np.array([group["approval"] for group in groups])
    worths = np.array([group.get("effective_rows", group["rows"]) for group in groups]) / present
    everyone = np.ones(len(groups), dtype=bool)
    is_reference = np.array([group["group"] == impact["reference"] for group in groups])
    references = is_reference if impact["named_reference"] else everyone

    def is_settled(count: int) -> bool:
        interval = lowest_ratio_interval(Counted(approvals, worths * count), everyone, references)
        return _at_least(interval, limit) != "undecided"

    needed = _fewest_rows(present, is_settled)
    if needed is None or "linear" not in lowest:
        return needed
    linear = lowest["linear"]["ratio"]
    if linear is None or (linear >= limit) != (lowest["ratio"] >= limit):
        return None
    low, high = lowest["linear"]["interval"]
    end = low if linear >= limit else high
    for_linear = None if end is None else _rows_by_root(present, abs(end - linear), limit - linear)
    return None if for_linear is None else max(needed, for_linear)


def _rows_by_root(present: int, reach: float, room: float) -> int | None:
    """An interval's `reach` towards the limit narrows with the square root of the rows."""
    if abs(room) <= _ON_THE_LIMIT:
        return None
    return max(present + 1, math.ceil(present * (reach / room) ** 2))


def _fewest_rows(too_few: int, is_settled: Callable[[int], bool]) -> int | None:
    enough = _MAX_ROWS
    if not is_settled(enough):
        return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if is_settled(middle):
            enough = middle
        else:
            too_few = middle
    return enough
