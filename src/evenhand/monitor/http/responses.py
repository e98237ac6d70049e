"""What a route of the operators' port answers."""

from __future__ import annotations

import json
from typing import NamedTuple

from evenhand.errors import ConfigError, EvenhandError
from evenhand.monitor.review.deciding import AlreadyDecided, NotHeld

Parameters = dict[str, str]
"""Of a query or a form."""


class Response(NamedTuple):
    code: int
    text: str
    kind: str = "text/plain"
    location: str | None = None


def as_json(body: object, code: int = 200) -> Response:
    return Response(code, json.dumps(body), "application/json")


def code_of(error: EvenhandError) -> int:
    """Whatever is not the caller's fault is the log's."""
    codes = {ConfigError: 400, NotHeld: 404, AlreadyDecided: 409}
    return next((code for kind, code in codes.items() if isinstance(error, kind)), 503)
