"""Middleware for FastAPI, Starlette and any other ASGI application on asyncio."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from evenhand.monitor.guard import Guard
from evenhand.monitor.http import replies
from evenhand.monitor.http.exchange import Envelope, Exchange, Holding, Intervention, Reader, Routes, settled
from evenhand.monitor.http.outcome_route import outcome_reply, ticket_in
from evenhand.monitor.http.replies import Reply
from evenhand.workers.settings import ThreadSettings

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_SMALL_BODY = 32 << 10  # parsed in less time than a hand-over to a thread takes
_OUTCOME_READERS = 4


async def read_body(receive: Receive, limit: int) -> bytes | None:
    """None if it is too large. Raises ConnectionError if the client leaves."""
    content = bytearray()
    while True:
        message = await receive()
        if message["type"] != "http.request":
            raise ConnectionError
        content += message.get("body", b"")
        if len(content) > limit:
            return None
        if not message.get("more_body"):
            return bytes(content)


async def send_reply(send: Send, reply: Reply) -> None:
    await send({"type": "http.response.start", "status": reply.status, "headers": reply.headers})
    await send({"type": "http.response.body", "body": reply.content})


async def open_exchange(guard: Guard, scope: Message, content: bytes, reader: Reader | None = None) -> Exchange:
    envelope = partial(_envelope, scope)
    if len(content) <= _SMALL_BODY:
        return Exchange(guard, content, reader, envelope)
    return await asyncio.to_thread(Exchange, guard, content, reader, envelope)


def _envelope(scope: Message) -> Envelope:
    headers: dict[str, str] = {}
    for name, value in scope["headers"]:
        key = name.decode("latin-1").lower()
        headers[key] = headers.get(key, "") + value.decode("latin-1")  # a cookie may come in several headers
    target = f"{scope['path']}?{scope.get('query_string', b'').decode('latin-1')}"
    return Envelope(target, headers, scope.get("root_path", ""))


async def awaited(handling: Intervention | Holding) -> Intervention:
    """No thread waits for the log, since requests that do not flip need the threads."""
    if isinstance(handling, Holding):
        await asyncio.wrap_future(handling.receipt)
    return settled(handling)


class OutcomeRoute:
    """Tells a client what became of its held request."""

    def __init__(self, guard: Guard) -> None:
        self._store = guard.ledger.store
        # Threads of its own, so that clients who ask while the log is locked hold up no check.
        self._readers = ThreadPoolExecutor(_OUTCOME_READERS, "evenhand-outcome")

    async def answers(self, scope: Message, send: Send) -> bool:
        """False if the request is for another route."""
        ticket = ticket_in(scope["method"], scope["path"].removeprefix(scope.get("root_path", "")))
        if ticket is None:
            return False
        reply = await asyncio.wrap_future(self._readers.submit(outcome_reply, self._store, ticket))
        await send_reply(send, reply)
        return True


class Middleware:
    """Twins go to the monitor's model and never through the application, so they have no side effects."""

    def __init__(self, app: App, guard: Guard, routes: Iterable[str], reader: Reader | None) -> None:
        self._app = app
        self._guard = guard
        self._routes = Routes(routes)
        self._reader = reader
        self._outcomes = OutcomeRoute(guard)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            self._guard.ledger.keep_alive()
            await self._app(scope, receive, self._flushing_at_shutdown(send))
        elif scope["type"] == "http" and any(self._routes.match(scope["method"], path) for path in _paths(scope)):
            try:
                content = await read_body(receive, self._guard.spec.max_body)
            except ConnectionError:
                return
            if content is None:
                self._guard.skip(1, "no_decision")
                await send_reply(send, replies.too_large(self._guard.spec.max_body))
            else:
                await self._watch(content, scope, receive, send)
        elif scope["type"] != "http" or not await self._outcomes.answers(scope, send):
            await self._app(scope, receive, send)

    def _flushing_at_shutdown(self, send: Send) -> Send:
        async def flush_then_send(message: Message) -> None:
            if message["type"].startswith("lifespan.shutdown"):
                await asyncio.to_thread(self._guard.flush)
            await send(message)

        return flush_then_send

    async def _watch(self, content: bytes, scope: Message, receive: Receive, send: Send) -> None:
        exchange = await open_exchange(self._guard, scope, content, self._reader)
        unread: list[Message] = [{"type": "http.request", "body": content, "more_body": False}]
        started = False
        replacement = None

        async def receive_again() -> Message:
            """Hands the application the body that the monitor has already read."""
            return unread.pop() if unread else await receive()

        async def send_checked(message: Message) -> None:
            nonlocal started, replacement
            if message["type"] == "http.response.start":
                started = True
                intervention = await self._answered(exchange, message["status"])
                replacement = intervention.replacement
                if replacement is not None:
                    await send_reply(send, replacement)
                message = {**message, "headers": [*message.get("headers", []), *intervention.added_headers]}
            if replacement is None:
                await send(message)

        try:
            await self._app(scope, receive_again, send_checked)
        except Exception:
            if not started:
                replacement = settled(exchange.answered(500)).replacement
                if replacement is not None:
                    await send_reply(send, replacement)
            blamed_on_request = replacement is not None and exchange.fault is not None
            if not blamed_on_request:
                raise

    async def _answered(self, exchange: Exchange, status: int) -> Intervention:
        if self._guard.spec.mode == "observe":  # which only queues the rows
            return settled(exchange.answered(status))
        return await awaited(await asyncio.to_thread(ThreadSettings.here().run, exchange.answered, status))


def _paths(scope: Message) -> set[str]:
    """With and without the prefix that the application is mounted under."""
    return {scope["path"], scope["path"].removeprefix(scope.get("root_path", ""))}
