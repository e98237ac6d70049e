"""Tells people: through Python's logging, a callback and a webhook."""

from __future__ import annotations

import logging
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import httpx

from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError
from evenhand.models.http.endpoint import parse_url
from evenhand.monitor.pacing import Allowance, Pump

_WAITING = 100
_TIMEOUT = 5
_ALARM_TRIES = 3  # another flip alert will follow a lost one, but an alarm is raised only once

logger = logging.getLogger("evenhand.monitor")


def secret(variable: str, key: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise ConfigError(f"monitor.{key} must name an environment variable that is set, and it does not.")


class Alerts:
    """Delivers on its own thread, so a slow receiver holds up neither a prediction nor the log."""

    def __init__(self, spec: MonitorSpec, count: Callable[[str], None]) -> None:
        self._callback = spec.on_alert
        self._count = count
        address = secret(spec.webhook_env, "webhook_env") if spec.webhook_env else spec.webhook
        self._webhook = None if address is None else parse_url(address, "The webhook's URL")
        self._allowance = Allowance(spec.alerts_per_minute / 60, spec.alerts_per_minute)
        self._waiting: deque[dict[str, Any]] = deque()
        self.pump = Pump(self._deliver, 0)

    def send(self, event: dict[str, Any]) -> None:
        if event["kind"] in ("flip", "held") and (len(self._waiting) >= _WAITING or not self._allowance.take(1)):
            self._count("alerts_suppressed")
            return
        self._waiting.append(event)
        self.pump.wake()

    def _deliver(self) -> bool:
        while self._waiting:
            event = self._waiting.popleft()
            alert = event | {"text": event.get("text") or _text(event)}
            logger.warning("%s", alert["text"])
            self._count("alerts")
            for receiver, deliver in ((self._callback, self._callback), (self._webhook, self._post)):
                try:
                    if receiver is not None and deliver is not None:
                        deliver(alert)
                except Exception as error:  # named by its type alone, as a webhook's URL is a secret
                    logger.warning("An alert could not be delivered (%s).", type(error).__name__)
                    self._count("alerts_failed")
        return False

    def _post(self, alert: dict[str, Any]) -> None:
        assert self._webhook is not None
        tries = 1 if alert["kind"] in ("flip", "held") else _ALARM_TRIES
        request = httpx.Request("POST", self._webhook, json=alert)
        request.extensions["timeout"] = httpx.Timeout(_TIMEOUT).as_dict()
        for tried in range(1, tries + 1):
            try:
                with httpx.HTTPTransport() as transport:  # the client would log the URL
                    response = transport.handle_request(request)
                    response.close()
                if not response.is_success:
                    raise ConnectionError(response.status_code)
                return
            except (httpx.HTTPError, ConnectionError):
                if tried == tries:
                    raise
                time.sleep(0.25 * tried)


def _text(event: dict[str, Any]) -> str:
    """Without a value from the request, so it is safe in any log or chat room."""
    changed = ", ".join(min((twin["changed"] for twin in event["twins"]), key=len))
    held = " It is held for review." if event["kind"] == "held" else ""
    return f"A decision would differ with another {changed} (event {event['id']}).{held}"
