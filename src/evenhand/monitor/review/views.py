"""The review queue as text and as a page, in the same words."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.monitor.formats import Hold, clock, nearest_twin
from evenhand.monitor.review.queue import Listing, Query
from evenhand.monitor.wording import changes
from evenhand.report import deciding
from evenhand.report.formats import printable
from evenhand.report.layout import wrapped
from evenhand.summary.basics import Value
from evenhand.values import spelling

_TWINS_IN_TEXT = 3
_KINDS = {"waiting": "waiting", "decided": "reviewed", "all": "held"}


def named(hold: Hold, label: Value) -> str:
    decision = hold["terms"]["decision"]
    return printable(label) if decision is None else deciding.name(decision, label)


def person(hold: Hold) -> str:
    if hold["person"] is None:
        return "No id"
    return printable(f"{hold['terms']['id_column']} {spelling(hold['person'])}")


def extent(query: Query, listing: Listing) -> str:
    """Which part of the queue is shown."""
    kind = _KINDS[query.status]
    matching = f" for the search {query.search.strip()!r}" if query.search.strip() else ""
    if not listing.total:
        if matching or query.status != "waiting":
            return printable(f"There is no {kind} decision{matching}.")
        return "No decision waits for review."
    counted = f"{listing.total:,} {kind} decision{'s' * (listing.total != 1)}{matching}"
    shown = len(listing.holds)
    if not shown:
        return printable(f"{counted}, and none on this page.")
    if listing.total == 1:
        return printable(f"{counted}.")
    order = "the latest review first" if query.status == "decided" else "oldest first"
    part = "" if shown == listing.total else f" Showing {query.offset + 1:,} to {query.offset + shown:,}."
    return printable(f"{counted}, {order}.{part}")


def verdict(hold: Hold) -> str:
    review = hold["review"]
    assert review is not None
    return f"Decided as {named(hold, review['decision'])} by {printable(review['by'])} at {clock(review['time'])} UTC."


def confirmation(hold: Hold) -> str:
    whose = "" if hold["person"] is None else f", {person(hold)}"
    return f"Event {hold['event']['id']}{whose}. {verdict(hold)}"


def comparison(hold: Hold) -> list[list[str]]:
    """The row above its differing twins, in the columns that they change, with the header first."""
    event = hold["event"]
    row = event.get("row")
    names = list(dict.fromkeys(name for twin in event["twins"] for name in twin["changed"]))
    # Under a tolerance, the decision is the score.
    with_scores = event["score"] is not None and hold["terms"]["choices"] is not None

    def answer(label: Value, score: float | None) -> list[str]:
        return [named(hold, label), *([_score(hold, score)] if with_scores else [])]

    own = [printable(row.get(name)) if row else "own" for name in names]
    lines = [["", *map(printable, names), "Decision", *["Score"] * with_scores]]
    lines.append(["This person", *own, *answer(event["decision"], event["score"])])
    for twin in sorted(event["twins"], key=lambda twin: len(twin["changed"])):
        changed = {name: printable(value) if row else "another" for name, value in twin["changed"].items()}
        cells = [changed.get(name, same) for name, same in zip(names, own, strict=True)]
        lines.append(["Twin", *cells, *answer(twin["decision"], twin["score"])])
    return lines


def _score(hold: Hold, score: float | None) -> str:
    decision = hold["terms"]["decision"]
    return printable(score) if decision is None else deciding.score(decision, score, decimals=4)


def text(query: Query, listing: Listing) -> str:
    lines = [wrapped(extent(query, listing))]
    for hold in listing.holds:
        lines += ["", *_entry(hold)]
    following = query.offset + len(listing.holds)
    if listing.holds and following < listing.total:
        lines += ["", f"For the next ones, add --offset {following}."]
    if any(hold["review"] is None for hold in listing.holds):
        lines += ["", "To decide one: evenhand monitor decide EVENT DECISION --by NAME, with the same log."]
    return "\n".join(lines)


def _entry(hold: Hold) -> Iterator[str]:
    event = hold["event"]
    yield f"{event['id']}  {person(hold)}  held {clock(event['time'])} UTC"
    if "row" in event:
        yield wrapped(", ".join(f"{name}={printable(value)}" for name, value in event["row"].items()), "  ")
    yield wrapped(f"The model: {named(hold, event['decision'])}", "  ")
    nearest = nearest_twin(event)
    twins = [nearest, *(twin for twin in event["twins"] if twin is not nearest)][:_TWINS_IN_TEXT]
    for twin in twins:
        yield wrapped(f"With {changes(event, twin)}: {named(hold, twin['decision'])}", "  ")
    if more := event["differing_twins"] - len(twins):
        yield f"  And {more:,} more {'twins' if more > 1 else 'twin'} with another decision."
    if hold["review"] is not None:
        yield wrapped(verdict(hold), "  ")
        if hold["review"]["note"]:
            yield wrapped(hold["review"]["note"], "  Note: ")
