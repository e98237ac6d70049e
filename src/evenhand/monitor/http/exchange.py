"""One request on a prediction route, as the proxy and both middlewares see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from evenhand.errors import ConfigError, DataError
from evenhand.monitor.guard import Guard
from evenhand.monitor.http import replies
from evenhand.monitor.http.bodies import Body, parse
from evenhand.monitor.http.replies import Headers, Reply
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


class Exchange:
    """Reads a request's rows when it arrives, and has them checked once the application has answered."""

    def __init__(self, guard: Guard, content: bytes, reader: Reader | None = None) -> None:
        self._guard = guard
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

    def answered(self, status: int) -> Intervention:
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

    def intervention_for(self, result: RequestResult) -> Intervention:
        mode = self._guard.spec.mode
        if mode == "observe":
            return Intervention()
        replacement = replies.withheld(result) if mode == "hold" else None
        return Intervention(replacement, replies.verdict_headers(result))
