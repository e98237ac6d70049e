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
from evenhand.monitor.families import NO_GROUPS
from evenhand.monitor.formats import AlarmEvent, Description, Event, FlipEvent, Replica
from evenhand.monitor.log.alarm import AlarmChange, ImpactAlarm, ImpactChange, RateAlarm
from evenhand.monitor.log.alerts import Alerts
from evenhand.monitor.log.store import CountKey, CountsByMinute, Store, Totals, Unavailable
from evenhand.monitor.verdict import REASONS, Verdict
from evenhand.report.formats import printable

_WRITE_SECONDS = 0.5
_EXPIRE_SECONDS = 60  # between two deletions of old entries
_SECONDS_PER_DAY = 86_400
_MOST_UNWRITTEN_COUNTS = 50_000
_ROUTINE_REASONS = ("sampled_out", "no_decision")  # any other reason for a skip is worth one warning

logger = logging.getLogger("evenhand.monitor")


class Ledger:
    """Keeps this process's totals, and writes what is new to the log, which holds every replica's counts by minute."""

    def __init__(self, spec: MonitorSpec, limit: float | None, description: Description, approved: list[int]) -> None:
        """`approved` holds the codes of the decisions that count as approval."""
        self._spec = spec
        self._description = description
        self._id = uuid.uuid4().hex[:12]
        self.store = Store(spec.log)
        self.alerts = Alerts(spec, self.count)
        self.alarm = None if limit is None else RateAlarm(limit, spec.false_alarm)
        self._approved = frozenset(approved)
        self._impact_alarm = None
        if spec.min_impact_ratio is not None:
            self._impact_alarm = ImpactAlarm(spec.min_impact_ratio, spec.false_alarm, **description["comparing"])
        self.log_error: str | None = None
        self._lock = threading.RLock()
        self._totals: Totals = Counter()
        self._unwritten_counts: CountsByMinute = Counter()
        self._unwritten_events: list[Event] = []
        self._expired_at = 0.0
        self._stopped = False
        self.writer = BackgroundTask(self._write, _WRITE_SECONDS)
        try:
            self.store.write(Counter(), [], self.replica(), self._expiry_if_due())
        except Unavailable as error:  # this may pass, unlike a wrong file or format
            self._note_failure(error)

    def totals(self) -> Totals:
        with self._lock:
            return self._totals.copy()

    def replica(self) -> Replica:
        return {
            "id": f"{self._id}-{os.getpid()}",  # a server's forked workers all inherit `_id`
            "time": time.time(),
            "stopped": self._stopped,
            **self._description,
            "limit": None if self.alarm is None else self.alarm.limit,
            "alarm": self.alarm is not None and self.alarm.firing,
            "impact_limit": self._spec.min_impact_ratio,
            "impact_alarm": self._impact_alarm is not None and self._impact_alarm.firing,
        }

    def count(self, name: str, amount: int = 1, label: str = "") -> None:
        with self._lock:
            self._add(name, amount, label=label)
        self.writer.schedule()

    def record(self, verdict: Verdict, *, held: bool = False) -> list[FlipEvent]:
        """Counts the rows, updates the alarms, and logs and announces each flip. Returns the flips' events."""
        flips: list[FlipEvent] = [
            {"kind": "held" if held else "flip", "time": time.time(), **flip}
            for flip in verdict.flips(with_values=self._spec.store_values)
        ]
        flipped = (verdict.differing_twins > 0)[verdict.checked].tolist()  # for each checked row
        with self._lock:
            self._add("skipped", verdict.count - len(flipped), label=verdict.skip_reason)
            self._add("checked", len(flipped))
            self._add("flipped", len(flips))
            if held:
                self._add("held", len(flips))
            self._add_family(verdict, flipped)
            events: list[Event] = [*self._update_alarm(flipped), *self._add_approvals(verdict), *flips]
            self._queue_events(events)
        for event in events:
            self.alerts.send(event)
        self.writer.schedule()
        return flips

    def flush(self) -> None:
        self.alerts.delivery.run_now()  # first, because a delivery adds to the counts
        self.writer.run_now()

    def close(self) -> None:
        self._stopped = True
        self.alerts.delivery.close()
        self.writer.close()

    def _add(self, name: str, amount: int, *, attribute: str = "", label: str = "") -> None:
        """The caller holds the lock."""
        if not amount:
            return
        key = CountKey(name, attribute, label)
        if name == "skipped" and label not in _ROUTINE_REASONS and key not in self._totals:
            logger.warning("A decision was not checked: %s. Further ones are only counted.", REASONS[label])
        self._totals[key] += amount
        if self._spec.store_values or not attribute:  # a group's name is a personal value
            self._unwritten_counts[_this_minute(), key] += amount

    def _add_family(self, verdict: Verdict, flipped: list[bool]) -> None:
        if verdict.family is None:
            return
        self._add("twin_queries", verdict.family.twin_count)
        checked = verdict.checked
        for attribute, groups in verdict.family.groups.items():
            for (group, has_flipped), amount in Counter(zip(groups[checked], flipped, strict=True)).items():
                self._add("group_checked", amount, attribute=attribute, label=group)
                if has_flipped:
                    self._add("group_flipped", amount, attribute=attribute, label=group)

    def _add_approvals(self, verdict: Verdict) -> list[AlarmEvent]:
        """These need no twin, so a row that has none counts too."""
        if verdict.family is None or verdict.decisions is None or not self._approved:
            return []
        approvals = [code in self._approved for code in verdict.decisions.tolist()]
        groups = {attribute: names.tolist() for attribute, names in verdict.family.groups.items()}
        for attribute, names in groups.items():
            for (group, is_approved), amount in Counter(zip(names, approvals, strict=True)).items():
                self._add("group_decided", amount, attribute=attribute, label=group)
                if is_approved:
                    self._add("group_approved", amount, attribute=attribute, label=group)
        return self._update_impact_alarm(groups, approvals)

    def _update_impact_alarm(self, groups: dict[str, list[str]], approvals: list[bool]) -> list[AlarmEvent]:
        alarm = self._impact_alarm
        if alarm is None:
            return []
        known = {key: [None if name in NO_GROUPS else name for name in names] for key, names in groups.items()}
        changes = alarm.update(known, approvals)
        raised = sum(change.pair is not None for change in changes)
        self._add("alarms_raised", raised)
        self._add("impact_alarms_raised", raised)
        return [_impact_event(change, alarm.limit, with_groups=self._spec.store_values) for change in changes]

    def _update_alarm(self, flipped: list[bool]) -> list[AlarmEvent]:
        if self.alarm is None:
            return []
        changes = self.alarm.update(flipped)
        self._add("alarms_raised", sum(change.firing for change in changes))
        return [_alarm_event(change, self.alarm.limit) for change in changes]

    def _queue_events(self, events: Sequence[Event]) -> None:
        room = max(0, self._spec.queue - len(self._unwritten_events))
        self._unwritten_events += events[:room]
        self._add("events_dropped", len(events[room:]))

    def _expiry_if_due(self) -> float | None:
        """The time before which entries are to be deleted, or None if that was done a moment ago."""
        now = time.time()
        if now - self._expired_at < _EXPIRE_SECONDS:
            return None
        self._expired_at = now
        return now - self._spec.retention_days * _SECONDS_PER_DAY

    def _write(self) -> bool:
        with self._lock:
            counts = self._unwritten_counts
            events = self._unwritten_events
            self._unwritten_counts = Counter()
            self._unwritten_events = []
        try:
            self.store.write(counts, events, self.replica(), self._expiry_if_due())
        except EvenhandError as error:
            self._put_back(counts, events)
            self._note_failure(error)
            return False
        self.log_error = None
        return True

    def _put_back(self, counts: CountsByMinute, events: list[Event]) -> None:
        """Keeps what a failed write held for the next one, ahead of what has arrived since."""
        with self._lock:
            later_events = self._unwritten_events
            self._unwritten_events = events
            self._queue_events(later_events)
            self._unwritten_counts.update(counts)
            if len(self._unwritten_counts) > _MOST_UNWRITTEN_COUNTS:
                self._unwritten_counts = _moved_to_this_minute(self._unwritten_counts)

    def _note_failure(self, error: EvenhandError) -> None:
        if self.log_error is None:
            logger.warning("%s. Predictions go on, and writing is tried again.", str(error).rstrip("."))
        self.log_error = str(error)
        with self._lock:
            self._add("log_failures", 1)


def _this_minute() -> int:
    return int(time.time() // 60)


def _moved_to_this_minute(counts: CountsByMinute) -> CountsByMinute:
    """Bounds the memory that a long outage takes. The counts lose their times, but keep their sums."""
    minute = _this_minute()
    moved: CountsByMinute = Counter()
    for (_, key), amount in counts.items():
        moved[minute, key] += amount
    return moved


def _alarm_event(change: AlarmChange, limit: float) -> AlarmEvent:
    state = "is above" if change.firing else "no longer appears to be above"
    return {
        "kind": "alarm" if change.firing else "all_clear",
        "time": time.time(),
        "id": uuid.uuid4().hex,
        "text": f"The flip rate {state} its limit of {limit:.2%}, after {change.seen:,} checked decisions.",
        "checked": change.seen,
    }


def _impact_event(change: ImpactChange, limit: float, *, with_groups: bool) -> AlarmEvent:
    pair = change.pair
    if pair is None:
        state = "No impact ratio appears any longer to be"
    elif with_groups:
        state = f"By {pair.attribute}, the impact ratio of {pair.group} to {pair.reference} is"
    else:
        state = f"By {pair.attribute}, an impact ratio is"
    return {
        "kind": "all_clear" if pair is None else "alarm",
        "about": "impact",
        "time": time.time(),
        "id": uuid.uuid4().hex,
        "text": printable(f"{state} below the minimum of {limit:g}, after {change.seen:,} decisions."),
        "checked": change.seen,
    }
