"""The sentences in which the text and the live page give a monitor's status."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import NamedTuple

from evenhand.monitor.formats import DifferingTwin, FlipEvent, OtherDefinition, Status, clock
from evenhand.monitor.log.period import in_words
from evenhand.monitor.log.schema import UNRECORDED
from evenhand.monitor.verdict import REASONS
from evenhand.report import deciding, impact
from evenhand.report.formats import between, count, joined, limit_in_percent, percent, printable
from evenhand.summary.basics import Value

_NOT_RAISED = "Its alarm, which follows the latest decisions and allows for repeated looks, is not raised."
_DEGRADED = "That alarm is not raised, but a degraded monitor may have missed the evidence."


class Finding(NamedTuple):
    """What can be said about one limit."""

    about: str
    text: str
    is_bad: bool = False


def headline(status: Status) -> str:
    rows = status["rows"]
    minutes = status["last_minutes"]
    during = "" if minutes is None else f" in the last {in_words(minutes)}"
    if not rows["tested"]:
        under = " under this definition" if status["other_definitions"] else ""
        return f"No decision has been checked{under}{during or ' yet'}."
    names = printable(joined(status["protected"] or ["protected value"], "or"))
    decision = status["decision"]
    by = f" by more than {deciding.tolerance(decision)}" if decision and "tolerance" in decision else ""
    return (
        f"{count(rows)} checked decisions{during} ({percent(rows['rate'])}; 95% interval {between(rows['interval'])}) "
        f"would differ{by} with another {names}."
    )


def findings(status: Status) -> list[Finding]:
    found = [Finding("alarm", *_about_the_rate(status))]
    if status["impact_limits"]:
        found.append(Finding("impact-alarm", *_about_impact(status, status["impact_limits"])))
    elif status["impact"]:
        found.append(Finding("impact-alarm", "No limit is set on the impact ratio."))
    if any(other["alarm"] for other in status["other_definitions"]):
        text = "Alarm: a running monitor with another definition has raised one."
        found.append(Finding("other-alarm", text, is_bad=True))
    return found


def _about_the_rate(status: Status) -> tuple[str, bool]:
    """All is called well only where the checks work, and the figures beside the sentence do not say otherwise."""
    if status["limit"] is None:
        return "No limit is set on the flip rate.", False
    limit = limit_in_percent(status["limit"], decimals=1)
    rows = status["rows"]
    if status["rate_alarm"]:
        return f"Alarm: the flip rate rose above its limit of {limit}.", True
    if rows["tested"] and rows["interval"][0] > status["limit"]:
        return f"The flip rate shown is above its limit of {limit}, and so is its whole interval. {_NOT_RAISED}", True
    if status["problems"]:
        return f"It is not known whether the flip rate keeps its limit of {limit}. {_DEGRADED}", True
    if not rows["tested"]:
        return f"There is no flip rate to compare with the limit of {limit}.", False
    if (rows["rate"] or 0) > status["limit"]:
        return f"The flip rate shown is above its limit of {limit}, but that may be chance. {_NOT_RAISED}", False
    return f"No alarm: there is no clear evidence of a rate above the limit of {limit}.", False


def _about_impact(status: Status, limits: dict[str, float]) -> tuple[str, bool]:
    minimum = _as_minimum(limits, status["protected"])
    if status["impact_alarm"]:
        return f"Alarm: an impact ratio fell below its {minimum}.", True
    watched = [one for one in status["impact"] if one["attribute"] in limits]
    lowest = [(one["lowest"], limits[one["attribute"]]) for one in watched if one["lowest"] is not None]
    if any((upper_end := one["interval"][1]) is not None and upper_end < limit for one, limit in lowest):
        return f"An impact ratio shown is below the {minimum}, and so is its whole interval. {_NOT_RAISED}", True
    if status["problems"]:
        return f"It is not known whether the impact ratios keep their {minimum}. {_DEGRADED}", True
    if not lowest:
        return f"There is no impact ratio here to compare with the {minimum}, and its alarm is not raised.", False
    if any(one["ratio"] < limit for one, limit in lowest):
        return f"An impact ratio shown is below the {minimum}, but that may be chance. {_NOT_RAISED}", False
    return f"No alarm: there is no clear evidence of an impact ratio below the {minimum}.", False


def _as_minimum(limits: dict[str, float], protected: list[str]) -> str:
    if len(set(limits.values())) == 1 and limits.keys() == set(protected):
        return f"minimum of {limits[protected[0]]:g}"
    return printable("minimum of " + joined([f"{limit:g} for {name}" for name, limit in limits.items()]))


def queue(status: Status) -> str:
    """Empty if none waits."""
    waiting = status["awaiting_review"]
    if not waiting:
        return ""
    return "1 decision waits for review." if waiting == 1 else f"{waiting:,} decisions wait for review."


def last_write(status: Status) -> str:
    """Empty unless the figures come from a log to which nobody writes."""
    if status["running"] or status["awaiting_review"] is None or status["time"] is None:
        return ""
    return f"The log shows no running monitor. These figures end at {clock(status['time'])} UTC."


def other_definition(other: OtherDefinition) -> str:
    rows = other["rows"]
    links = f", with {joined(other['linked'])} linked" if other["linked"] else ""
    rule = "" if other["decision"] is None else f", judged by {deciding.rule(other['decision'])}"
    text = f"Another {joined(other['protected'], 'or')}{links}{rule}: {count(rows)} flip ({percent(rows['rate'])})."
    if other["definition"] == UNRECORDED:
        text += " An earlier release logged these, and did not record how it made the twins."
    return printable(text + " Its alarm is raised." * other["alarm"])


def judged_by(status: Status) -> str:
    """Empty for a log that does not say."""
    decision = status["decision"]
    if decision is None:
        return ""
    text = f"Judged by {deciding.rule(decision)}."
    if status["approval"] is None:
        return text
    trial = deciding.approval(status["approval"], decision)
    return f"{text} Before any traffic, the monitor tried the data it was given. {trial}"


def named(status: Status, label: Value) -> str:
    return printable(label) if status["decision"] is None else deciding.name(status["decision"], label)


def accounts(status: Status) -> list[tuple[str, str]]:
    """What became of the decisions, as captions and numbers."""
    lines = [("Received", status["received"]), ("Checked", status["checked"]), ("Skipped", status["skipped"])]
    lines += [(f"Skipped: {REASONS.get(why, why)}", amount) for why, amount in status["skipped_by_reason"].items()]
    unless_zero = [
        ("Checked by an earlier release, and not in the rate", status["checked"] - status["rows"]["tested"]),
        ("Waiting, or lost in a crash", status["waiting"]),
        ("Held for review", status["held"]),
        ("Refused, since the log did not take the hold", status["holds_refused"]),
        ("Twin queries", status["twin_queries"]),
        ("Alerts", status["alerts"]),
        ("Alerts over the rate limit", status["alerts_suppressed"]),
        ("Alerts not delivered", status["alerts_failed"]),
        ("Events lost while the log was behind", status["events_dropped"]),
        ("Failed writes to the log", status["log_failures"]),
    ]
    lines += [(words, amount) for words, amount in unless_zero if amount]
    return [(words, f"{amount:,}") for words, amount in lines]


def impact_parts(status: Status) -> list[tuple[str, list[list[str]], list[str]]]:
    """For each attribute: a paragraph, a table with its header first, and the notes under it."""
    decision = status["decision"]
    if decision is None:
        return []
    return [
        (
            " ".join(impact.in_words([one["attribute"]], one, decision)),
            impact.lines([one["attribute"]], one, decision),
            impact.notes(one),
        )
        for one in status["impact"]
    ]


def minute(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def changes(event: FlipEvent, twin: DifferingTwin) -> str:
    if "row" not in event:
        return f"another {joined(list(twin['changed']))}"
    return ", ".join(
        f"{name} {printable(event['row'].get(name))} -> {printable(value)}" for name, value in twin["changed"].items()
    )
