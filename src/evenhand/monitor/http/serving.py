"""Runs the proxy until it is told to stop."""

from __future__ import annotations

import signal
import socket
from collections.abc import Callable

from evenhand.errors import ConfigError, require
from evenhand.monitor.guard import Guard
from evenhand.monitor.http.dashboard import url_of
from evenhand.monitor.http.proxy import Proxy

_GRACE_SECONDS = 30


def serve(guard: Guard, ready: Callable[[str], None]) -> None:
    """`ready` is told the proxy's address. Returns after SIGINT or SIGTERM, once open requests are answered."""
    uvicorn = require("uvicorn", "The monitor's proxy", "monitor")
    host = guard.spec.host
    port = guard.spec.port
    config = uvicorn.Config(
        Proxy(guard),
        interface="asgi3",
        ws="none",
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        # The client is to see the model server's own headers.
        server_header=False,
        date_header=False,
        proxy_headers=False,
    )
    # asyncio switches off Nagle's delay, 40 ms a reply, only on sockets that name their protocol.
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((host, port))
            listener.listen(config.backlog)
        except OSError as error:
            raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
        server = uvicorn.Server(config)
        # uvicorn raises the signal again after its own shutdown, which would end the process with a full queue.
        earlier_handlers = {stop: signal.signal(stop, server.handle_exit) for stop in (signal.SIGINT, signal.SIGTERM)}
        try:
            ready(url_of(host, listener.getsockname()[1]))
            server.run([listener])
        finally:
            for stop, handler in earlier_handlers.items():
                signal.signal(stop, handler)
