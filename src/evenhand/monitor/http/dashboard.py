"""The port for operators: the live page, the review queue, metrics and health, apart from the port for clients."""

from __future__ import annotations

import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from evenhand.errors import ConfigError, EvenhandError
from evenhand.monitor.formats import Health, Status
from evenhand.monitor.guard import Guard
from evenhand.monitor.http.access import Access, is_from_another_site, page_token
from evenhand.monitor.http.metrics import metrics_text
from evenhand.monitor.http.pages import live_page, render
from evenhand.monitor.http.responses import Parameters, Response, as_json
from evenhand.monitor.http.reviewing import Reviewing
from evenhand.monitor.log.period import minutes_of
from evenhand.monitor.log.replicas import problems_of, read_replicas
from evenhand.monitor.log.status import own_status, read_status

_POLL_SECONDS = 0.1  # how soon the server notices that it is to stop
_HEALTH_PATIENCE = 1  # seconds; a probe gives up soon after
_LONGEST_BODY = 256 << 10
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
_ROUTES = "The routes are /, /held, /held.json, /status, /metrics and /health, and POST /decide."


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Dashboard(socketserver.ThreadingTCPServer):
    """Listens from the moment it is made, on a thread of its own, until `close`."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 64

    def __init__(self, guard: Guard) -> None:
        host = guard.spec.page_host
        port = guard.spec.page_port
        self.guard = guard
        self.access = Access(page_token(host, guard.spec.token_env))
        self.reviewing = Reviewing(guard.desk, self.access)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another page_port.") from None
        self.url = url_of(host, self.server_address[1])
        guard.ledger.keep_alive()
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="evenhand-page", daemon=True).start()

    def status(self, given: Parameters) -> Status:
        """From the log, or from this process's own counts while the log cannot be read."""
        ledger = self.guard.ledger
        minutes = minutes_of(given.get("last"))
        try:
            with ledger.store.transaction() as log:
                ledger.look_for_replacement(log)
            return read_status(ledger.store, minutes=minutes, definition=given.get("definition"), own=ledger.replica())
        except ConfigError:
            raise
        except EvenhandError as error:
            status = own_status(ledger)
            status["log_error"] = str(error)
            status["problems"].append(f"{error} These figures are this process's own, since it started.")
            return status

    def health(self) -> Health:
        ledger = self.guard.ledger
        try:
            with ledger.store.transaction(patience=_HEALTH_PATIENCE) as log:
                ledger.look_for_replacement(log)
                replicas = read_replicas(log)
            own = ledger.replica()
            problems = problems_of([own, *(one for one in replicas if one["id"] != own["id"])], own)
        except EvenhandError as error:
            problems = [*ledger.replica()["problems"], str(error)]
        if self.guard.queued >= self.guard.spec.queue:
            problems.append("The queue is full.")
        return {"status": "degraded" if problems else "ok", "problems": problems}

    def answer(self, path: str, given: Parameters) -> Response:
        match path:
            case "/":
                page = live_page(self.status(given), given.get("last", ""), given.get("definition"))
                return Response(200, page, "text/html")
            case "/live.js":
                return Response(200, render("live.js"), "text/javascript")
            case "/held":
                return self.reviewing.page(given)
            case "/held.json":
                return self.reviewing.listing(given)
            case "/status":
                return as_json(self.status(given))
            case "/metrics":
                return Response(200, metrics_text(self.guard), "text/plain; version=0.0.4")
            case "/health":  # degraded is still 200: a probe that restarted the proxy for it would cost predictions
                return as_json(self.health())
        return Response(404, _ROUTES)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        try:
            self._send(self._refusal() or self.server.answer(path, dict(parse_qsl(query))))
        except ConfigError as error:
            self._send(Response(400, str(error)))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or len(length) > len(str(_LONGEST_BODY)) or int(length) > _LONGEST_BODY:
            self._send(Response(413, f"Give the body's length, which may be at most {_LONGEST_BODY:,} bytes."))
            return
        with suppress(OSError):
            # Read even if it is refused, or the client may get a reset connection in place of the reason.
            content = self.rfile.read(int(length))
            self._send(self._refusal() or self._decide(content))

    def _decide(self, content: bytes) -> Response:
        if self.path.partition("?")[0] != "/decide":
            return Response(404, _ROUTES)
        if is_from_another_site(self.headers):
            return Response(403, "Another site may not decide. Use the monitor's own page.")
        # No other site can make a browser send JSON without asking first, and this server never agrees.
        if self.headers.get_content_type() == "application/json":
            return self.server.reviewing.decide_by_json(content)
        if self.headers.get_content_type() == "application/x-www-form-urlencoded":
            return self.server.reviewing.decide_by_form(dict(parse_qsl(content.decode(errors="replace"))))
        return Response(415, "Send the decision with Content-Type: application/json.")

    def _refusal(self) -> Response | None:
        if self.server.access.admits(self.headers):
            return None
        if self.server.access.token:
            return Response(401, "Give the token, as a bearer token or as the password.")
        return Response(403, "Open this page as localhost.")

    def _send(self, response: Response) -> None:
        content = response.text.encode(errors="backslashreplace")
        headers = {
            "Content-Type": f"{response.kind}; charset=utf-8",
            "Content-Length": str(len(content)),
            "Content-Security-Policy": _POLICY,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        if response.code == 401:
            headers["WWW-Authenticate"] = 'Basic realm="evenhand"'
        if response.location is not None:
            headers["Location"] = response.location
        with suppress(OSError):
            self.send_response(response.code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *arguments: Any) -> None:
        """A scrape every few seconds is not news."""
