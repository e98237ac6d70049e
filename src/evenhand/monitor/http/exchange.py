"""One request on a prediction route, as the proxy and both middlewares see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evenhand.errors import ConfigError, DataError
from evenhand.monitor.guard import Guard
from evenhand.monitor.http import replies
from evenhand.monitor.http.bodies import Body, parse
from evenhand.monitor.http.outcome_route import address_of
from evenhand.monitor.http.replies import Headers, Reply
from evenhand.monitor.review import origin
from evenhand.monitor.review.holding import Receipt
from evenhand.monitor.verdict import RequestResult

_CRASHED = (500, 502)  # the application failed, or the model's server hung up

Reader = Callable[[Any], Any]
"""Takes a request's parsed JSON, and returns the model's rows in any JSON layout."""


class Routes:
    """The paths on which a POST asks for decisions."""

    def __init__(self, paths: Iterable[str]) -> None:
        paths = [paths] if isinstance(paths, str) else list(paths)
        if not paths or not all(path.startswith("/") for path in paths):
            raise ConfigError('Declare each prediction route by its path, such as routes = ["/predict"].')
        self._paths = {_segments(path) for path in paths}

    def match(self, method: str, path: str) -> bool:
        return method == "POST" and _segments(path) in self._paths


def _segments(path: str) -> tuple[str, ...]:
    """Many servers ignore doubled and trailing slashes, which must not lead round the monitor."""
    return tuple(filter(None, path.split("/")))


@dataclass(frozen=True)
class Intervention:
    """What the monitor does to the application's reply: it sends another in its place, or else adds headers."""

    replacement: Reply | None = None
    added_headers: Headers = field(default_factory=list)

    def applied_to(self, reply: Reply) -> Reply:
        return self.replacement or reply.with_headers(self.added_headers)


@dataclass(frozen=True)
class Holding:
    """The reply depends on whether the log takes the request. An asynchronous server awaits `receipt` first."""

    result: RequestResult
    receipt: Future[Receipt | None]
    mounted_at: str


def settled(handling: Intervention | Holding) -> Intervention:
    """Waits for the log, if need be."""
    if isinstance(handling, Intervention):
        return handling
    receipt = handling.receipt.result()
    if receipt is None:
        return Intervention(replies.refused(handling.result))
    return Intervention(replies.held(handling.result, receipt.outcome, address_of(receipt.ticket, handling.mounted_at)))


class Envelope(NamedTuple):
    """What a request says besides its body."""

    target: str  # the path and the query
    headers: Mapping[str, str]  # by their names in lower case
    mounted_at: str  # the prefix of the application's paths


class Exchange:
    """Reads a request's rows when it arrives, and has them checked once the application has answered."""

    def __init__(
        self, guard: Guard, content: bytes, reader: Reader | None = None, envelope: Callable[[], Envelope] | None = None
    ) -> None:
        """`envelope` is called only for a request that is held."""
        self._guard = guard
        self._content = content
        self._envelope = envelope
        self.body: Body | None = None
        self.fault: str | None = None  # why the request cannot be read
        try:
            parsed = parse(content)
            document = reader(parsed) if reader else parsed
            self.body = Body(document, guard.checker.traffic, guard.study.plan.setup.http)
        except DataError as error:
            self.fault = str(error)
        except Exception as error:
            self.fault = f"The request's rows cannot be read ({type(error).__name__})."
        self.count = len(self.body.records) if self.body else 1

    def answered(self, status: int) -> Intervention | Holding:
        """Takes the status of the application's reply.

        The application always has its turn first, as it may understand a request that the monitor does not.
        """
        guard = self._guard
        if not replies.is_success(status):
            guard.skip(self.count, "no_decision")
            if self.fault and status in _CRASHED:  # most likely over the same fault, which the client can mend
                return Intervention(replies.error(400, self.fault))
            return Intervention()
        if self.body is None:
            return self.intervention_for(guard.skip(1, "unreadable"))
        if guard.spec.mode == "observe":
            guard.observe(self.body.records)
            return Intervention()
        if reason := guard.reason_to_skip(self.count):
            return self.intervention_for(guard.skip(self.count, reason))
        return self.intervention_for(guard.check_request(self.body.records))

    def intervention_for(self, result: RequestResult) -> Intervention | Holding:
        mode = self._guard.spec.mode
        if mode == "observe":
            return Intervention()
        if mode == "hold" and result.flips and result.is_recorded:
            return self._hold(result)
        replacement = replies.refused(result) if mode == "hold" else None
        return Intervention(replacement, replies.verdict_headers(result, [flip["id"] for flip in result.flips]))

    def _hold(self, result: RequestResult) -> Holding:
        assert self.body is not None
        assert self._envelope is not None
        target, headers, mounted_at = self._envelope()
        whole = parse(self._content)  # again, since the user's reader may have changed it
        source = origin.of_http(target, headers, whole, self.body.records, self.body.people(whole))
        return Holding(result, self._guard.desk.hold(result, source), mounted_at)
