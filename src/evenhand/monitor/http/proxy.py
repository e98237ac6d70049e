"""A reverse proxy before a model's server, as an ASGI application."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from evenhand.errors import ConfigError
from evenhand.models.http import HttpModel
from evenhand.models.http.endpoint import parse_url
from evenhand.monitor.families import Family
from evenhand.monitor.guard import TWIN_HEADER, Guard
from evenhand.monitor.http import replies
from evenhand.monitor.http.asgi import (
    Message,
    OutcomeRoute,
    Receive,
    Send,
    awaited,
    open_exchange,
    read_body,
    send_reply,
)
from evenhand.monitor.http.bodies import Body, without_twins
from evenhand.monitor.http.exchange import Exchange, Holding, Intervention, Routes, settled
from evenhand.monitor.http.replies import Headers, Reply
from evenhand.monitor.http.upstream import Upstream, end_to_end
from evenhand.monitor.verdict import Verdict

_TWIN_HEADER = TWIN_HEADER.lower().encode()
# These describe a body's exact bytes, and are wrong once twins are added or taken out.
_BODY_HEADERS = (b"content-length", b"content-md5", b"content-digest", b"digest", b"etag")
_SPACING_SAMPLE = 200  # bytes of a reply that show whether its JSON is written with spaces
_PULSE_SECONDS = 1

Forward = Callable[[Headers, bytes], Awaitable[Reply]]

logger = logging.getLogger("evenhand.monitor")


class Proxy:
    """Passes every request on to the model's server, and checks those on a prediction route."""

    def __init__(self, guard: Guard) -> None:
        model = guard.study.plan.model
        self._guard = guard
        if guard.study.plan.setup.prepare is not None:
            raise ConfigError(
                "The proxy sees only the model's inputs, never the raw rows that prepare needs. Use evenhand.Monitor "
                "where the raw rows are, or declare the derived columns as links and drop prepare."
            )
        if not isinstance(model, HttpModel):
            raise ConfigError("The proxy stands before a URL. For a model in this process, use evenhand.Monitor.")
        url = parse_url(model.url)
        self._protocol = model.protocol
        self._routes = Routes([url.path, *guard.spec.routes])
        self._upstream = Upstream(url, self._protocol.spec)
        self._outcomes = OutcomeRoute(guard)

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(receive, send)
            return
        if await self._outcomes.answers(scope, send):
            return
        try:
            content = await read_body(receive, self._guard.spec.max_body)
        except ConnectionError:
            return
        await send_reply(send, await self._answer(scope, content))

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()  # the server starts
        await send({"type": "lifespan.startup.complete"})
        pulse = asyncio.create_task(self._pulse())
        await receive()  # the server stops
        pulse.cancel()
        self._upstream.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _pulse(self) -> None:
        """The page has a thread of its own, and would not notice otherwise that this loop hangs."""
        while True:
            with self._guard.ledger.vitals.awaiting("One step of the proxy"):
                await asyncio.sleep(_PULSE_SECONDS)

    async def _answer(self, scope: Message, content: bytes | None) -> Reply:
        watched = self._routes.match(scope["method"], scope["path"])
        if content is None:
            if watched:
                self._guard.skip(1, "no_decision")
            return replies.too_large(self._guard.spec.max_body)
        if not scope["raw_path"].startswith(b"/") or {".", ".."} & set(scope["path"].split("/")):
            return replies.error(400, "The request's target must be a plain path, without a host, '.' or '..'.")
        target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
        # A client must not be able to pass its own request off as a twin.
        headers = end_to_end(scope["headers"], b"host", b"content-length", b"expect", _TWIN_HEADER)
        headers.append((b"via", b"%b evenhand" % scope["http_version"].encode()))
        if scope.get("client"):
            headers.append((b"x-forwarded-for", scope["client"][0].encode()))
        forward = partial(self._forward, scope["method"], target)
        if not watched:
            return await forward(headers, content)
        exchange = await open_exchange(self._guard, scope, content)
        if exchange.body is None or self._guard.spec.mode == "observe":
            reply = await forward(headers, content)
            return settled(exchange.answered(reply.status)).applied_to(reply)
        return await self._with_verdict(exchange, exchange.body, forward, headers, content)

    async def _forward(self, method: str, target: bytes, headers: Headers, content: bytes) -> Reply:
        try:
            return await self._upstream.send(method, target, headers, content)
        except TimeoutError:
            return replies.error(504, "The model's server did not answer in time.")
        except OSError:
            return replies.error(502, "The model's server cannot be reached, or broke off its answer.")

    async def _with_verdict(
        self, exchange: Exchange, body: Body, forward: Forward, headers: Headers, content: bytes
    ) -> Reply:
        """For flag and hold mode. Where it can, it sends the rows and their twins in one request."""
        guard = self._guard
        reply = None
        verdict = None
        if reason := guard.reason_to_skip(exchange.count):
            verdict = Verdict(exchange.count, reason)
        elif extended := await self._extended(body):
            family, family_content = extended
            # Without accept-encoding, since a compressed reply could not be split.
            family_headers = end_to_end(headers, b"accept-encoding", *_BODY_HEADERS)
            family_headers.append((_TWIN_HEADER, b"%d" % family.twin_count))
            with guard.checking():
                verdict, reply = self._split(family, await forward(family_headers, family_content))
        if reply is None:
            reply = await forward(headers, content)
        if not replies.is_success(reply.status):
            return settled(exchange.answered(reply.status)).applied_to(reply)

        def record() -> Intervention | Holding:
            return exchange.intervention_for(guard.check_request(body.records, verdict))

        is_quick = verdict is not None and verdict.count == 1  # the model has answered, and there is little to count
        handling = record() if is_quick else await asyncio.to_thread(record)
        return (await awaited(handling)).applied_to(reply)

    async def _extended(self, body: Body) -> tuple[Family, bytes] | None:
        """The request's family, and a body that holds all of it. None if they cannot share one request."""
        if not body.can_take_twins:
            return None
        # The usual request takes less time than a hand-over to a thread would.
        if (family := self._guard.usual_family(body.records)) is not None:
            return self._with_twins(body, family)
        return await asyncio.to_thread(lambda: self._with_twins(body, self._guard.family(body.records)))

    def _with_twins(self, body: Body, family: Family | None) -> tuple[Family, bytes] | None:
        if family is None or len(family.owners) > self._protocol.spec.batch_size:
            return None
        try:
            return family, body.with_twins(family)
        except Exception:
            logger.debug("Twins could not be added to a request.", exc_info=True)
            return None

    def _split(self, family: Family, reply: Reply) -> tuple[Verdict | None, Reply | None]:
        """The verdict and the client's own answer, as far as the reply for the whole family gives them."""
        total = len(family.owners)
        count = family.count
        verdict = None
        if not replies.is_success(reply.status):
            return Verdict(count, "model_error"), None
        try:
            parsed = json.loads(reply.content)
            verdict = self._guard.checker.from_output(family, self._protocol.answers(parsed, total))
            own = without_twins(parsed, self._protocol.spec, total, count)
        except Exception:  # for instance, the client asked for another output than the tested one
            logger.debug("A reply could not be split.", exc_info=True)
            own = None
        if own is None:
            return verdict, None
        spaced = b'": ' in reply.content[:_SPACING_SAMPLE]
        content = json.dumps(own, separators=None if spaced else (",", ":")).encode()
        headers = [*end_to_end(reply.headers, *_BODY_HEADERS), replies.content_length(content)]
        return verdict, Reply(reply.status, headers, content)
