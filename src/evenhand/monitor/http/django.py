"""Middleware for Django, where BiasTrap ran."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from evenhand.errors import require
from evenhand.monitor.guard import Guard
from evenhand.monitor.http import replies
from evenhand.monitor.http.exchange import Envelope, Exchange, Reader, Routes, settled
from evenhand.monitor.http.outcome_route import outcome_reply, ticket_in
from evenhand.monitor.http.replies import Reply

View = Callable[[Any], Any]


def middleware(guard: Guard, paths: Iterable[str], reader: Reader | None) -> Callable[[View], View]:
    """A factory to name in MIDDLEWARE."""
    routes = Routes(paths)
    http = require("django.http", "The Django middleware")

    def response_of(reply: Reply) -> Any:
        headers = {name.decode(): value.decode() for name, value in reply.headers}
        return http.HttpResponse(reply.content, status=reply.status, headers=headers)

    def factory(get_response: View) -> View:
        def watched(request: Any) -> Any:
            if (ticket := ticket_in(request.method, request.path_info)) is not None:
                return response_of(outcome_reply(guard.ledger.store, ticket))
            if not routes.match(request.method, request.path_info):
                return get_response(request)
            content = _content(request, guard.spec.max_body)
            if content is None:
                guard.skip(1, "no_decision")
                return response_of(replies.too_large(guard.spec.max_body))
            exchange = Exchange(guard, content, reader, partial(_envelope, request))
            response = get_response(request)
            intervention = settled(exchange.answered(response.status_code))
            if intervention.replacement is not None:
                return response_of(intervention.replacement)
            for name, value in intervention.added_headers:
                response[name.decode()] = value.decode()
            return response

        return watched

    return factory


def _envelope(request: Any) -> Envelope:
    headers = {name.lower(): value for name, value in request.headers.items()}
    return Envelope(request.get_full_path(), headers, request.path.removesuffix(request.path_info))


def _content(request: Any, limit: int) -> bytes | None:
    """None if the body is too large; empty if it cannot be had, which is for the view to judge."""
    declared = str(request.META.get("CONTENT_LENGTH") or "0")
    if declared.isdecimal() and int(declared) > limit:
        return None
    try:
        content: bytes = request.body
    except Exception:  # over Django's own limit, or already read as a stream
        return b""
    return content if len(content) <= limit else None
