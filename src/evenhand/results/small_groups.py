"""Takes very small groups, and the values of single people, out of the figures that a redacted result keeps."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from evenhand.measure.gaps import gaps_between
from evenhand.measure.merits import WINDOW_SIDES
from evenhand.results.rare_values import FEWEST_PEOPLE, Crowd
from evenhand.study.plan import Plan
from evenhand.summary.audit import Entry, GateCheck
from evenhand.summary.basics import Value
from evenhand.summary.figures import Condition, GroupRates, Groups, HotSpot, OutputChanges
from evenhand.summary.harm import Contrast, Harm
from evenhand.summary.impact import GroupImpact, Impact
from evenhand.summary.indirect import Indirect
from evenhand.summary.provenance import Definition
from evenhand.summary.rates import GroupFlips
from evenhand.summary.repairs import GroupChanges
from evenhand.summary.whole import Summary

Group = TypeVar("Group", GroupFlips, GroupRates, GroupChanges, OutputChanges, GroupImpact)
Crowds = Mapping[str, Crowd]

_RARE = "(rare values)"
_SMALL = "(a small group)"
_BAND = " to "  # between the ends of a band's name, as in "18 to 29"
_NOTE = (
    f"Groups of fewer than {FEWEST_PEOPLE} people are left out of the tables by group and of their gaps, and so is "
    "any table of combinations that has one. The flip rates and the gate count everybody."
)


def without_individuals(summary: Summary, plan: Plan) -> Summary:
    if not plan.has_data:
        return summary
    summary = copy.deepcopy(summary)
    crowds = _crowds(summary, plan)
    for name, definition in summary["definition"].items():
        _hide_rare_values(definition, crowds[name])
    if any(group["rows"] < FEWEST_PEOPLE for table in summary.get("groups", []) for group in table["groups"]):
        summary["warnings"].append({"code": "redacted", "message": _NOTE})
    _hide_harmed_values(summary, crowds)
    for entry, table in zip(summary.get("attributes", []), summary.get("groups", []), strict=True):
        _hide_small_flip_groups(entry, table, crowds)
        gate = summary.get("gate")
        checks = [] if gate is None else [one for one in gate["checks"] if one["protected"] == entry["protected"]]
        _hide_in_impact(entry["impact"], checks, entry["protected"], crowds)
        _hide_small_groups(table, crowds)
    if "hot_spots" in summary:
        summary["hot_spots"] = [spot for spot in summary["hot_spots"] if _blur_spot(spot, crowds)]
    for repair in summary.get("repairs", []):
        if repair["applies"] and "changed" in repair:
            large = [group for group in repair["changed"]["groups"] if group["rows"] >= FEWEST_PEOPLE]
            repair["changed"]["groups"] = [_renamed(group, crowds[group["protected"]]) for group in large]
    return summary


def _crowds(summary: Summary, plan: Plan) -> Crowds:
    """For each column whose values the summary may name."""
    in_spots = {condition["column"] for spot in summary.get("hot_spots", []) for condition in spot["conditions"]}
    named = in_spots | summary["definition"].keys()
    columns = enumerate(plan.schema.columns)
    return {column.name: Crowd(column, plan.rows[:, at]) for at, column in columns if column.name in named}


def _hide_rare_values(definition: Definition, crowd: Crowd) -> None:
    """Listed values are the user's own. The others come from the data, and include its extremes."""
    if definition["compare"] not in ("every", "grid"):
        return
    common = [value for value in definition["values"] if crowd.shares(value)]
    if hidden := len(definition["values"]) - len(common):
        definition["values"] = common
        definition["hidden_values"] = hidden


def _hide_harmed_values(summary: Summary, crowds: Crowds) -> None:
    """A twin can hold a value that hardly anybody has."""
    for entry, table in zip(summary.get("attributes", []), summary.get("groups", []), strict=True):
        name, *others = entry["protected"]
        if others:
            continue
        common = {group["group"] for group in table["groups"] if group["rows"] >= FEWEST_PEOPLE}
        shown = partial(_value_name, common=common, crowd=crowds[name])
        for harm in (entry, *(spot for spot in summary["hot_spots"] if spot["protected"] == name)):
            _rename_in_harm(harm, shown)
        if "reversal" in entry:
            _rename_in_contrast(entry["reversal"]["direct"], shown)
            _rename_in_contrast(entry["reversal"]["linked"], shown)


def _value_name(name: str, common: set[str], crowd: Crowd) -> str:
    if crowd.is_numeric and (name in WINDOW_SIDES or _ends_of_band(name) is not None):
        return _band_name(name, crowd)
    return name if name in common else _SMALL


def _rename_in_harm(harm: Harm, shown: Callable[[str], str]) -> None:
    if (harmed := harm["harmed"]) is not None:
        harm["harmed"] = shown(harmed)
    if "maybe_harmed" in harm:
        harm["maybe_harmed"] = list(map(shown, harm["maybe_harmed"]))
    if "contrast" in harm:
        _rename_in_contrast(harm["contrast"], shown)


def _rename_in_contrast(contrast: Contrast, shown: Callable[[str], str]) -> None:
    contrast["worse"] = shown(contrast["worse"])
    contrast["better"] = shown(contrast["better"])


def _hide_small_flip_groups(entry: Entry, table: Groups, crowds: Crowds) -> None:
    protected = entry["protected"]
    for key in ("groups", "combinations"):
        if key in entry:
            # Where groups are estimated, flips are counted by the likeliest ones, which have other sizes.
            is_estimated = "estimated" in entry["impact"]
            sizes = [one["tested"] for one in entry[key]] if is_estimated else [one["rows"] for one in table["groups"]]
            entry[key] = _large(entry[key], sizes, protected, crowds)
    if "indirect" in entry:
        _hide_in_indirect(entry["indirect"], protected, crowds)
    if "changes" in entry:
        entry["changes"] = _large(entry["changes"], [one["rows"] for one in entry["changes"]], protected, crowds)


def _hide_in_indirect(indirect: Indirect, protected: list[str], crowds: Crowds) -> None:
    sizes = {group["group"]: group["tested"] for group in indirect["groups"]}
    if (harmed := indirect["harmed"]) is not None:
        indirect["harmed"] = _group_name(harmed, protected, crowds) if sizes[harmed] >= FEWEST_PEOPLE else None
    indirect["groups"] = _large(indirect["groups"], list(sizes.values()), protected, crowds)


def _hide_in_impact(impact: Impact, checks: list[GateCheck], protected: list[str], crowds: Crowds) -> None:
    sizes = {group["group"]: group["rows"] for group in impact["groups"]}

    def shown(name: str) -> str:
        return _group_name(name, protected, crowds) if sizes[name] >= FEWEST_PEOPLE else _SMALL

    if impact["reference"] is not None:
        impact["reference"] = shown(impact["reference"])
    if impact["lowest"] is not None:
        impact["lowest"]["group"] = shown(impact["lowest"]["group"])
    for check in checks:
        if "group" in check:
            check["group"] = shown(check["group"])
            check["reference"] = shown(check["reference"])
    impact["groups"] = _large(impact["groups"], [one["rows"] for one in impact["groups"]], protected, crowds)
    if impact["reference"] == _SMALL:  # any group's approval over its ratio would give the reference's
        for group in impact["groups"]:
            group["ratio"] = group["interval"] = None
            if "linear_ratio" in group:
                group["linear_ratio"] = None


def _large(groups: list[Group], sizes: list[int], protected: list[str], crowds: Crowds) -> list[Group]:
    large = [group.copy() for group, size in zip(groups, sizes, strict=True) if size >= FEWEST_PEOPLE]
    # One missing combination could be worked out from the others and the table of either attribute.
    if len(protected) > 1 and len(large) < len(groups):
        return []
    for group in large:
        group["group"] = _group_name(group["group"], protected, crowds)
    return large


def _hide_small_groups(table: Groups, crowds: Crowds) -> None:
    table["groups"] = _large(table["groups"], [one["rows"] for one in table["groups"]], table["protected"], crowds)
    table["gaps"] = gaps_between(table["groups"])


def _renamed(group: Group, crowd: Crowd) -> Group:
    renamed = group.copy()
    renamed["group"] = _band_name(group["group"], crowd) if crowd.is_numeric else group["group"]
    return renamed


def _group_name(name: str, protected: list[str], crowds: Crowds) -> str:
    """A category's name may hold the comma that joins a combination's parts, so a band is known by its form."""
    numeric = any(crowds[attribute].is_numeric for attribute in protected)
    parts = name.split(", ")
    if len(parts) == len(protected):
        named = zip(parts, (crowds[attribute] for attribute in protected), strict=True)
        parts = [_band_name(part, crowd) if crowd.is_numeric else part for part, crowd in named]
    elif numeric:
        parts = [part if _ends_of_band(part) is None else "(a band)" for part in parts]
    return ", ".join(parts)


def _band_name(name: str, crowd: Crowd) -> str:
    """A band is named by the values of its outermost people. Any other group's name is a value that all of it has."""
    ends = _ends_of_band(name)
    if ends is None:
        return name
    return _BAND.join(_end_name(end, crowd) for end in ends)


def _ends_of_band(name: str) -> list[float] | None:
    low, _, high = name.partition(_BAND)
    try:
        return [float(low), float(high)]
    except ValueError:
        return None


def _end_name(end: float, crowd: Crowd) -> str:
    blurred = crowd.blurred(end)
    if blurred == end:
        return f"{end:g}"
    return "?" if blurred is None else f"~{blurred:g}"


def _blur_spot(spot: HotSpot, crowds: Crowds) -> bool:
    """Returns whether the spot may be shown."""
    # One missing group could be worked out from the others and the spot's own rate.
    has_small_group = any(group["tested"] < FEWEST_PEOPLE for group in spot["groups"])
    crowd = crowds[spot["protected"]]
    spot["groups"] = [] if has_small_group else [_renamed(group, crowd) for group in spot["groups"]]
    are_blurred = [_blur_condition(condition, crowds[condition["column"]]) for condition in spot["conditions"]]
    return all(are_blurred) and min(spot["confirmed"]["tested"], spot["elsewhere"]["tested"]) >= FEWEST_PEOPLE


def _blur_condition(condition: Condition, crowd: Crowd) -> bool:
    """Returns whether the condition may be shown."""
    for listed in ("in", "not_in"):
        if listed in condition:
            condition[listed] = _common_or_rare(condition[listed], crowd)
    for bound in ("at_least", "below"):
        if bound in condition:
            blurred = crowd.blurred(condition[bound])
            if blurred is None:
                return False
            condition[bound] = blurred
    return condition.get("at_least", float("-inf")) < condition.get("below", float("inf"))


def _common_or_rare(values: list[Value], crowd: Crowd) -> list[Value]:
    common = [value for value in values if value is None or crowd.shares(value)]
    return common if len(common) == len(values) else [*common, _RARE]
