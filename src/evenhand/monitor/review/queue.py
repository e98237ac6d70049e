"""Lists and searches the held decisions."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from evenhand.errors import ConfigError, listing
from evenhand.monitor.formats import FlipEvent, Hold, Terms
from evenhand.monitor.log.schema import readable
from evenhand.monitor.log.store import Store
from evenhand.monitor.log.transaction import Transaction
from evenhand.report.formats import printable

Showing = Literal["waiting", "decided", "all"]

_CONDITIONS = {"waiting": "reviewed IS NULL", "decided": "reviewed IS NOT NULL", "all": "1 = 1"}
_OLDEST_FIRST = "time, ticket, place, event"
_MOST_ROWS = 2**62  # stands in for no limit, which the two databases write differently
_MOST_WORDS = 20
_LONGEST_SEARCH = 1000


@dataclass(frozen=True)
class Query:
    """Which held decisions to list. Those that wait come oldest first, and decided ones by their latest review."""

    search: str = ""
    status: str = "waiting"
    limit: int | None = None
    offset: int = 0

    def __post_init__(self) -> None:
        if self.status not in get_args(Showing):
            raise ConfigError(f"The status {self.status!r} is not known. Choose among {listing(get_args(Showing))}.")
        for name, number in (("limit", self.limit or 0), ("offset", self.offset)):
            if not hasattr(number, "__index__") or not 0 <= number <= _MOST_ROWS:
                raise ConfigError(f"The {name} must be a whole number from 0 up, and {number!r} is not one.")
        if len(self.search) > _LONGEST_SEARCH or len(self.search.split()) > _MOST_WORDS:
            raise ConfigError(f"The search is too long. Use at most {_MOST_WORDS} words.")


class Listing(NamedTuple):
    holds: list[Hold]
    total: int  # how many match, on all pages


def list_holds(store: Store, query: Query) -> Listing:
    with store.transaction() as log:
        condition, values = _matching(log, query.search.strip())
        matching = f"{readable(log, 'holds')} WHERE {_CONDITIONS[query.status]} AND {condition}"
        [(total,)] = log.run(f"SELECT COUNT(*) FROM {matching}", *values)
        order = f"reviewed DESC, {_OLDEST_FIRST}" if query.status == "decided" else _OLDEST_FIRST
        limit = _MOST_ROWS if query.limit is None else int(query.limit)
        page = f"SELECT * FROM {matching} ORDER BY {order} LIMIT ? OFFSET ?"
        return Listing(_holds(log, page, [*values, limit, int(query.offset)], order), total)


def find_hold(log: Transaction, event: str) -> Hold | None:
    found = _holds(log, f"SELECT * FROM {readable(log, 'holds')} WHERE event = ?", [printable(event)], "event")
    return found[0] if found else None


def _matching(log: Transaction, search: str) -> tuple[str, list[object]]:
    """An event or an id finds only its own decisions. Otherwise each word must be in a cell, or in the review."""
    if not search:
        return "1 = 1", []
    text = printable(search)
    as_number = [search, f"{search}.0"] if re.fullmatch(r"-?[0-9]+", search) else [json.dumps(search)] * 2
    exact = "(event = ? OR person IN (?, ?, ?))"
    exact_values: list[object] = [text, json.dumps(search), *as_number]
    if log.run(f"SELECT 1 FROM {readable(log, 'holds')} WHERE {exact} LIMIT 1", *exact_values):
        return exact, exact_values
    patterns: list[object] = ["%" + re.sub(r"[!%_]", r"!\g<0>", word) + "%" for word in text.casefold().split()]
    return " AND ".join(["words LIKE ? ESCAPE '!'"] * len(patterns)), patterns


def _holds(log: Transaction, selection: str, values: list[object], order: str) -> list[Hold]:
    rows = log.run(
        "SELECT (SELECT body FROM evenhand_events WHERE id = chosen.event), person, place, review, "
        f"(SELECT terms FROM {readable(log, 'requests')} WHERE requests.ticket = chosen.ticket) "
        f"FROM ({selection}) AS chosen ORDER BY {order}",
        *values,
    )
    holds: list[Hold] = []
    for body, person, place, review, terms in rows:
        event = json.loads(body)
        holds.append(
            {
                "event": event,
                "person": json.loads(person or "null"),
                "row": place,
                "terms": json.loads(terms) if terms else _terms_in(event),
                "review": json.loads(review or "null"),
            }
        )
    return holds


def _terms_in(event: FlipEvent) -> Terms:
    """A hold of format 1 shows only the decisions that its row and its twins got."""
    decisions = list(dict.fromkeys([event["decision"], *(twin["decision"] for twin in event["twins"])]))
    are_outputs = isinstance(event["decision"], float) and event["decision"] == event["score"]
    return {"decision": None, "choices": None if are_outputs else decisions, "id_column": None}
