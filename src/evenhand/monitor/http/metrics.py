"""This process's counts in Prometheus's text format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from evenhand.monitor.guard import Guard
from evenhand.monitor.impact import impacts
from evenhand.monitor.log.counts import CountKey
from evenhand.monitor.log.figures import summarise
from evenhand.monitor.verdict import REASONS

_COUNTERS = {
    "received": "Decisions seen. A request whose rows cannot be read counts as one.",
    "checked": "Decisions compared with their twins.",
    "flipped": "Checked decisions that a twin does not share.",
    "held": "Flipping decisions withheld for review.",
    "holds_refused": "Flipping decisions that were refused, because the log did not take the hold.",
    "twin_queries": "Twins that the model answered.",
    "alarms_raised": "Times that the flip rate or an impact ratio was found to be beyond its limit.",
    "impact_alarms_raised": "Times that an impact ratio was found to be below its minimum.",
    "alerts": "Alerts raised.",
    "alerts_suppressed": "Flip alerts over the rate limit.",
    "alerts_failed": "Alerts that a callback or webhook did not take.",
    "events_dropped": "Events lost because the log fell behind.",
    "log_failures": "Failed writes to the log.",
}


class _Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge"]
    meaning: str
    samples: dict[str, float]  # by their labels, as `_labels` writes them


def metrics_text(guard: Guard) -> str:
    lines = []
    for metric in (*_counters(guard), *_gauges(guard), *_impact(guard)):
        name = f"evenhand_{metric.name}_total" if metric.kind == "counter" else f"evenhand_{metric.name}"
        lines.append(f"# HELP {name} {metric.meaning}")
        lines.append(f"# TYPE {name} {metric.kind}")
        lines += [f"{name}{labels} {value}" for labels, value in metric.samples.items()]
    return "\n".join(lines) + "\n"


def _counters(guard: Guard) -> Iterator[_Metric]:
    totals = guard.ledger.totals()
    for name, meaning in _COUNTERS.items():
        yield _Metric(name, "counter", meaning, {"": totals[CountKey(name)]})
    skipped: dict[str, float] = {_labels(reason=why): totals[CountKey("skipped", label=why)] for why in REASONS}
    yield _Metric("skipped", "counter", "Decisions that were not checked.", skipped)
    checked: dict[str, float] = {}
    flipped: dict[str, float] = {}
    for group in summarise(totals, comparing=None)["groups"]:
        labels = _labels(attribute=group["attribute"], group=group["group"])
        checked[labels] = group["tested"]
        flipped[labels] = group["flipped"]
    yield _Metric("group_checked", "counter", "Decisions checked, by protected group.", checked)
    yield _Metric("group_flipped", "counter", "Decisions flipped, by protected group.", flipped)


def _gauges(guard: Guard) -> Iterator[_Metric]:
    replica = guard.ledger.replica()
    log_is_up = not guard.ledger.log_error
    yield _Metric("queued", "gauge", "Decisions that wait for their check.", {"": guard.queued})
    yield _Metric("log_up", "gauge", "Whether the last write to the log succeeded.", {"": int(log_is_up)})
    is_degraded = int(bool(replica["problems"]))
    yield _Metric("degraded", "gauge", "Whether this process's checks or its log are failing.", {"": is_degraded})
    yield _Metric("rate_alarm", "gauge", "Whether the flip rate is above its limit.", {"": int(replica["alarm"])})
    if replica["limit"] is not None:
        yield _Metric("rate_limit", "gauge", "The limit on the flip rate.", {"": replica["limit"]})


def _impact(guard: Guard) -> Iterator[_Metric]:
    totals = guard.ledger.totals()
    replica = guard.ledger.replica()
    decided: dict[str, float] = {}
    approved: dict[str, float] = {}
    ratios: dict[str, float] = {}
    for impact in impacts(totals, replica["comparing"]):
        for group in impact["groups"]:
            labels = _labels(attribute=impact["attribute"], group=group["group"])
            decided[labels] = group["rows"]
            approved[labels] = totals[CountKey("group_approved", impact["attribute"], group["group"])]
            if group["decides"] and group["ratio"] is not None:
                ratios[labels] = group["ratio"]
    yield _Metric("group_decided", "counter", "Decisions whose approval was counted, by protected group.", decided)
    yield _Metric("group_approved", "counter", "Decisions that approved, by protected group.", approved)
    yield _Metric("impact_ratio", "gauge", "A large group's approval rate over the reference group's.", ratios)
    is_firing = int(replica["impact_alarm"])
    yield _Metric("impact_alarm", "gauge", "Whether an impact ratio is below its minimum.", {"": is_firing})
    if replica["impact_limit"] is not None:
        yield _Metric("impact_limit", "gauge", "The lowest minimum of an impact ratio.", {"": replica["impact_limit"]})


def _labels(**labels: str) -> str:
    pairs = ",".join(f'{name}="{_escaped(text)}"' for name, text in labels.items())
    return "{" + pairs + "}"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
