"""Gets one batch answered: pacing, retries, and the meaning of each status."""

from __future__ import annotations

import json
import random
import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx
import pandas as pd

from evenhand.errors import ModelError, OverBudget
from evenhand.models.http.endpoint import Endpoint, ModelReply
from evenhand.models.http.padding import Padding
from evenhand.models.http.wire import BadReply, WireProtocol
from evenhand.numerics.arrays import Array

_REFUSING = (400, 413, 422)
_PASSING = (408, 425, 429, 502, 503, 504)
_BEFORE_THE_MODEL = (413, 429, 503)
_FIRST_CONTACT_RETRIES = 2  # a server that has never answered is more likely a wrong address than a restart
_CREDENTIALS = "Check the credentials: token_env or header_env under [http]."
_PATHS = "Give the whole path, such as /invocations, /v2/models/NAME/infer or /v1/models/NAME:predict."
_REMEDIES = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: _PATHS, 405: _PATHS}


class Abandoned(Exception):
    """Nobody waits for this batch any more."""


class Refused(Exception):
    """The server will not take these rows, but may take fewer or others."""

    def __init__(self, status: int, words: str) -> None:
        self.status = status
        self.words = words


class _Passing(Exception):
    """A failure that may be gone at the next try."""

    def __init__(self, cause: str, reply: ModelReply | None = None, *, reached: bool = True) -> None:
        self.cause = cause
        self.reply = reply
        self.reached = reached


class Sender:
    def __init__(self, endpoint: Endpoint, protocol: WireProtocol) -> None:
        self.endpoint = endpoint
        self._protocol = protocol
        self._spec = protocol.spec
        self.wasted = 0  # rows that may have reached the model without giving an answer that the run could use
        self.most_wasted: int | None = None
        self.padding = Padding()
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._contacted = False

    def waste(self, rows: int) -> None:
        with self._lock:
            self.wasted += rows

    def ask(self, frame: pd.DataFrame, stop: threading.Event, crashes: int) -> Array:
        """After `crashes` retries of a 500, the rows count as refused: servers report a bad row that way too."""
        count = len(frame)
        if self._protocol.infers_types:
            frame = self.padding.padded(frame)
        body = json.dumps(self._protocol.encode(frame), separators=(",", ":"), default=str).encode()
        retried = 0
        while True:
            if self.most_wasted is not None and self.wasted > self.most_wasted:
                raise OverBudget(f"Asking {self.endpoint.name} again would pass the limit on queries. Raise the limit.")
            self._wait_for_turn(stop)
            try:
                answers = self._try(body, len(frame))
                self.waste(len(frame) - count)
                return answers[:count]
            except _Passing as caught:
                failure = caught
            self.waste(len(frame) * failure.reached)
            reply = failure.reply
            retries = self._spec.retries
            if reply is not None and (asked := _seconds(reply.retry_after)) is not None:
                self._hold_back(asked)
            if reply is not None and reply.status == 500 and retried >= min(crashes, retries):
                raise Refused(500, self.endpoint.quote(reply.content))
            if retried >= (retries if self._contacted or failure.reached else min(retries, _FIRST_CONTACT_RETRIES)):
                tries = f"{retried + 1} tries" if retried else "one try"
                raise ModelError(f"{self.endpoint.name} gave no usable answer in {tries}. {failure.cause}")
            pause = self._spec.backoff * 2 ** min(retried, 30) * random.SystemRandom().uniform(1, 1.25)
            stop.wait(min(pause, self._spec.max_wait))
            retried += 1

    def _try(self, body: bytes, count: int) -> Array:
        reply = self._post(body)
        self._contacted = True
        status = reply.status
        if 200 <= status < 300:
            return self._answers(reply, count)
        words = self.endpoint.quote(reply.content)
        reached = status not in _BEFORE_THE_MODEL
        if status in _REFUSING:
            self.waste(count * reached)
            raise Refused(status, words)
        if status in _PASSING or (status >= 500 and status not in (501, 505)):
            remedy = "Lower rate_limit or concurrency under [http]." if status == 429 else "Check the server's log."
            raise _Passing(f"The last status was {status}{words}. {remedy}", reply, reached=reached)
        remedy = _REMEDIES.get(status, f"Does it speak {self._protocol.name}? If not, set protocol under [http].")
        raise ModelError(f"{self.endpoint.name} answered with status {status}{words}. {remedy}")

    def _post(self, body: bytes) -> ModelReply:
        # httpx's errors can quote a garbled reply, so none is chained to ours.
        try:
            return self.endpoint.post(body)
        except httpx.RequestError as error:
            kind = type(error)
            text = str(error)
        if "CERTIFICATE_VERIFY_FAILED" in text:
            raise ModelError(f"The certificate of {self.endpoint.name} is not trusted. Check it, or set http.ca_file.")
        if issubclass(kind, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            words = self.endpoint.quote(text.encode())
            raise _Passing(f"Cannot connect{words}. Is the server running at that address?", reached=False)
        if issubclass(kind, httpx.TimeoutException):
            raise _Passing(f"It timed out after {self._spec.timeout:g} s. Raise http.timeout or lower http.batch_size.")
        raise _Passing(f"The connection broke ({kind.__name__}). Check the server's log, or lower http.batch_size.")

    def _answers(self, reply: ModelReply, count: int) -> Array:
        try:
            return self._protocol.answers(json.loads(reply.content), count)
        except (ValueError, RecursionError, OverflowError):
            cause = "The reply is not valid JSON."
            passing = True
        except ModelError as error:
            cause = self.endpoint.scrubbed(str(error))
            passing = isinstance(error, BadReply)
        if passing:
            raise _Passing(cause + self.endpoint.quote(reply.content), reply)
        raise ModelError(cause)

    def _hold_back(self, seconds: float) -> None:
        """Retry-After binds every thread, not only the one that was told."""
        if seconds > self._spec.max_wait:
            raise ModelError(
                f"{self.endpoint.name} asks for a pause of {seconds:,.0f} s, and http.max_wait is "
                f"{self._spec.max_wait:g}. Run again later, or raise it."
            )
        with self._lock:
            self._next_start = max(self._next_start, time.monotonic() + seconds)

    def _wait_for_turn(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._lock:
                now = time.monotonic()
                if (pause := self._next_start - now) <= 0:
                    self._next_start = now + (1 / self._spec.rate_limit if self._spec.rate_limit else 0)
                    return
            stop.wait(pause)
        raise Abandoned


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    if retry_after is None:
        return None
    try:
        return max(0.0, float(retry_after))
    except ValueError:
        pass
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())
