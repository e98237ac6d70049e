"""The proxy's connections to the model's server.

It speaks HTTP/1.1 through h11 directly: a full client costs more per request than the whole proxy may add, and would
alter headers and decompress bodies.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from typing import NamedTuple

import h11
import httpx

from evenhand.config.http import HttpSpec
from evenhand.monitor.http.replies import Headers, Reply, content_length

_IDLE_SECONDS = 1  # below any server's keep-alive limit, because a POST on a dying connection must not be repeated
_MOST_IDLE_CONNECTIONS = 256
_MAX_REPLY_BYTES = 256 << 20
_READ_BYTES = 64 << 10
_METHODS_WITH_BODY = ("POST", "PUT", "PATCH")
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization", b"proxy-connection"),
    *(b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}


class _Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection

    @property
    def is_open(self) -> bool:
        return not self.reader.at_eof() and not self.writer.is_closing()

    @property
    def is_reusable(self) -> bool:
        return self.http.our_state is h11.DONE and self.http.their_state is h11.DONE


def end_to_end(headers: Headers, *dropped: bytes) -> Headers:
    """Without the `dropped` headers, and without those that concern only one connection."""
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
        self._idle: list[tuple[float, _Connection]] = []  # each with the time of its last use

    async def send(self, method: str, target: bytes, headers: Headers, content: bytes) -> Reply:
        """Raises TimeoutError, or another OSError."""
        headers = [(b"host", self._url.netloc), *headers]
        if content or method in _METHODS_WITH_BODY:
            headers.append(content_length(content))
        connection = await self._connect()
        try:
            async with asyncio.timeout(self._spec.timeout):
                request = h11.Request(method=method, target=target, headers=headers)
                reply = await _round_trip(connection, request, content)
        except BaseException as error:
            connection.writer.close()
            if isinstance(error, h11.ProtocolError):
                raise ConnectionError from error
            raise
        self._release(connection)
        return reply._replace(headers=[(name, self._for_client(name, value)) for name, value in reply.headers])

    def _for_client(self, name: bytes, value: bytes) -> bytes:
        """Makes a redirect relative if it names the server itself, which would lead the client round the proxy."""
        origin = b"%b://%b/" % (self._url.raw_scheme, self._url.netloc)
        if name == b"location" and value.startswith(origin):
            return b"/" + value.removeprefix(origin).lstrip(b"/")
        return value

    async def _connect(self) -> _Connection:
        while self._idle:
            last_used, connection = self._idle.pop()
            if time.monotonic() - last_used < _IDLE_SECONDS and connection.is_open:
                return connection
            connection.writer.close()
        async with asyncio.timeout(self._spec.connect_timeout):
            reader, writer = await asyncio.open_connection(self._url.host, self._port, ssl=self._tls)
        return _Connection(reader, writer, h11.Connection(h11.CLIENT))

    def _release(self, connection: _Connection) -> None:
        if connection.is_reusable and len(self._idle) < _MOST_IDLE_CONNECTIONS:
            connection.http.start_next_cycle()
            self._idle.append((time.monotonic(), connection))
        else:
            connection.writer.close()

    def close(self) -> None:
        while self._idle:
            _, connection = self._idle.pop()
            connection.writer.close()


async def _round_trip(connection: _Connection, request: h11.Request, content: bytes) -> Reply:
    reader, writer, http = connection
    parts = (request, h11.Data(content), h11.EndOfMessage())
    writer.write(b"".join(http.send(part) or b"" for part in parts))
    status = 0
    headers = []
    body = bytearray()
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(await reader.read(_READ_BYTES))
        elif isinstance(event, h11.Response):
            status = event.status_code
            headers = list(event.headers)
        elif isinstance(event, h11.Data) and len(body) <= _MAX_REPLY_BYTES:
            body += event.data
        elif isinstance(event, h11.EndOfMessage):
            return Reply(status, end_to_end(headers), bytes(body))
        elif not isinstance(event, h11.InformationalResponse):  # the server hung up, or sent too much
            raise ConnectionError
