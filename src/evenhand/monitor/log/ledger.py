"""Accounts for every decision: the counts, the events, the rate alarm, and their way to the log."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from collections import Counter
from typing import Any

from evenhand.config.monitor import MonitorSpec
from evenhand.errors import EvenhandError
from evenhand.monitor.log.alarm import RateAlarm
from evenhand.monitor.log.alerts import Alerts
from evenhand.monitor.log.store import Key, Store, Unavailable
from evenhand.monitor.pacing import Pump
from evenhand.monitor.verdict import REASONS, Verdict

_WRITE_SECONDS = 0.5
_EXPIRE_SECONDS = 60
_UNWRITTEN_COUNTS = 50_000
_EXPECTED = ("sampled_out", "no_decision")

logger = logging.getLogger("evenhand.monitor")


class Ledger:
    """`totals` are this process's, by (name, attribute, label). The log holds every replica's, by minute."""

    def __init__(self, spec: MonitorSpec, limit: float | None, about: dict[str, Any]) -> None:
        self._spec = spec
        self._about = about
        self._id = uuid.uuid4().hex[:12]
        self.store = Store(spec.log)
        self.alerts = Alerts(spec, self.count)
        self.alarm = None if limit is None else RateAlarm(limit, spec.false_alarm)
        self.log_error: str | None = None
        self._lock = threading.RLock()
        self._totals: Counter[tuple[str, str, str]] = Counter()
        self._counts: Counter[Key] = Counter()
        self._events: list[dict[str, Any]] = []
        self._expired_at = 0.0
        self._stopped = False
        self.pump = Pump(self._write, _WRITE_SECONDS)
        try:
            self.store.write({}, [], self.run(), self._expiry())
        except Unavailable as error:  # may pass, unlike a wrong file or format
            self._failed(error)

    def totals(self) -> Counter[tuple[str, str, str]]:
        with self._lock:
            return self._totals.copy()

    def run(self) -> dict[str, Any]:
        alarm = {"limit": self.alarm and self.alarm.limit, "alarm": bool(self.alarm and self.alarm.firing)}
        return {"id": f"{self._id}-{os.getpid()}", "time": time.time(), "stopped": self._stopped} | self._about | alarm

    def count(self, name: str, amount: int = 1, label: str = "") -> None:
        with self._lock:
            self._add(name, amount, "", label)
        self.pump.wake()

    def _add(self, name: str, amount: int, attribute: str = "", label: str = "") -> None:
        if amount:
            if name == "skipped" and label not in _EXPECTED and (name, attribute, label) not in self._totals:
                logger.warning("A decision was not checked: %s. Further ones are only counted.", REASONS[label])
            self._totals[name, attribute, label] += amount
            if self._spec.store_values or not attribute:
                self._counts[int(time.time() // 60), name, attribute, label] += amount

    def record(self, verdict: Verdict, *, held: bool = False) -> list[dict[str, Any]]:
        """Returns the flips' events."""
        kind = "held" if held else "flip"
        flips = [{"kind": kind, "time": time.time()} | one for one in verdict.events(values=self._spec.store_values)]
        tested = verdict.twins > 0
        flipped = (verdict.differing_twins > 0)[tested].tolist()
        with self._lock:
            self._add("skipped", verdict.count - len(flipped), "", verdict.reason or "no_twins")
            self._add("checked", len(flipped))
            self._add("flipped", len(flips))
            self._add("held", len(flips) * held)
            if verdict.family is not None:
                self._add("twin_queries", verdict.family.twin_count)
                for attribute, groups in verdict.family.groups.items():
                    for (group, flip), amount in Counter(zip(groups[tested], flipped, strict=True)).items():
                        self._add("group_checked", amount, attribute, group)
                        self._add("group_flipped", amount * flip, attribute, group)
            changes = self.alarm.update(flipped) if self.alarm else []
            self._add("alarms_raised", sum(firing for _, firing in changes))
            events = [self._alarm_event(*change) for change in changes] + flips
            self._keep(events)
        for event in events:
            self.alerts.send(event)
        self.pump.wake()
        return flips

    def _alarm_event(self, seen: int, firing: bool) -> dict[str, Any]:
        assert self.alarm is not None
        state = "is above" if firing else "no longer appears to be above"
        text = f"The flip rate {state} its limit of {self.alarm.limit:.2%}, after {seen:,} checked decisions."
        kind = "alarm" if firing else "all_clear"
        return {"kind": kind, "time": time.time(), "id": uuid.uuid4().hex, "text": text, "checked": seen}

    def _keep(self, events: list[dict[str, Any]]) -> None:
        room = max(0, self._spec.queue - len(self._events))
        self._events += events[:room]
        self._add("events_dropped", len(events[room:]))

    def _expiry(self) -> float | None:
        now = time.time()
        if now - self._expired_at < _EXPIRE_SECONDS:
            return None
        self._expired_at = now
        return now - self._spec.retention_days * 86_400

    def _write(self) -> bool:
        with self._lock:
            counts = self._counts
            events = self._events
            self._counts = Counter()
            self._events = []
        try:
            self.store.write(counts, events, self.run(), self._expiry())
        except EvenhandError as error:
            with self._lock:
                later = self._events
                self._events = events
                self._keep(later)
                self._counts.update(counts)
                if len(self._counts) > _UNWRITTEN_COUNTS:  # a long outage loses the counts' times, not their sums
                    counts = self._counts
                    self._counts = Counter()
                    for (_, *rest), amount in counts.items():
                        self._counts[int(time.time() // 60), rest[0], rest[1], rest[2]] += amount
            self._failed(error)
            return True
        self.log_error = None
        return False

    def _failed(self, error: EvenhandError) -> None:
        if self.log_error is None:
            logger.warning("%s. Predictions go on, and writing is tried again.", str(error).rstrip("."))
        self.log_error = str(error)
        with self._lock:
            self._add("log_failures", 1)

    def close(self) -> None:
        self._stopped = True
        self.alerts.pump.close()
        self.pump.close()
