"""What the monitor itself says to an HTTP client. No header ever holds text from the request."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from evenhand.monitor.guard import Ruling
from evenhand.monitor.verdict import REASONS

_LISTED = 50  # servers refuse long headers

Headers = list[tuple[bytes, bytes]]


class Reply(NamedTuple):
    status: int
    headers: Headers
    content: bytes


def as_reply(status: int, body: dict[str, Any]) -> Reply:
    content = json.dumps(body).encode()
    return Reply(status, [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(content))], content)


def error(status: int, message: str) -> Reply:
    return as_reply(status, {"error": message})


def too_large(limit: int) -> Reply:
    return error(413, f"The request's body is larger than {limit:,} bytes. Send fewer rows, or raise monitor.max_body.")


def verdict_headers(ruling: Ruling) -> Headers:
    flipped = ruling.flipped
    skipped = ruling.skipped
    found = {
        "verdict": "flip" if flipped else "unchecked" if skipped else "no-flip",
        "flipped-rows": ",".join(map(str, flipped[:_LISTED])),
        "events": ",".join(ruling.events[:_LISTED]),
        "skipped": skipped,
    }
    return [(f"x-evenhand-{name}".encode(), value.encode()) for name, value in found.items() if value]


def withheld(ruling: Ruling) -> Reply | None:
    """What a client gets in hold mode in place of its answer, unless every row was checked and none flips."""
    if ruling.flipped and ruling.logged:
        reply = as_reply(202, {"status": "held for review", "rows": ruling.flipped, "events": ruling.events})
    elif ruling.flipped:
        reply = error(503, "The decision needs a review, and could not be logged for one. Try again later.")
    elif ruling.skipped:
        status = {"unreadable": 400, "no_twins": 422, "twin_cap": 429}.get(ruling.skipped, 503)
        reply = error(status, f"The decision is withheld, as it could not be checked: {REASONS[ruling.skipped]}.")
    else:
        return None
    return reply._replace(headers=reply.headers + verdict_headers(ruling))
