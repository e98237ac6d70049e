"""The gate's checks in words."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.report import impact
from evenhand.report.formats import joined, percent, points
from evenhand.report.impact import group_name, ratio, ratio_between
from evenhand.summary.audit import FLIP_LIMITS, Gate, GateCheck


def sentences(gate: Gate) -> list[str]:
    """The doubt, if there is one, and then the checks. Those that decided the gate come first."""
    ordered = sorted(gate["checks"], key=lambda check: check["verdict"] != gate["verdict"])
    return [*_doubt(gate), *(" ".join(_on_check(check)) for check in ordered)]


def _doubt(gate: Gate) -> Iterator[str]:
    """The other checks give their own reasons, since not every doubt concerns them."""
    are_on_flips = [check["check"] in FLIP_LIMITS for check in gate["checks"]]
    if gate["doubt"] is not None and any(are_on_flips):
        yield f"No {'check' if all(are_on_flips) else 'limit on flips'} can pass, because {gate['doubt']}."


def _on_check(check: GateCheck) -> Iterator[str]:
    names = joined(check["protected"], "and" if check["check"] == "min_impact_ratio" else "or")
    yield f"For {names}, {_against_its_limit(check)}: {check['verdict']}."
    if "reason" in check:
        yield f"It cannot pass, because {check['reason']}."
    if "rows_needed" in check:
        yield _on_rows_needed(check)
    if "against_highest" in check:
        yield impact.against_highest(check["against_highest"])
    if uncounted := impact.uncounted(check.get("small_groups", 0), check.get("without_group", 0)):
        yield uncounted
    if "assumed" in check:
        yield f"No favourable decision is named, so {check['assumed']} counts as approval."


def _on_rows_needed(check: GateCheck) -> str:
    if check["rows_needed"] is not None:
        return f"About {check['rows_needed']:,} rows in all would settle it."
    if check["check"] == "max_rate" and check["limit"] == 0:
        return "No number of rows would settle it; to allow no flips, use --max-flips 0."
    return "No number of rows would settle it."


def _against_its_limit(check: GateCheck) -> str:
    value = check["value"]
    limit = check["limit"]
    weighted = "weighted " if "weighted" in check else ""
    match check["check"]:
        case "max_flips":
            return f"{value:,} rows flip, and the limit is {limit:,}"
        case "max_rate":
            return f"the {weighted}rate is {percent(value)} ({_shares(check)}), and the limit is {percent(limit)}"
        case "max_increase":
            ends = " to ".join(points(end or 0) for end in check["interval"])
            return (
                f"the {weighted}change from the baseline is {points(value or 0)} ({ends}), "
                f"and the limit is {points(limit)}"
            )
        case "max_indirect_rate" if value is None:
            return f"there is no indirect rate to hold to the limit of {percent(limit)}"
        case "max_indirect_rate":
            rate = f"the {weighted}indirect rate is {percent(value)} ({_shares(check)})"
            return f"{rate}, and the limit is {percent(limit)}"
        case "min_impact_ratio" if value is None:
            return f"there is no impact ratio to hold to the minimum of {limit:g}"
        case "min_impact_ratio":
            group, reference = (group_name(check["protected"], name) for name in (check["group"], check["reference"]))
            linear = f"; linear estimate {ratio(check['linear'])}" if "linear" in check else ""
            return (
                f"the lowest {weighted}impact ratio is {ratio(value)} ({ratio_between(check['interval'])}{linear}), "
                f"of {group} to {reference}, and the minimum is {limit:g}"
            )


def _shares(check: GateCheck) -> str:
    return " to ".join(map(percent, check["interval"]))
