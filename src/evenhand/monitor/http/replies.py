"""What the monitor itself says to an HTTP client. No header ever holds text from the request."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from evenhand.monitor.formats import Outcome
from evenhand.monitor.verdict import REASONS, RequestResult, SkipReason

_MOST_LISTED = 50  # servers refuse long headers
_STATUS_WHEN_UNCHECKED: dict[SkipReason, int] = {"unreadable": 400, "no_twins": 422, "twin_cap": 429}

Headers = list[tuple[bytes, bytes]]


class Reply(NamedTuple):
    """A whole HTTP response, with its headers as ASGI writes them."""

    status: int
    headers: Headers
    content: bytes

    def with_headers(self, added: Headers) -> Reply:
        return self._replace(headers=self.headers + added)


def is_success(status: int) -> bool:
    return 200 <= status < 300


def content_length(content: bytes) -> tuple[bytes, bytes]:
    return b"content-length", b"%d" % len(content)


def json_reply(status: int, body: Mapping[str, object]) -> Reply:
    content = json.dumps(body).encode()
    return Reply(status, [(b"content-type", b"application/json"), content_length(content)], content)


def error(status: int, message: str) -> Reply:
    return json_reply(status, {"error": message})


def too_large(limit: int) -> Reply:
    return error(413, f"The request's body is larger than {limit:,} bytes. Send fewer rows, or raise monitor.max_body.")


def verdict_headers(result: RequestResult, events: list[str]) -> Headers:
    flipped = result.flipped_rows
    reason = result.skip_reason
    values = {
        "verdict": "flip" if flipped else "unchecked" if reason else "no-flip",
        "flipped-rows": ",".join(map(str, flipped[:_MOST_LISTED])),
        "events": ",".join(events[:_MOST_LISTED]),
        "skipped": reason,
    }
    return [(f"x-evenhand-{name}".encode(), value.encode()) for name, value in values.items() if value]


def held(result: RequestResult, outcome: Outcome, address: str) -> Reply:
    """Always 202, even for the retry of a request that has been decided: a 200 would pass for the model's answer."""
    reply = json_reply(202, {**outcome, "location": address})
    return reply.with_headers([(b"location", address.encode()), *verdict_headers(result, outcome["events"])])


def refused(result: RequestResult) -> Reply | None:
    """What a client gets in hold mode where nothing is in the queue. None if every row was checked and none flips."""
    reason = result.skip_reason
    if result.flipped_rows:
        reply = error(503, "The decision needs a review, and could not be logged for one. Try again later.")
    elif reason:
        status = _STATUS_WHEN_UNCHECKED.get(reason, 503)
        reply = error(status, f"The decision is withheld, as it could not be checked: {REASONS[reason]}.")
    else:
        return None
    return reply.with_headers(verdict_headers(result, []))
