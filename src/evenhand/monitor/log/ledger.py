"""Accounts for every decision: the counts, the events, the alarms, and their way to the log."""

from __future__ import annotations

import logging
import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Sequence

from evenhand.config.monitor import MonitorSpec
from evenhand.errors import EvenhandError
from evenhand.monitor.background import BackgroundTask
from evenhand.monitor.formats import AlarmEvent, Description, Event, FlipEvent, Replica
from evenhand.monitor.log import writing
from evenhand.monitor.log.adoption import adopt
from evenhand.monitor.log.alerts import Alerts
from evenhand.monitor.log.counts import CountKey, CountsByMinute, Totals
from evenhand.monitor.log.heartbeat import Heartbeat
from evenhand.monitor.log.store import Store, Unavailable
from evenhand.monitor.log.tally import Addition, tally
from evenhand.monitor.log.transaction import Transaction
from evenhand.monitor.log.watch import Observed, Step, Watch
from evenhand.monitor.verdict import REASONS, Verdict
from evenhand.monitor.vitals import Vitals

_WRITE_SECONDS = 0.5
_EXPIRE_SECONDS = 60  # between two deletions of old entries
_SECONDS_PER_DAY = 86_400
_MOST_UNWRITTEN_COUNTS = 50_000
_ROUTINE_REASONS = ("sampled_out", "no_decision")  # any other reason for a skip is worth one warning

logger = logging.getLogger("evenhand.monitor")


class Ledger:
    """Keeps this process's totals, and writes what is new to the log, which holds every replica's counts by minute."""

    def __init__(self, spec: MonitorSpec, description: Description, watch: Watch, approved: list[int]) -> None:
        """`approved` holds the codes of the decisions that count as approval."""
        self._spec = spec
        self._description = description
        self._watch = watch
        self._approved = frozenset(approved)
        self._id = uuid.uuid4().hex[:12]
        self._started: dict[int, float] = {}  # by process
        self.definition = description["definition"]
        self.store = Store(spec.log)
        self.vitals = Vitals()
        self.alerts = Alerts(spec, self.store, self.count)
        self.log_error: str | None = None
        self._lock = threading.RLock()
        self._totals: Totals = Counter()
        self._unwritten_counts: CountsByMinute = Counter()
        self._unwritten_events: list[Event] = []
        self._unwatched: list[Observed] = []
        self._last_written: Replica | None = None
        self._expired_at = 0.0
        self._stopped = False
        self.writer = BackgroundTask(self._write, _WRITE_SECONDS)
        self.heartbeat = Heartbeat(self._beat, self._close_unless_deleted)
        try:
            self._accept(self._store(Counter(), [], []))
        except Unavailable as error:  # this may pass, unlike a wrong file or format
            self.note_failure(error)

    def totals(self) -> Totals:
        with self._lock:
            return self._totals.copy()

    def replica(self) -> Replica:
        rate, impact = self._watch.alarms
        now = time.time()
        return {
            "id": f"{self._id}-{os.getpid()}",  # a server's forked workers all inherit `_id`
            "time": now,
            "stopped": self._stopped,
            **self._description,
            "limit": None if rate is None else rate.limit,
            "alarm": rate is not None and rate.firing,
            "impact_limit": None if impact is None else impact.limit,
            "impact_limits": self._watch.limits.impact,
            "impact_alarm": impact is not None and impact.firing,
            "alarm_ids": self._watch.ids,
            "started": self._started.setdefault(os.getpid(), now),
            "beats": self.heartbeat.is_beating,
            "log_error": self.log_error,
            "problems": [*filter(None, [self.log_error]), *self.vitals.problems()],
        }

    def count(self, name: str, amount: int = 1, label: str = "") -> None:
        with self._lock:
            self._add((CountKey(name, label=label), amount))
        self.keep_alive()
        self.writer.schedule()

    def record(self, verdict: Verdict, *, held: bool = False) -> list[FlipEvent]:
        """Counts the rows, and returns an event for each flip. Those that are `held` are the caller's to log."""
        flips: list[FlipEvent] = [
            {"kind": "held" if held else "flip", "time": time.time(), **flip}
            for flip in verdict.flips(with_values=self._spec.store_values)
        ]
        additions, observed = tally(verdict, self._approved)
        with self._lock:
            self._add(*additions)
            if self._watch.is_set:
                self._unwatched.append(observed)
        if flips and not held:
            self.log(flips)
        self.writer.schedule()
        return flips

    def log(self, flips: Sequence[FlipEvent]) -> None:
        """Announces them, and has them written with the next batch."""
        with self._lock:
            self._queue_events(flips)
        for flip in flips:
            self.alerts.send(flip)
        self.writer.schedule()

    def keep_alive(self) -> None:
        """From now on, silence in the log means that this process has failed."""
        if not self.store.is_in_memory:
            self.heartbeat.start()

    def look_for_replacement(self, log: Transaction | None) -> None:
        """A log that lacks this process's last write is another one, or an older copy. None stands for no file."""
        last = self._last_written
        if last is None or time.time() - last["time"] > writing.RUN_SECONDS:
            return
        sql = "SELECT 1 FROM evenhand_runs WHERE id = ? AND time >= ?"
        if log is None or not log.run(sql, last["id"], last["time"]):
            self.vitals.log_was_replaced = True

    def flush(self) -> None:
        self.writer.run_now()  # which may raise an alarm
        self.alerts.flush()
        if self._unwritten_counts and not self.log_error:  # a delivery adds to the counts
            self.writer.run_now()

    def close(self) -> None:
        self.heartbeat.stop()
        self._stopped = True
        self.writer.run_now()
        self.alerts.close()
        self.writer.close()

    def _close_unless_deleted(self) -> None:
        if not self.store.file_is_absent:
            self.close()

    def _beat(self) -> None:
        if self.store.file_is_absent:  # it is made again only when there is something to put in it
            self.look_for_replacement(None)
            return
        self.writer.run_now()
        self.alerts.announce_reviews()

    def _add(self, *additions: Addition) -> None:
        """The caller holds the lock."""
        minute = _this_minute()
        for key, amount in additions:
            if not amount:
                continue
            if key.name == "skipped" and key.label not in _ROUTINE_REASONS and key not in self._totals:
                logger.warning("A decision was not checked: %s. Further ones are only counted.", REASONS[key.label])
            self._totals[key] += amount
            if not key.attribute:
                self.vitals.note(key.name, key.label, amount)
            if self._spec.store_values or not key.attribute:  # a group's name is a personal value
                self._unwritten_counts[minute, key] += amount

    def _queue_events(self, events: Sequence[Event]) -> None:
        room = max(0, self._spec.queue - len(self._unwritten_events))
        self._unwritten_events += events[:room]
        self._add((CountKey("events_dropped"), len(events[room:])))

    def _write(self) -> bool:
        with self._lock:
            counts = self._unwritten_counts
            events = self._unwritten_events
            observed = self._unwatched
            self._unwritten_counts = Counter()
            self._unwritten_events = []
            self._unwatched = []
        try:
            step = self._store(counts, events, observed)
        except EvenhandError as error:
            step = self._watch.step_alone(observed)
            self._put_back(counts, [*step.events, *events])
            self.note_failure(error)
        else:
            self.log_error = None
        self._accept(step)
        return step.is_stored

    def _store(self, counts: CountsByMinute, events: list[Event], observed: list[Observed]) -> Step:
        """Writes all of it or none."""
        with self.store.transaction(writing=True) as log:
            self.look_for_replacement(log)
            predecessor = adopt(log, self._description) if self._last_written is None else None
            step = self._watch.step_in(log, observed, predecessor)
            writing.add_counts(log, counts, self.definition)
            writing.add_events(log, [*step.events, *events], self.definition)
            replica: Replica = {**self.replica(), "log_error": None, "problems": self.vitals.problems()}
            writing.put_replica(log, replica)
            if time.time() - self._expired_at >= _EXPIRE_SECONDS:
                self._expired_at = time.time()
                writing.expire(log, time.time() - self._spec.retention_days * _SECONDS_PER_DAY)
            if self.store.is_in_memory:
                writing.trim_memory(log)
        self._last_written = replica
        return step

    def _accept(self, step: Step) -> None:
        self._watch.accept(step)
        for event in step.events:
            self._count_alarm(event)
            self.alerts.send(event)

    def _count_alarm(self, event: AlarmEvent) -> None:
        if event["kind"] == "alarm":
            self.count("alarms_raised")
            self.count("impact_alarms_raised", int("about" in event))

    def _put_back(self, counts: CountsByMinute, events: list[Event]) -> None:
        """Keeps what a failed write held for the next one, ahead of what has arrived since."""
        with self._lock:
            later_events = self._unwritten_events
            self._unwritten_events = events
            self._queue_events(later_events)
            self._unwritten_counts.update(counts)
            if len(self._unwritten_counts) > _MOST_UNWRITTEN_COUNTS:
                self._unwritten_counts = _moved_to_this_minute(self._unwritten_counts)

    def note_failure(self, error: EvenhandError) -> None:
        if self.log_error is None:
            logger.warning("%s. Predictions go on, and writing is tried again.", str(error).rstrip("."))
        self.log_error = str(error)
        with self._lock:
            self._add((CountKey("log_failures"), 1))


def _this_minute() -> int:
    return int(time.time() // 60)


def _moved_to_this_minute(counts: CountsByMinute) -> CountsByMinute:
    """Bounds the memory that a long outage takes. The counts lose their times, but keep their sums."""
    minute = _this_minute()
    moved: CountsByMinute = Counter()
    for (_, key), amount in counts.items():
        moved[minute, key] += amount
    return moved
