"""The port for operators: the live page, metrics and health, apart from the port that clients use."""

from __future__ import annotations

import base64
import hmac
import ipaddress
import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from evenhand.errors import ConfigError, EvenhandError
from evenhand.monitor.formats import Health, Status
from evenhand.monitor.guard import Guard
from evenhand.monitor.http.metrics import metrics_text
from evenhand.monitor.log.alerts import secret
from evenhand.monitor.log.status import own_status, read_status
from evenhand.monitor.views import page

_POLL_SECONDS = 0.1  # how soon the server notices that it is to stop
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; connect-src 'self'; img-src data:"
_SCRIPT = """\
async function refresh() {
  try {
    const reply = await fetch(location.origin + location.pathname, {cache: "no-store"});
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("main");
    const shown = document.querySelector("main");
    for (const open of shown.querySelectorAll("details[open]")) {
      fresh.querySelector("#" + open.id)?.setAttribute("open", "");
    }
    if (!shown.isEqualNode(fresh)) shown.replaceWith(document.adoptNode(fresh));
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
  }
  setTimeout(refresh, 2000);
}
setTimeout(refresh, 2000);
"""


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def page_token(host: str, token_env: str | None) -> str | None:
    """The token that the page asks for. Only on loopback may there be none."""
    if token_env is None and not is_loopback(host):
        raise ConfigError(
            f"The page shows people's rows, so on {host} it needs a token. Put one in an environment variable, and "
            "name that with token_env under [monitor]."
        )
    return None if token_env is None else secret(token_env, "token_env")


def url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Dashboard(socketserver.ThreadingTCPServer):
    """Listens from the moment it is made, on a thread of its own, until `close`."""

    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, guard: Guard) -> None:
        host = guard.spec.page_host
        port = guard.spec.page_port
        self.guard = guard
        self.token = page_token(host, guard.spec.token_env)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Handler)
        except OSError as error:
            raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another page_port.") from None
        self.url = url_of(host, self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="evenhand-page", daemon=True).start()

    def status(self) -> Status:
        """From the log, or from this process's own counts while the log cannot be read."""
        ledger = self.guard.ledger
        try:
            status = read_status(ledger.store)
            status["log_error"] = ledger.log_error
        except EvenhandError as error:
            status = own_status(ledger)
            status["log_error"] = str(error)
        return status

    def health(self) -> Health:
        problems = []
        if log_error := self.guard.ledger.log_error:
            problems.append(log_error)
        if self.guard.queued >= self.guard.spec.queue:
            problems.append("The queue is full.")
        return {"status": "degraded" if problems else "ok", "problems": problems}

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if not self._allowed():
            self._refuse()
        elif path == "/":
            self._send(200, page(self.server.status()), "text/html")
        elif path == "/live.js":
            self._send(200, _SCRIPT, "text/javascript")
        elif path == "/status":
            self._send(200, json.dumps(self.server.status()), "application/json")
        elif path == "/metrics":
            self._send(200, metrics_text(self.server.guard), "text/plain; version=0.0.4")
        elif path == "/health":
            # Degraded is still 200: a probe that restarted the proxy for it would cost predictions.
            self._send(200, json.dumps(self.server.health()), "application/json")
        else:
            self._send(404, "The routes are /, /status, /metrics and /health.")

    def _allowed(self) -> bool:
        with suppress(ValueError):
            if self.server.token is None:
                # Any web site can point its own name at loopback, and have the operator's browser read this page.
                return is_loopback(urlsplit(f"//{self.headers.get('Host', '')}").hostname or "")
            scheme, _, given = self.headers.get("Authorization", "").partition(" ")
            offered = base64.b64decode(given).partition(b":")[2] if scheme.lower() == "basic" else given.encode()
            return hmac.compare_digest(offered, self.server.token.encode())
        return False

    def _refuse(self) -> None:
        if self.server.token:
            self._send(401, "Give the token, as a bearer token or as the password.")
        else:
            self._send(403, "Open this page as localhost.")

    def _send(self, code: int, text: str, kind: str = "text/plain") -> None:
        content = text.encode(errors="backslashreplace")
        headers = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(content)),
            "Content-Security-Policy": _POLICY,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        if code == 401:
            headers["WWW-Authenticate"] = 'Basic realm="evenhand"'
        with suppress(OSError):
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *arguments: Any) -> None:
        """A scrape every few seconds is not news."""
