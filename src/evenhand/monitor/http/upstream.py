"""The proxy's connections to the model's server.

It speaks HTTP/1.1 through h11 directly: a full client costs more per request than the whole proxy may add, and would
alter headers and decompress bodies.
"""

from __future__ import annotations

import asyncio
import ssl
import time

import h11
import httpx

from evenhand.config.http import HttpSpec
from evenhand.monitor.http.replies import Headers, Reply

_IDLE_SECONDS = 1  # below any server's keep-alive limit, because a POST on a dying connection must not be repeated
_IDLE_CONNECTIONS = 256
_MAX_REPLY_BYTES = 256 << 20
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}

_Link = tuple[asyncio.StreamReader, asyncio.StreamWriter, h11.Connection]


def end_to_end(headers: Headers, *dropped: bytes) -> Headers:
    named = {part.strip() for name, value in headers if name == b"connection" for part in value.lower().split(b",")}
    unwanted = _HOP_BY_HOP.union(named, dropped)
    return [(name, value) for name, value in headers if name not in unwanted]


class Upstream:
    """Every request goes to this one server, whatever host its target or headers name."""

    def __init__(self, url: httpx.URL, spec: HttpSpec) -> None:
        secure = url.scheme == "https"
        self._url = url
        self._spec = spec
        self._port = url.port or (443 if secure else 80)
        self._tls = ssl.create_default_context(cafile=spec.ca_file) if secure else None
        self._idle: list[tuple[float, _Link]] = []

    async def send(self, method: str, target: bytes, headers: Headers, content: bytes) -> Reply:
        """Raises TimeoutError, or another OSError."""
        length = [(b"content-length", b"%d" % len(content))] if content or method in ("POST", "PUT", "PATCH") else []
        link = await self._connect()
        try:
            async with asyncio.timeout(self._spec.timeout):
                head = h11.Request(
                    method=method, target=target, headers=[(b"host", self._url.netloc), *headers, *length]
                )
                reply = await _exchange(link, head, content)
        except BaseException as error:
            link[1].close()
            if isinstance(error, h11.ProtocolError):
                raise ConnectionError from error
            raise
        if link[2].our_state is link[2].their_state is h11.DONE and len(self._idle) < _IDLE_CONNECTIONS:
            link[2].start_next_cycle()
            self._idle.append((time.monotonic(), link))
        else:
            link[1].close()
        return reply._replace(headers=[(name, self._relative(name, value)) for name, value in reply.headers])

    def _relative(self, name: bytes, value: bytes) -> bytes:
        """A redirect that named the server itself would lead the client round the proxy."""
        origin = b"%b://%b/" % (self._url.raw_scheme, self._url.netloc)
        return (
            b"/" + value.removeprefix(origin).lstrip(b"/")
            if name == b"location" and value.startswith(origin)
            else value
        )

    async def _connect(self) -> _Link:
        while self._idle:
            since, link = self._idle.pop()
            if time.monotonic() - since < _IDLE_SECONDS and not link[0].at_eof() and not link[1].is_closing():
                return link
            link[1].close()
        async with asyncio.timeout(self._spec.connect_timeout):
            reader, writer = await asyncio.open_connection(self._url.host, self._port, ssl=self._tls)
        return reader, writer, h11.Connection(h11.CLIENT)

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1][1].close()


async def _exchange(link: _Link, request: h11.Request, content: bytes) -> Reply:
    reader, writer, connection = link
    writer.write(b"".join(connection.send(one) or b"" for one in (request, h11.Data(content), h11.EndOfMessage())))
    status = 0
    headers = []
    body = bytearray()
    while True:
        event = connection.next_event()
        if event is h11.NEED_DATA:
            connection.receive_data(await reader.read(1 << 16))
        elif isinstance(event, h11.Response):
            status = event.status_code
            headers = list(event.headers)
        elif isinstance(event, h11.Data) and len(body) <= _MAX_REPLY_BYTES:
            body += event.data
        elif isinstance(event, h11.EndOfMessage):
            return Reply(status, end_to_end(headers), bytes(body))
        elif not isinstance(event, h11.InformationalResponse):
            raise ConnectionError
