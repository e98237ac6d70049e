"""A monitor's status as text and as the live page, in the same words."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import Any

from evenhand.monitor.log.status import Status
from evenhand.monitor.verdict import REASONS
from evenhand.report.formats import between, count, joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary import Rate

_PLOT = {"left": 56, "right": 940, "top": 12, "bottom": 200}


def headline(status: Status) -> str:
    rows = status["rows"]
    names = joined(status["protected"] or ["protected value"], "or")
    if not rows["tested"]:
        return "No decision has been checked yet."
    return (
        f"{count(rows)} checked decisions ({percent(rows['rate'])}; 95% interval {between(rows['interval'])}) "
        f"would differ with another {names}."
    )


def accounts(status: Status) -> list[tuple[str, str]]:
    lines = [("Received", status["received"]), ("Checked", status["checked"]), ("Skipped", status["skipped"])]
    lines += [(f"Skipped: {REASONS.get(why, why)}", amount) for why, amount in status["skipped_by_reason"].items()]
    sometimes = {
        "waiting": "Waiting, or lost in a crash",
        "held": "Held for review",
        "twin_queries": "Twin queries",
        "alerts": "Alerts",
        "alerts_suppressed": "Alerts over the rate limit",
        "alerts_failed": "Alerts not delivered",
        "events_dropped": "Events lost while the log was behind",
        "log_failures": "Failed writes to the log",
    }
    lines += [(words, status[key]) for key, words in sometimes.items() if status[key]]
    return [(words, f"{amount:,}") for words, amount in lines]


def alarm(status: Status) -> str:
    if status["limit"] is None:
        return "No limit is set on the flip rate."
    if status["alarm"]:
        return f"Alarm: the flip rate rose above its limit of {percent(status['limit'])}."
    return f"No alarm: there is no clear evidence of a rate above the limit of {percent(status['limit'])}."


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")


def changes(event: Status, twin: Status) -> str:
    if "row" not in event:
        return f"another {joined(list(twin['changed']))}"
    return ", ".join(
        f"{name} {printable(event['row'].get(name))} -> {printable(value)}" for name, value in twin["changed"].items()
    )


def nearest(event: Status) -> Status:
    twin: Status = min(event["twins"], key=lambda twin: len(twin["changed"]))
    return twin


def text(status: Status) -> str:
    return "\n".join(_lines(status))


def _lines(status: Status) -> Iterator[str]:
    yield from map(wrapped, filter(None, [headline(status), alarm(status), status["log_error"]]))
    yield ""
    yield from table(accounts(status))
    groups = [(f"{one['attribute']} = {one['group']}", *_rate(one)) for one in status["groups"]]
    points = [(clock(point["time"])[:-3], *_rate(point)) for point in status["series"][-8:]]
    for title, rows in (("Group", groups), ("From (UTC)", points)):
        if rows:
            yield ""
            yield from table([(title, "Flips", "Rate", "95% interval"), *rows])
    flips = [event for event in status["recent"] if event["kind"] == "flip"]
    for title, events in (("Recent pairs", flips[:5]), ("Held for review", status["held_events"])):
        if events:
            yield f"\n{title}"
            yield from table([(clock(event["time"]), event["id"], _pair(event)) for event in events])
    for event in status["alarms"][:5]:
        yield wrapped(f"{clock(event['time'])}  {event['text']}")
    for warning in status["warnings"]:
        yield "\n" + wrapped(warning, "Warning: ")


def _rate(rate: Rate) -> tuple[str, str, str]:
    return count(rate), percent(rate["rate"]), between(rate["interval"])


def _pair(event: Status) -> str:
    twin = nearest(event)
    return f"{changes(event, twin)}: {printable(event['decision'])} -> {printable(twin['decision'])}"


def _chart(status: Status) -> Status | None:
    series = status["series"]
    limit = status["limit"]
    if not series:
        return None
    # The interval of a minute with a few decisions would flatten every other point.
    most = max(*(min(one["interval"][1], one["rate"] + 0.05) for one in series), limit or 0)
    top = next(share for share in (0.02, 0.04, 0.08, 0.12, 0.2, 0.4, 0.6, 1) if share >= min(most, 1))
    first = series[0]["time"]
    span = series[-1]["time"] - series[0]["time"]

    def height(share: float) -> float:
        return round(_PLOT["bottom"] - min(share / top, 1) * (_PLOT["bottom"] - _PLOT["top"]), 1)

    points = []
    for one in series:
        along = (one["time"] - first) / span if span else 0.5
        x = round(_PLOT["left"] + 16 + along * (_PLOT["right"] - _PLOT["left"] - 32), 1)
        low, high = map(height, one["interval"])
        points.append(one | {"x": x, "y": height(one["rate"]), "low": low, "high": high})
    ticks = [(height(top * part / 4), f"{100 * top * part / 4:g}%") for part in range(5)]
    return _PLOT | {"points": points, "ticks": ticks, "limit": None if limit is None else height(limit)}


@cache
def _template() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("evenhand", "monitor")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    words = (headline, accounts, alarm, clock, changes, nearest, count, between, percent, printable)
    return templates.get_template("page.html", globals={word.__name__: word for word in words})


def page(status: Status) -> str:
    return str(_template().render(status=status, chart=_chart(status)))
