"""One request on a prediction route, as the proxy and both middlewares see it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from evenhand.errors import ConfigError, DataError
from evenhand.monitor.guard import Guard, Ruling
from evenhand.monitor.http import replies
from evenhand.monitor.http.bodies import Body, parse
from evenhand.monitor.http.replies import Headers, Reply

Reader = Callable[[Any], Any]
"""Takes a request's parsed JSON, and returns the model's rows in any JSON layout."""


class Routes:
    def __init__(self, paths: Iterable[str]) -> None:
        paths = [paths] if isinstance(paths, str) else list(paths)
        if not paths or not all(path.startswith("/") for path in paths):
            raise ConfigError('Declare each prediction route by its path, such as routes = ["/predict"].')
        self._paths = {_plain(path) for path in paths}

    def match(self, method: str, path: str) -> bool:
        return method == "POST" and _plain(path) in self._paths


def _plain(path: str) -> tuple[str, ...]:
    """Many servers ignore doubled and trailing slashes, which must not lead round the monitor."""
    return tuple(filter(None, path.split("/")))


class Exchange:
    def __init__(self, guard: Guard, content: bytes, reader: Reader | None = None) -> None:
        self._guard = guard
        self.body: Body | None = None
        self.fault: str | None = None  # why the request cannot be read
        try:
            parsed = parse(content)
            self.body = Body(reader(parsed) if reader else parsed, guard.checker.traffic, guard.study.plan.setup.http)
        except DataError as error:
            self.fault = str(error)
        except Exception as error:
            self.fault = f"The request's rows cannot be read ({type(error).__name__})."
        self.count = len(self.body.records) if self.body else 1

    def answered(self, status: int) -> tuple[Reply | None, Headers]:
        """Given the application's status: the reply to send in its place, if any, or else the headers to add.

        The application always has its turn first, as it may understand a request that the monitor does not.
        """
        guard = self._guard
        if not 200 <= status < 300:
            guard.skip(self.count, "no_decision")
            return (replies.error(400, self.fault) if self.fault and status in (500, 502) else None), []
        if self.body is None:
            return self.ruled(guard.skip(1, "unreadable"))
        if guard.spec.mode == "observe":
            guard.observe(self.body.records)
            return None, []
        reason = guard.refusal(self.count)
        return self.ruled(guard.skip(self.count, reason) if reason else guard.rule(self.body.records))

    def ruled(self, ruling: Ruling) -> tuple[Reply | None, Headers]:
        mode = self._guard.spec.mode
        if mode == "observe":
            return None, []
        return (replies.withheld(ruling) if mode == "hold" else None), replies.verdict_headers(ruling)
