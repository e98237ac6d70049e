"""A monitor's status as text. `wording.py` has the sentences, which the live page shares."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.monitor import wording
from evenhand.monitor.formats import FlipEvent, Status, clock, nearest_twin
from evenhand.report.formats import between, count, percent
from evenhand.report.layout import table, wrapped
from evenhand.summary.rates import Rate

_PERIODS_IN_TEXT = 8
_EVENTS_IN_TEXT = 5


def text(status: Status) -> str:
    return "\n".join(_lines(status))


def _lines(status: Status) -> Iterator[str]:
    yield wrapped(wording.headline(status))
    yield from (wrapped(problem, "Degraded: ") for problem in status["problems"])
    yield from (wrapped(finding.text) for finding in wording.findings(status))
    for sentences in (wording.queue(status), wording.judged_by(status), wording.last_write(status)):
        if sentences:
            yield wrapped(sentences)
    yield ""
    yield from table(wording.accounts(status))
    yield from _rate_table("Group", [(f"{one['attribute']} = {one['group']}", one) for one in status["groups"]])
    for sentence, lines, notes in wording.impact_parts(status):
        yield "\n" + wrapped(sentence)
        yield from table(lines)
        yield from (wrapped(note, "  ") for note in notes)
    periods = status["series"][-_PERIODS_IN_TEXT:]
    yield from _rate_table("From (UTC)", [(wording.minute(one["time"]), one) for one in periods])
    flips = [event for event in status["recent"] if event["kind"] == "flip"]
    yield from _flip_table(status, "Recent pairs", flips[:_EVENTS_IN_TEXT])
    held = status["held_events"][:_EVENTS_IN_TEXT]
    yield from _flip_table(status, "Held for review: the newest. `evenhand monitor held` lists them all.", held)
    if status["alarms"]:
        yield ""
    for event in status["alarms"][:_EVENTS_IN_TEXT]:
        yield wrapped(f"{clock(event['time'])}  {event['text']}")
    if status["other_definitions"]:
        yield "\nAlso in this log, and counted apart. Choose one with --definition."
    for other in status["other_definitions"]:
        yield wrapped(wording.other_definition(other), f"  {other['definition']}  ")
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
    before, after = (wording.named(status, answer["decision"]) for answer in (event, twin))
    return f"{wording.changes(event, twin)}: {before} -> {after}"
