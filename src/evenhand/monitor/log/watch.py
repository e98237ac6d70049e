"""The alarms of one definition. Their evidence lies in the log, so replicas share it and a restart keeps it."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

from evenhand.config.monitor import MonitorSpec
from evenhand.monitor.formats import AlarmEvent, Description, Replica
from evenhand.monitor.log.alarm import AlarmChange, ImpactAlarm, ImpactChange, RateAlarm
from evenhand.monitor.log.transaction import Transaction
from evenhand.report.formats import limit_in_percent, printable


class Limits(NamedTuple):
    rate: float | None
    impact: dict[str, float]  # for each attribute that has one


class Observed(NamedTuple):
    """Some decisions, as the alarms need them."""

    flips: list[bool]  # for each checked row
    groups: dict[str, list[str | None]]  # by attribute, the group of each row that has an approval
    approvals: list[bool]


class Alarms(NamedTuple):
    """Each is None where it has no limit."""

    rate: RateAlarm | None
    impact: ImpactAlarm | None


class Step(NamedTuple):
    """The alarms after some decisions, and how they changed on the way."""

    alarms: Alarms
    events: list[AlarmEvent]
    is_stored: bool


class Watch:
    """A step changes nothing here until it is accepted, since its transaction may still fail.

    A watch that is not `shared` starts without evidence, and no other takes its own over.
    """

    def __init__(self, spec: MonitorSpec, limits: Limits, description: Description, *, shared: bool) -> None:
        self._with_groups = spec.store_values
        self.limits = limits
        rate = None if limits.rate is None else RateAlarm(limits.rate, spec.false_alarm)
        impact = None
        if limits.impact:
            comparing = description["comparing"]
            references = {attribute: self._known_as(name) for attribute, name in comparing["references"].items()}
            lowest = min(limits.impact.values())
            impact = ImpactAlarm(lowest, spec.false_alarm, comparing["min_group_rows"], references, limits.impact)
        self.alarms = Alarms(rate, impact)
        self._is_ahead = False  # it has seen decisions while the log was down
        # Evidence against one limit says nothing about another.
        scope = description["definition"] if shared else uuid.uuid4().hex
        groups = json.dumps([limits.impact, description["comparing"], spec.store_values], sort_keys=True)
        self.ids = {
            "rate": _id_of(scope, "rate", limits.rate, spec.false_alarm),
            "impact": _id_of(scope, "impact", spec.false_alarm, groups),
        }

    @property
    def is_set(self) -> bool:
        return any(alarm is not None for alarm in self.alarms)

    def step_in(self, log: Transaction, observed: Sequence[Observed], predecessor: Replica | None = None) -> Step:
        """Goes on from the log's evidence, and stores the result. `predecessor` wrote the log in format 1."""
        alarms = deepcopy(self.alarms)
        if predecessor and predecessor["alarm"] and alarms.rate and predecessor["limit"] == alarms.rate.limit:
            alarms.rate.start_raised()
        named = {self.ids[name]: alarm for name, alarm in alarms._asdict().items() if alarm is not None}
        for name, alarm in named.items():
            self._catch_up(log, name, alarm)
        events = self._update(alarms, observed)
        for name, alarm in named.items():
            sql = "UPDATE evenhand_alarms SET time = ?, firing = ?, body = ? WHERE id = ?"
            log.run(sql, time.time(), int(alarm.firing), json.dumps(alarm.evidence()), name)
        return Step(alarms, events, is_stored=True)

    def step_alone(self, observed: Sequence[Observed]) -> Step:
        """While the log is down, an alarm must still be raised."""
        alarms = deepcopy(self.alarms)
        return Step(alarms, self._update(alarms, observed), is_stored=False)

    def accept(self, step: Step) -> None:
        has_moved = _seen(step.alarms) != _seen(self.alarms)
        self._is_ahead = not step.is_stored and (self._is_ahead or has_moved)
        self.alarms = step.alarms

    def _catch_up(self, log: Transaction, name: str, alarm: RateAlarm | ImpactAlarm) -> None:
        # Writing first locks the row, so that replicas take turns.
        sql = "INSERT INTO evenhand_alarms VALUES (?, 0, 0, '') ON CONFLICT (id) DO UPDATE SET time = 0"
        log.run(sql, name)
        [(firing, body)] = log.run("SELECT firing, body FROM evenhand_alarms WHERE id = ?", name)
        if not body:
            return
        stored = json.loads(body)
        # After an outage there are two accounts, of which one must go. A raised alarm is never the one.
        if not self._is_ahead or (bool(firing), stored["seen"]) > (alarm.firing, alarm.seen):
            alarm.restore(stored)

    def _update(self, alarms: Alarms, observed: Sequence[Observed]) -> list[AlarmEvent]:
        events = []
        if (rate := alarms.rate) is not None:
            changes = rate.update(flipped for one in observed for flipped in one.flips)
            events += [_rate_event(change, rate.limit) for change in changes]
        if (impact := alarms.impact) is not None:
            for one in observed:
                groups = {
                    key: [name and self._known_as(name) for name in names]
                    for key, names in one.groups.items()
                    if key in self.limits.impact
                }
                events += [self._impact_event(change, impact) for change in impact.update(groups, one.approvals)]
        return events

    def _known_as(self, group: str) -> str:
        """The alarm must tell the groups apart, and its evidence is stored. So without values it gets no names."""
        return group if self._with_groups else _id_of(group)

    def _impact_event(self, change: ImpactChange, alarm: ImpactAlarm) -> AlarmEvent:
        pair = change.pair
        if pair is None:
            state = "No impact ratio appears any longer to be below its minimum"
        else:
            ratio = f"the impact ratio of {pair.group} to {pair.reference}" if self._with_groups else "an impact ratio"
            state = f"By {pair.attribute}, {ratio} is below the minimum of {alarm.limit_of(pair.attribute):g}"
        return {
            "kind": "all_clear" if pair is None else "alarm",
            "about": "impact",
            "time": time.time(),
            "id": uuid.uuid4().hex,
            "text": printable(f"{state}, after {change.seen:,} decisions."),
            "checked": change.seen,
        }


@lru_cache(typed=True)
def _id_of(*parts: object) -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)).hex


def _seen(alarms: Alarms) -> list[int]:
    return [alarm.seen for alarm in alarms if alarm is not None]


def _rate_event(change: AlarmChange, limit: float) -> AlarmEvent:
    state = "is above" if change.firing else "no longer appears to be above"
    shown = limit_in_percent(limit, decimals=2)
    return {
        "kind": "alarm" if change.firing else "all_clear",
        "time": time.time(),
        "id": uuid.uuid4().hex,
        "text": f"The flip rate {state} its limit of {shown}, after {change.seen:,} checked decisions.",
        "checked": change.seen,
    }
