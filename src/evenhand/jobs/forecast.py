"""Tells the user of a long audit what it will ask, how long that may take, and what would shorten it."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from evenhand.measure.domain_rows import DOMAIN
from evenhand.measure.flips import block_rows
from evenhand.measure.real_rows import REAL_ROWS, planned_rows
from evenhand.progress import LONG_RUN, Progress, duration
from evenhand.study.study import Study

_LONG_SECONDS = 30
_SECONDS_TO_KNOW_THE_PACE = 3
_WORTH_CORRECTING = 2  # a forecast that is off by this factor
_FEWEST_SAMPLES_ADVISED = 1000  # these still give a domain rate to within 3 points


@dataclass
class Forecast:
    """A Progress that passes everything on to `show`, and adds the plan once the audit proves long."""

    study: Study
    samples: int
    budget: int
    show: Progress
    indirect_rows: int = 0
    _told_pace: float | None = field(default=None, init=False)  # in seconds a query
    _is_settled: bool = field(default=False, init=False)
    _starts: dict[str, tuple[float, float]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        cost = self.study.subject.cost
        self._real = planned_rows(self.study.plan) * cost
        self._uniform = self.samples * self.study.plan.twins.size * cost
        self._indirect = self.indirect_rows * cost
        self._planned = self._real + self._uniform + self._indirect + self.budget

    def tell_at_start(self) -> None:
        """Where even the first block of rows may take long, the user cannot wait for its pace.

        The probe's pace stands in. That is often many times too slow, since each of its calls had only a few rows.
        """
        subject = self.study.subject
        if subject.fast:
            return
        twins = self.study.plan.twins
        seconds_a_query = self.study.probe.seconds_a_row / subject.cost
        in_block = min(block_rows(subject, twins) * twins.size * subject.cost, max(self._real, self._uniform))
        if in_block * seconds_a_query < _LONG_SECONDS:
            return
        self._told_pace = seconds_a_query
        time_left = duration(self._planned * seconds_a_query)
        self._tell_plan(
            f"At the pace of the model's first few answers, that would take about {time_left}. "
            "Large batches are often much faster."
        )

    def __call__(self, phase: str, done: float, total: float) -> None:
        if phase in (REAL_ROWS, DOMAIN) and total > 0 and not self._is_settled:
            queries = self._real * done / total if phase == REAL_ROWS else self._real + self._uniform * done / total
            # Counting starts at the first report, which leaves out the time for starting up.
            began_at, queries_before = self._starts.setdefault(phase, (time.monotonic(), queries))
            seconds = time.monotonic() - began_at
            if seconds >= _SECONDS_TO_KNOW_THE_PACE and queries > queries_before:
                self._tell_at_pace(seconds / (queries - queries_before), queries)
        self.show(phase, done, total)

    def _tell_at_pace(self, seconds_a_query: float, queries_done: float) -> None:
        """Tells the plan if the rest is long, or corrects what was told at the start."""
        seconds_left = (self._planned - queries_done) * seconds_a_query
        time_left = f"At the pace so far, up to about {duration(seconds_left)} are left."
        if self._told_pace is not None:
            self._is_settled = True
            if not 1 / _WORTH_CORRECTING < seconds_a_query / self._told_pace < _WORTH_CORRECTING:
                self.show(time_left, 0, LONG_RUN)
        elif seconds_left >= _LONG_SECONDS:
            self._is_settled = True
            self._tell_plan(time_left)

    def _tell_plan(self, about_time: str) -> None:
        parts = [f"{self._real:,} for {self.study.plan.dataset.count:,} real rows and their twins"]
        if self.samples:
            parts.append(f"{self._uniform:,} for {self.samples:,} uniform rows")
        if self._indirect:
            parts.append(f"{self._indirect:,} for indirect twins")
        if self.budget:
            parts.append(f"{self.budget:,} for the search")
        plan = f"Plan: up to {self._planned:,} queries besides the checks: {'; '.join(parts)}."
        self.show(" ".join([plan, about_time, *self._advice()]), 0, LONG_RUN)

    def _advice(self) -> list[str]:
        if self._uniform < self._planned / 10:
            return []
        percent = min(99, round(100 * self._uniform / self._planned))  # the real rows always take some
        share = f"Uniform rows take {percent}% of the queries, and serve only the domain rate."
        if self.samples <= _FEWEST_SAMPLES_ADVISED:
            return [share, "--samples 0 leaves them out."]
        fewer = max(_FEWEST_SAMPLES_ADVISED, self.samples // 20)
        return [share, f"--samples {fewer} gives that rate with a wider interval, and --samples 0 leaves it out."]
