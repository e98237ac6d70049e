"""Whether this process's checks are working. A monitor whose checks fail sees no flips, which looks like fairness."""

from __future__ import annotations

import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager

from evenhand.monitor.verdict import REASONS

_WINDOW = 100  # decisions
_FEWEST_FAILURES = 5  # in the window; a stray malformed request is no fault of the monitor's
_FAILURES = ("model_error", "unreadable")
_LOSS_SECONDS = 3600  # how long a loss counts against the monitor's health
_STUCK_SECONDS = 15
_LOSSES = {
    "events_dropped": "Flips or alarms are missing from the log, which fell behind within the last hour.",
    "queue_full": "Decisions went unchecked within the last hour, because the queue was full.",
}
_REPLACED = (
    "The log was deleted or replaced while this monitor ran, so earlier figures and held decisions may be missing. "
    "Restore it if you can, and restart the monitor."
)


class Vitals:
    def __init__(self) -> None:
        self.log_was_replaced = False
        self._lock = threading.Lock()
        self._latest: deque[str | None] = deque(maxlen=_WINDOW)  # why each was skipped; None if it was checked
        self._lost_at: dict[str, float] = {}
        self._unfinished: dict[object, tuple[float, str]] = {}

    def note(self, name: str, label: str, amount: int) -> None:
        """Takes whatever is counted."""
        cause = label or name
        with self._lock:
            if cause in _LOSSES:
                self._lost_at[cause] = time.monotonic()
            elif name == "checked" or (name == "skipped" and label != "sampled_out"):
                self._latest.extend([label or None] * min(amount, _WINDOW))

    @contextmanager
    def awaiting(self, work: str) -> Iterator[None]:
        """Around work that ought to end soon. `work` begins a sentence."""
        token = object()
        self._unfinished[token] = (time.monotonic(), work)
        try:
            yield
        finally:
            del self._unfinished[token]

    def problems(self) -> list[str]:
        now = time.monotonic()
        with self._lock:
            latest = Counter(self._latest)
            problems = [_LOSSES[loss] for loss, at in self._lost_at.items() if now - at < _LOSS_SECONDS]
        stuck = {work for began, work in self._unfinished.copy().values() if now - began > _STUCK_SECONDS}
        problems += [
            f"{work} has been running for more than {_STUCK_SECONDS} seconds, and may hang." for work in sorted(stuck)
        ]
        if self.log_was_replaced:
            problems.append(_REPLACED)
        return [*_failing(latest), *problems]


def _failing(latest: Counter[str | None]) -> Iterator[str]:
    total = latest.total()
    failed = sum(latest[reason] for reason in _FAILURES)
    is_blind = not latest[None] and (failed > 0 or total >= _FEWEST_FAILURES)
    if is_blind or failed >= _FEWEST_FAILURES:
        reasons = [REASONS[reason] for reason, _ in latest.most_common() if reason is not None]
        decisions = "The only decision" if total == 1 else f"{total - latest[None]} of the last {total} decisions"
        yield f"{decisions} could not be checked: {'; '.join(reasons)}."
