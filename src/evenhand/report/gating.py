"""The gate's checks in words."""

from __future__ import annotations

from evenhand.report.formats import between, joined, percent, points
from evenhand.summary.audit import Gate, GateCheck


def sentences(gate: Gate) -> list[str]:
    """The doubt, if there is one, and then the checks. Those that decided the gate come first."""
    doubt = [] if gate["doubt"] is None else [f"No check can pass, because {gate['doubt']}."]
    ordered = sorted(gate["checks"], key=lambda check: check["verdict"] != gate["verdict"])
    return doubt + [_sentence(check) for check in ordered]


def _sentence(check: GateCheck) -> str:
    text = f"For {joined(check['protected'], 'or')}, {_against_its_limit(check)}: {check['verdict']}."
    if "rows_needed" not in check:
        return text
    if check["rows_needed"] is not None:
        return f"{text} About {check['rows_needed']:,} rows in all would settle it."
    if check["check"] == "max_rate" and check["limit"] == 0:
        return f"{text} No number of rows would settle it; to allow no flips, use --max-flips 0."
    return f"{text} No number of rows would settle it."


def _against_its_limit(check: GateCheck) -> str:
    value = check["value"]
    limit = check["limit"]
    match check["check"]:
        case "max_flips":
            return f"{value:,} rows flip, and the limit is {limit:,}"
        case "max_rate":
            return f"the rate is {percent(value)} ({between(check['interval'])}), and the limit is {percent(limit)}"
        case "max_increase":
            low, high = check["interval"]
            return (
                f"the change from the baseline is {points(value or 0)} ({points(low)} to {points(high)}), "
                f"and the limit is {points(limit)}"
            )
