"""A monitor's status as text and as the live page, in the same words."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING

from evenhand.monitor.chart import rate_chart
from evenhand.monitor.formats import DifferingTwin, FlipEvent, Status, nearest_twin
from evenhand.monitor.verdict import REASONS
from evenhand.report import deciding, impact
from evenhand.report.formats import between, count, joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.basics import Value
from evenhand.summary.rates import Rate

if TYPE_CHECKING:
    import jinja2

_PERIODS_IN_TEXT = 8
_EVENTS_IN_TEXT = 5


def headline(status: Status) -> str:
    rows = status["rows"]
    names = joined(status["protected"] or ["protected value"], "or")
    if not rows["tested"]:
        return "No decision has been checked yet."
    decision = status["decision"]
    by = f" by more than {deciding.tolerance(decision)}" if decision and "tolerance" in decision else ""
    return (
        f"{count(rows)} checked decisions ({percent(rows['rate'])}; 95% interval {between(rows['interval'])}) "
        f"would differ{by} with another {names}."
    )


def judged_by(status: Status) -> str:
    """Empty for a log that does not say."""
    decision = status["decision"]
    if decision is None:
        return ""
    text = f"Judged by {deciding.rule(decision)}."
    return text if status["approval"] is None else f"{text} {deciding.approval(status['approval'], decision)}"


def named(status: Status, label: Value) -> str:
    return printable(label) if status["decision"] is None else deciding.name(status["decision"], label)


def accounts(status: Status) -> list[tuple[str, str]]:
    """What became of the decisions, as captions and numbers."""
    lines = [("Received", status["received"]), ("Checked", status["checked"]), ("Skipped", status["skipped"])]
    lines += [(f"Skipped: {REASONS.get(why, why)}", amount) for why, amount in status["skipped_by_reason"].items()]
    unless_zero = [
        ("Waiting, or lost in a crash", status["waiting"]),
        ("Held for review", status["held"]),
        ("Twin queries", status["twin_queries"]),
        ("Alerts", status["alerts"]),
        ("Alerts over the rate limit", status["alerts_suppressed"]),
        ("Alerts not delivered", status["alerts_failed"]),
        ("Events lost while the log was behind", status["events_dropped"]),
        ("Failed writes to the log", status["log_failures"]),
    ]
    lines += [(words, amount) for words, amount in unless_zero if amount]
    return [(words, f"{amount:,}") for words, amount in lines]


def alarm(status: Status) -> str:
    if status["limit"] is None:
        return "No limit is set on the flip rate."
    if status["rate_alarm"]:
        return f"Alarm: the flip rate rose above its limit of {percent(status['limit'])}."
    return f"No alarm: there is no clear evidence of a rate above the limit of {percent(status['limit'])}."


def impact_alarm(status: Status) -> str:
    """Empty where the monitor has neither a limit nor a ratio."""
    limit = status["impact_limit"]
    if limit is None:
        return "No limit is set on the impact ratio. It goes under [monitor]." if status["impact"] else ""
    if status["impact_alarm"]:
        return f"Alarm: an impact ratio fell below its minimum of {limit:g}."
    return f"No alarm: there is no clear evidence of an impact ratio below the minimum of {limit:g}."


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


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def minute(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M")


def changes(event: FlipEvent, twin: DifferingTwin) -> str:
    if "row" not in event:
        return f"another {joined(list(twin['changed']))}"
    return ", ".join(
        f"{name} {printable(event['row'].get(name))} -> {printable(value)}" for name, value in twin["changed"].items()
    )


def text(status: Status) -> str:
    return "\n".join(_lines(status))


def page(status: Status) -> str:
    return _template().render(status=status, chart=rate_chart(status["series"], status["limit"]))


def _lines(status: Status) -> Iterator[str]:
    yield wrapped(headline(status))
    yield wrapped(alarm(status))
    if sentence := impact_alarm(status):
        yield wrapped(sentence)
    if sentences := judged_by(status):
        yield wrapped(sentences)
    if status["log_error"]:
        yield wrapped(status["log_error"])
    yield ""
    yield from table(accounts(status))
    yield from _rate_table("Group", [(f"{one['attribute']} = {one['group']}", one) for one in status["groups"]])
    for sentence, lines, notes in impact_parts(status):
        yield "\n" + wrapped(sentence)
        yield from table(lines)
        yield from (wrapped(note, "  ") for note in notes)
    yield from _rate_table("From (UTC)", [(minute(one["time"]), one) for one in status["series"][-_PERIODS_IN_TEXT:]])
    flips = [event for event in status["recent"] if event["kind"] == "flip"]
    yield from _flip_table(status, "Recent pairs", flips[:_EVENTS_IN_TEXT])
    yield from _flip_table(status, "Held for review", status["held_events"])
    for event in status["alarms"][:_EVENTS_IN_TEXT]:
        yield wrapped(f"{clock(event['time'])}  {event['text']}")
    for warning in status["warnings"]:
        yield "\n" + wrapped(warning, "Warning: ")


def _rate_table(title: str, rates: list[tuple[str, Rate]]) -> Iterator[str]:
    if rates:
        rows = [(name, count(rate), percent(rate["rate"]), between(rate["interval"])) for name, rate in rates]
        yield ""
        yield from table([(title, "Flips", "Rate", "95% interval"), *rows])


def _flip_table(status: Status, title: str, events: list[FlipEvent]) -> Iterator[str]:
    if events:
        yield f"\n{title}"
        yield from table([(clock(event["time"]), event["id"], _pair(status, event)) for event in events])


def _pair(status: Status, event: FlipEvent) -> str:
    twin = nearest_twin(event)
    return f"{changes(event, twin)}: {named(status, event['decision'])} -> {named(status, twin['decision'])}"


@cache
def _template() -> jinja2.Template:
    import jinja2

    loader = jinja2.PackageLoader("evenhand", "monitor")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    sentences = (headline, judged_by, named, accounts, alarm, impact_alarm, impact_parts, changes)
    helpers = (*sentences, clock, minute, nearest_twin, count, between, percent, printable)
    return templates.get_template("page.html", globals={helper.__name__: helper for helper in helpers})
