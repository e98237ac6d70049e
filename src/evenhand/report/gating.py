"""The gate's checks in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.notices import counted
from evenhand.report import impact, proofs
from evenhand.report.formats import as_given, beside_limit, joined, percent_beside
from evenhand.report.impact import group_name, ratio
from evenhand.summary.audit import FLIP_LIMITS, Gate, GateCheck
from evenhand.summary.basics import GateVerdict

_PROVEN = {"none": "no row flips", "exists": "some row flips", "unknown": "a flip is neither found nor ruled out"}
_WORST_FIRST = ("failed", "undecided", "passed")


class Outcome(NamedTuple):
    verdict: GateVerdict | None  # None for the doubt that holds the checks back
    text: str


def outcomes(gate: Gate) -> list[Outcome]:
    """The doubt, if there is one, and then the checks. The worst come first, since they decide the gate."""
    ordered = sorted(gate["checks"], key=lambda check: _WORST_FIRST.index(check["verdict"]))
    doubts = [Outcome(None, sentence) for sentence in _doubt(gate)]
    return doubts + [Outcome(check["verdict"], " ".join(_on_check(check, gate))) for check in ordered]


def sentences(gate: Gate) -> list[str]:
    return [outcome.text for outcome in outcomes(gate)]


def _doubt(gate: Gate) -> Iterator[str]:
    """The other checks give their own reasons, since not every doubt concerns them."""
    are_on_flips = [check["check"] in FLIP_LIMITS or "proof" in check for check in gate["checks"]]
    if gate["doubt"] is not None and any(are_on_flips):
        yield f"No {'check' if all(are_on_flips) else 'limit on flips'} can pass, because {gate['doubt']}."


def _on_check(check: GateCheck, gate: Gate) -> Iterator[str]:
    names = joined(check["protected"], "and" if check["check"] == "min_impact_ratio" else "or")
    yield f"For {names}, {_against_its_limit(check)}: {check['verdict']}."
    if "reason" in check:
        yield f"It cannot pass, because {check['reason']}."
    # Every doubt concerns the limits on flips, and no number of rows makes up for one.
    is_doubted = gate["doubt"] is not None and check["check"] in FLIP_LIMITS
    if "rows_needed" in check and not (is_doubted and check["rows_needed"]):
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
        case "max_flips" if "proof" in check:
            return f"{_PROVEN[check['proof']]}, and the limit is 0"
        case "max_rate" if "proof" in check:
            least, most = proofs.bounds_beside(check["interval"], limit, scale=100)
            return f"the domain rate is between {least}% and {most}%, and the limit is {percent_beside(limit, limit)}"
        case "max_gap":
            least, most = proofs.bounds_beside(check["interval"], limit)
            return f"the largest gap is between {least} and {most}, and the limit is {as_given(limit)}"
        case "max_flips":
            return f"{counted(int(value or 0), 'row flips', 'rows flip')}, and the limit is {limit:,}"
        case "max_rate":
            return f"the {weighted}rate is {_shares(check)}, and the limit is {percent_beside(limit, limit)}"
        case "max_increase":
            ends = " to ".join(_points(end or 0, limit) for end in check["interval"])
            return (
                f"the {weighted}change from the baseline is {_points(value or 0, limit)} ({ends}), "
                f"and the limit is {_points(limit, limit)}"
            )
        case "max_indirect_rate" if value is None:
            return f"there is no indirect rate to hold to the limit of {percent_beside(limit, limit)}"
        case "max_indirect_rate":
            return f"the {weighted}indirect rate is {_shares(check)}, and the limit is {percent_beside(limit, limit)}"
        case "min_impact_ratio" if value is None:
            return f"there is no impact ratio to hold to the minimum of {as_given(limit)}"
        case "min_impact_ratio":
            group, reference = (group_name(check["protected"], name) for name in (check["group"], check["reference"]))
            low, high = check["interval"]
            ends = f"{_ratio(low, limit)} {'or more' if high is None else f'to {_ratio(high, limit)}'}"
            linear = f"; linear estimate {_ratio(check['linear'], limit)}" if "linear" in check else ""
            return (
                f"the lowest {weighted}impact ratio is {_ratio(value, limit)} ({ends}{linear}), "
                f"of {group} to {reference}, and the minimum is {as_given(limit)}"
            )


def _shares(check: GateCheck) -> str:
    """The value, and its interval in brackets."""
    value, low, high = (percent_beside(share, check["limit"]) for share in (check["value"], *check["interval"]))
    return f"{value} ({low} to {high})"


def _points(change: float, limit: float) -> str:
    return f"{'+' if change >= 0 else ''}{beside_limit(change, limit, decimals=2, scale=100)} points"


def _ratio(value: float | None, limit: float) -> str:
    usual = ratio(value)
    if value is None or (float(usual) < limit) == (value < limit):
        return usual
    return beside_limit(value, limit, decimals=3)
