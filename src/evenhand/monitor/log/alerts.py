"""Tells people: through Python's logging, a callback and a webhook."""

from __future__ import annotations

import base64
import json
import logging
import os
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx

from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError, DataError
from evenhand.models.http.endpoint import parse_url
from evenhand.monitor.background import BackgroundTask
from evenhand.monitor.formats import Alert, Event, nearest_twin
from evenhand.monitor.log.store import Store
from evenhand.monitor.review.announcing import announce_reviews, next_due
from evenhand.monitor.token_bucket import TokenBucket

_MOST_WAITING = 100
_TIMEOUT_SECONDS = 5
_ALARM_RETRIES = 2  # another flip alert will follow a lost one, but an alarm is raised only once
_RETRY_SECONDS = 0.25  # times the number of the retry
_FLIP_KINDS = ("flip", "held")

Receiver = Callable[[Alert], object]

logger = logging.getLogger("evenhand.monitor")


def secret(variable: str, key: str) -> str:
    """The value of the environment variable that the option `key` names."""
    if value := os.environ.get(variable, "").strip():
        return value
    raise ConfigError(f"monitor.{key} must name an environment variable that is set, and it does not.")


class Alerts:
    """Delivers on its own thread, so a slow receiver holds up neither a prediction nor the log.

    `count` adds one to the counter of the given name.
    """

    def __init__(self, spec: MonitorSpec, store: Store, count: Callable[[str], None]) -> None:
        self._store = store
        self._count = count
        self._receivers: list[Receiver] = []
        if spec.on_alert is not None:
            self._receivers.append(spec.on_alert)
        address = secret(spec.webhook_env, "webhook_env") if spec.webhook_env else spec.webhook
        if address is not None:
            self._receivers.append(partial(_post, parse_url(address, "The webhook's URL")))
        self._flip_limit = TokenBucket(spec.alerts_per_minute / 60, spec.alerts_per_minute)
        self._waiting: deque[Event] = deque()
        self._delivery = BackgroundTask(self._deliver_all, delay=0)
        self._reviews_are_due = False

    def send(self, event: Event) -> None:
        """Alerts about flips are limited. Alarms never are."""
        if event["kind"] in _FLIP_KINDS and (len(self._waiting) >= _MOST_WAITING or not self._flip_limit.take(1)):
            self._count("alerts_suppressed")
            return
        self._waiting.append(event)
        self._delivery.schedule()

    def announce_reviews(self) -> None:
        """Those that any process has recorded. A monitor without a receiver leaves them to one that has some."""
        with suppress(DataError):  # they wait in the log, whose faults the ledger reports
            if self._receivers and next_due(self._store) is not None:
                self._reviews_are_due = True
                self._delivery.schedule()

    def flush(self) -> None:
        self.announce_reviews()
        self._delivery.run_now()

    def close(self) -> None:
        self.announce_reviews()
        self._delivery.close()

    def _deliver_all(self) -> bool:
        self._deliver_waiting()
        if self._reviews_are_due:
            self._reviews_are_due = False
            with suppress(DataError):
                announce_reviews(self._store, self._deliver_review)
        return True

    def _deliver_waiting(self) -> None:
        while self._waiting:
            self._deliver(_alert_for(self._waiting.popleft()))

    def _deliver_review(self, alert: Alert) -> bool:
        self._deliver_waiting()  # an alarm must not wait behind many reviews
        return self._deliver(alert)

    def _deliver(self, alert: Alert) -> bool:
        """Returns whether every receiver took it."""
        logger.warning("%s", alert["text"])
        self._count("alerts")
        is_delivered = True
        for receiver in self._receivers:
            try:
                receiver(alert)
            except Exception as error:  # named by its type alone, as a webhook's URL is a secret
                logger.warning("An alert could not be delivered (%s).", type(error).__name__)
                self._count("alerts_failed")
                is_delivered = False
        return is_delivered


def _alert_for(event: Event) -> Alert:
    """The text has no value from the request, so it is safe in any log or chat room."""
    if event["kind"] == "flip" or event["kind"] == "held":
        changed = ", ".join(nearest_twin(event)["changed"])
        text = f"A decision would differ with another {changed} (event {event['id']})."
        if event["kind"] == "held":
            text += " It is held for review."
        return {**event, "text": text}
    return event.copy()


def _post(webhook: httpx.URL, alert: Alert) -> None:
    timeouts = httpx.Timeout(_TIMEOUT_SECONDS).as_dict()
    headers = {"Content-Type": "application/json"}
    if webhook.userinfo:  # a bare transport does not read them from the URL
        pair = f"{webhook.username}:{webhook.password}".encode()
        headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
    address = webhook.copy_with(userinfo=b"")
    content = json.dumps(alert).encode()  # in ASCII, which any text can be written in
    request = httpx.Request("POST", address, headers=headers, content=content, extensions={"timeout": timeouts})
    retries = 0 if alert["kind"] in _FLIP_KINDS else _ALARM_RETRIES
    for retry in range(1, retries + 1):
        with suppress(httpx.HTTPError, ConnectionError):
            _send(request)
            return
        time.sleep(_RETRY_SECONDS * retry)
    _send(request)  # the last try, whose failure is reported


def _send(request: httpx.Request) -> None:
    with httpx.HTTPTransport() as transport:  # httpx.Client would log the URL
        response = transport.handle_request(request)
        response.close()
    if not response.is_success:
        raise ConnectionError(response.status_code)
