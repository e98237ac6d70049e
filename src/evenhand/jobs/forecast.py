"""Tells the user of a long audit what it will ask, how long that may take, and what would shorten it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from evenhand.measure.domain_rows import DOMAIN
from evenhand.measure.real_rows import REAL_ROWS, planned_rows
from evenhand.progress import LONG_RUN, Progress, duration
from evenhand.study.study import Study

_LONG_SECONDS = 30
_SECONDS_TO_KNOW_THE_PACE = 3
_FEWEST_SAMPLES_ADVISED = 1000  # these still give a domain rate to within 3 points


@dataclass
class Forecast:
    """A Progress that passes everything on to `show`, and adds the plan once the audit proves long."""

    study: Study
    samples: int
    budget: int
    show: Progress
    _has_told: bool = field(default=False, init=False)
    _starts: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        cost = self.study.subject.cost
        self._real = planned_rows(self.study.plan) * cost
        self._uniform = self.samples * self.study.plan.twins.size * cost

    def tell_at_start(self) -> None:
        """A model that answers by itself may take long over its very first shard, so its probe sets the pace."""
        if not self.study.subject.fast:
            seconds_a_query = self.study.probe.seconds_a_row / self.study.subject.cost
            self._tell_if_long(seconds_a_query, queries_done=0, pace="the pace of the model's first few answers")

    def __call__(self, phase: str, done: float, total: float) -> None:
        if phase in (REAL_ROWS, DOMAIN) and total > 0 and not self._has_told:
            queries = self._real * done / total if phase == REAL_ROWS else self._real + self._uniform * done / total
            # Counting starts at the first report, which leaves out the time for starting up.
            began_at, queries_before = self._starts.setdefault(phase, (time.monotonic(), queries))
            seconds = time.monotonic() - began_at
            if seconds >= _SECONDS_TO_KNOW_THE_PACE and queries > queries_before:
                self._tell_if_long(seconds / (queries - queries_before), queries, pace="the pace so far")
        self.show(phase, done, total)

    def _tell_if_long(self, seconds_a_query: float, queries_done: float, pace: str) -> None:
        planned = self._real + self._uniform + self.budget
        seconds_left = (planned - queries_done) * seconds_a_query
        if seconds_left < _LONG_SECONDS:
            return
        self._has_told = True
        parts = [f"{self._real:,} for {self.study.plan.dataset.count:,} real rows and their twins"]
        if self.samples:
            parts.append(f"{self._uniform:,} for {self.samples:,} uniform rows")
        if self.budget:
            parts.append(f"{self.budget:,} for the search")
        sentences = [
            f"Plan: up to {planned:,} queries besides the checks: {'; '.join(parts)}.",
            f"At {pace}, up to about {duration(seconds_left)} are left.",
            *self._advice(planned),
        ]
        self.show(" ".join(sentences), 0, LONG_RUN)

    def _advice(self, planned: int) -> list[str]:
        if self._uniform < planned / 10:
            return []
        share = f"Uniform rows take {self._uniform / planned:.0%} of the queries, and serve only the domain rate."
        if self.samples <= _FEWEST_SAMPLES_ADVISED:
            return [share, "--samples 0 leaves them out."]
        fewer = max(_FEWEST_SAMPLES_ADVISED, self.samples // 20)
        return [share, f"--samples {fewer} gives that rate with a wider interval, and --samples 0 leaves it out."]
