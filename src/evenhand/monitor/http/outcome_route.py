"""The address on the clients' port at which the outcome of a held request is given."""

from __future__ import annotations

from urllib.parse import quote

from evenhand.errors import EvenhandError
from evenhand.monitor.http import replies
from evenhand.monitor.http.replies import Reply
from evenhand.monitor.log.store import Store
from evenhand.monitor.review.outcomes import read_outcome

_PREFIX = "/evenhand/held/"


def address_of(ticket: str, mounted_at: str) -> str:
    """A path, since the monitor cannot know the name under which clients reach it."""
    prefix = "".join(f"/{quote(part, errors='replace')}" for part in mounted_at.split("/") if part)
    return f"{prefix}{_PREFIX}{ticket}"


def ticket_in(method: str, path: str) -> str | None:
    """None unless the request asks for an outcome."""
    return path.removeprefix(_PREFIX) if method == "GET" and path.startswith(_PREFIX) else None


def outcome_reply(store: Store, ticket: str) -> Reply:
    try:
        outcome = read_outcome(store, ticket)
    except EvenhandError:  # whose message is for the operators
        return replies.error(503, "The outcome cannot be read just now. Try again later.")
    if outcome is None:
        return replies.error(404, "No held request has this address. One that was decided long ago has been deleted.")
    reply = replies.json_reply(202 if outcome["waiting"] else 200, outcome)
    return reply.with_headers([(b"cache-control", b"no-store")])
