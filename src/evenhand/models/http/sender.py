"""Gets one batch answered: pacing, retries, and the meaning of each status."""

from __future__ import annotations

import json
import random
import ssl
import threading
import time
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx
import pandas as pd
from pydantic import JsonValue

from evenhand.errors import ModelError, OverBudget
from evenhand.models.http.dialects import Dialects
from evenhand.models.http.endpoint import Endpoint, ModelReply
from evenhand.models.http.wire import BadReply, WireProtocol
from evenhand.numerics.arrays import Array

MODEL_FAILURES = (500, 424)  # SageMaker and Azure ML turn any error of the model's own into 424
_TOO_LARGE = 413
_REFUSING = (400, _TOO_LARGE, 422)  # statuses that blame the rows
_TRANSIENT_CLIENT_ERRORS = (408, 424, 425, 429)
_LASTING_SERVER_ERRORS = (501, 505)
_BEFORE_THE_MODEL = (413, 429, 503)  # the model did not see the rows, so they cost no queries
_MOST_DOUBLINGS = 30  # of the pause, which would otherwise overflow
_MOST_JITTER = 1.25  # a pause is stretched at random, so that threads do not retry in step
_FIRST_CONTACT_RETRIES = 2  # a server that has never answered is more likely a wrong address than a restart
_CREDENTIALS = "Check the credentials: token_env, token_file, header_env or auth under [http]."
_PATHS = "Give the whole path, such as /invocations, /v2/models/NAME/infer or /v1/models/NAME:predict."
_REMEDIES = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: _PATHS, 405: _PATHS}


class Abandoned(Exception):
    """Nobody waits for this batch any more."""


class Refused(Exception):
    """The server will not take these rows, but may take fewer or others."""

    def __init__(self, status: int, words: str) -> None:
        self.status = status
        self.words = words  # the server's own, as `Endpoint.quote` gives them


class _Transient(Exception):
    """A failure that may be gone at the next try."""

    def __init__(self, cause: str, reply: ModelReply | None = None, *, reached_model: bool = True) -> None:
        self.cause = cause
        self.reply = reply
        self.reached_model = reached_model


class Sender:
    """All threads that ask one endpoint share a sender, so that they keep to one rate limit."""

    def __init__(self, endpoint: Endpoint, protocol: WireProtocol) -> None:
        self.endpoint = endpoint
        self._protocol = protocol
        self._spec = protocol.spec
        self.resent = 0  # rows that may have reached the model without giving an answer that the run could use
        self.most_resent: int | None = None
        self.dialects = Dialects(lambda: protocol.dialects(endpoint.metadata))
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._contacted = False

    def count_resent(self, rows: int) -> None:
        with self._lock:
            self.resent += rows

    def ask(self, frame: pd.DataFrame, stop: threading.Event, retries_of_500: int) -> Array:
        """Once a 500 or 424 has outlasted its retries, the rows count as refused: a bad row is reported so too."""
        while True:
            dialect = self.dialects.current
            try:
                return self._ask_in(dialect, frame, stop, retries_of_500)
            except Refused as refusal:
                if refusal.status == _TOO_LARGE or not self.dialects.replace(dialect, frame, self._accepts):
                    raise

    def _accepts(self, dialect: WireProtocol, rows: pd.DataFrame) -> bool:
        self._check_budget()
        self.count_resent(len(rows))
        try:
            self._probe_in(dialect, rows)
        except (Refused, BadReply):
            return False
        return True

    def _check_budget(self) -> None:
        if self.most_resent is not None and self.resent > self.most_resent:
            raise OverBudget(f"Asking {self.endpoint.name} again would pass the limit on queries. Raise the limit.")

    def _ask_in(self, dialect: WireProtocol, frame: pd.DataFrame, stop: threading.Event, retries_of_500: int) -> Array:
        body, sent = self.dialects.request(dialect, frame)
        retried = 0
        while True:
            self._check_budget()
            self._wait_for_turn(stop)
            try:
                answers = self._try(dialect, body, sent)
            except _Transient as caught:
                failure = caught
            except Refused as refusal:
                if refusal.status not in _BEFORE_THE_MODEL:
                    self.count_resent(sent)
                raise
            else:
                self.count_resent(sent - len(frame))
                self.dialects.note_answered(frame)
                return answers[: len(frame)]
            if failure.reached_model:
                self.count_resent(sent)
            if failure.reply is not None:
                self._obey_retry_after(failure.reply)
            self._give_up_if_due(failure, retried, retries_of_500)
            stop.wait(self._pause(retried))
            retried += 1

    def probe(self, frame: pd.DataFrame) -> Array:
        """The model sees these rows at most once, and the caller counts them. Only a busy server is asked again."""
        while True:
            dialect = self.dialects.current
            try:
                return self._probe_in(dialect, frame)
            except Refused as refusal:
                status = f"status {refusal.status}{refusal.words}"
            # Until the server has answered something, a refusal may be of the dialect and not of the rows.
            if self.dialects.is_confirmed or not self.dialects.replace(dialect, frame, self._accepts):
                raise ModelError(f"{self.endpoint.name} refused the rows with {status}.")

    def _probe_in(self, dialect: WireProtocol, frame: pd.DataFrame) -> Array:
        body, sent = self.dialects.request(dialect, frame)
        self.count_resent(sent - len(frame))
        retried = 0
        while True:
            self._wait_for_turn(threading.Event())
            try:
                return self._try(dialect, body, sent)[: len(frame)]
            except _Transient as caught:
                failure = caught
            if failure.reply is not None:
                self._obey_retry_after(failure.reply)
            if failure.reached_model and (failure.reply is None or failure.reply.status not in MODEL_FAILURES):
                raise BadReply(f"{self.endpoint.name} gave no usable answer. {failure.cause}")
            self._give_up_if_due(failure, retried, retries_of_500=0)
            time.sleep(self._pause(retried))
            retried += 1

    def _give_up_if_due(self, failure: _Transient, retried: int, retries_of_500: int) -> None:
        retries = self._spec.retries
        reply = failure.reply
        if reply is not None and reply.status in MODEL_FAILURES and retried >= min(retries_of_500, retries):
            raise Refused(reply.status, self.endpoint.quote(reply.content))
        if not self._contacted and not failure.reached_model:
            retries = min(retries, _FIRST_CONTACT_RETRIES)
        if retried >= retries:
            tries = f"{retried + 1} tries" if retried else "one try"
            raise ModelError(f"{self.endpoint.name} gave no usable answer in {tries}. {failure.cause}")

    def _pause(self, retried: int) -> float:
        jitter = random.SystemRandom().uniform(1, _MOST_JITTER)
        return min(self._spec.backoff * 2.0 ** min(retried, _MOST_DOUBLINGS) * jitter, self._spec.max_wait)

    def _try(self, dialect: WireProtocol, body: bytes, count: int) -> Array:
        reply = self._post(body)
        self._contacted = True
        status = reply.status
        if 200 <= status < 300:
            return self._answers(dialect, reply, count)
        words = self.endpoint.quote(reply.content)
        reached_model = status not in _BEFORE_THE_MODEL
        if status in _REFUSING:
            raise Refused(status, words)
        if status in _TRANSIENT_CLIENT_ERRORS or (status >= 500 and status not in _LASTING_SERVER_ERRORS):
            remedy = "Lower rate_limit or concurrency under [http]." if status == 429 else "Check the server's log."
            raise _Transient(f"The last status was {status}{words}. {remedy}", reply, reached_model=reached_model)
        remedy = _REMEDIES.get(status, f"Does it speak {self._protocol.name}? If not, set protocol under [http].")
        raise ModelError(f"{self.endpoint.name} answered with status {status}{words}. {remedy}")

    def _post(self, body: bytes) -> ModelReply:
        # httpx's errors can quote a garbled reply, so none is chained to ours.
        try:
            return self.endpoint.post(body)
        except httpx.RequestError as caught:
            error = caught
        if _is_untrusted_certificate(error):
            raise ModelError(f"The certificate of {self.endpoint.name} is not trusted. Check it, or set http.ca_file.")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            words = self.endpoint.quote(str(error).encode())
            raise _Transient(f"Cannot connect{words}. Is the server running at that address?", reached_model=False)
        if isinstance(error, httpx.TimeoutException):
            raise _Transient(
                f"It timed out after {self._spec.timeout:g} s. Raise http.timeout or lower http.batch_size."
            )
        kind = type(error).__name__
        raise _Transient(f"The connection broke ({kind}). Check the server's log, or lower http.batch_size.")

    def _answers(self, dialect: WireProtocol, reply: ModelReply, count: int) -> Array:
        try:
            return dialect.answers(_parsed(reply.content), count)
        except (ValueError, RecursionError, OverflowError):
            cause = "The reply is not valid JSON."
            is_transient = True
        except ModelError as error:
            cause = self.endpoint.scrubbed(str(error))
            is_transient = isinstance(error, BadReply)
        # Raised out here, so that the first error, which may hold a secret, is not chained to it.
        if is_transient:
            raise _Transient(cause + self.endpoint.quote(reply.content), reply)
        raise ModelError(cause)

    def _obey_retry_after(self, reply: ModelReply) -> None:
        """Retry-After binds every thread, not only the one that was told."""
        seconds = _seconds(reply.retry_after)
        if seconds is None:
            return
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
                pause = self._next_start - now
                if pause <= 0:
                    self._next_start = now + (1 / self._spec.rate_limit if self._spec.rate_limit else 0)
                    return
            stop.wait(pause)
        raise Abandoned


def _parsed(content: bytes) -> JsonValue:
    """Azure ML encodes whatever a scoring script returns, and many return JSON that they have encoded already."""
    document: JsonValue = json.loads(content)
    if isinstance(document, str):
        document = json.loads(document)
    return document


def _is_untrusted_certificate(error: BaseException | None) -> bool:
    """httpx has no error of its own for this, but keeps the one that it replaced."""
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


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
