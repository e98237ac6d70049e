"""The core that all three ways in share: decides what is checked and when, and lets no failure out."""

from __future__ import annotations

import logging
import threading
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.monitor import MonitorSpec
from evenhand.models.base import Model
from evenhand.models.loading import LoadOptions, load_model
from evenhand.monitor.checker import Checker
from evenhand.monitor.families import Family
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.pacing import Allowance, Pump
from evenhand.monitor.verdict import Verdict
from evenhand.notices import Notice
from evenhand.study.study import Study

TWIN_HEADER = "X-Evenhand-Twins"
_GATHER_SECONDS = 0.2

Records = list[dict[str, Any]]

logger = logging.getLogger("evenhand.monitor")


@dataclass
class Ruling:
    """The verdicts on one request."""

    verdicts: list[Verdict]
    events: list[str] = field(default_factory=list)
    logged: bool = True

    @property
    def flipped(self) -> list[int]:
        counts = [verdict.differing_twins for verdict in self.verdicts]
        return np.flatnonzero(np.concatenate(counts)).tolist() if counts else []

    @property
    def skipped(self) -> str | None:
        """Why the first unchecked row was not checked."""
        return next((one.reason or "no_twins" for one in self.verdicts if not one.twins.all()), None)


class Guard:
    def __init__(self, study: Study, spec: MonitorSpec, limit: float | None, warnings: list[Notice]) -> None:
        self.study = study
        self.checker = Checker(study)
        self.warnings = warnings
        self.spec = spec
        about: dict[str, Any] = {"mode": self.spec.mode, "protected": study.plan.twins.names}
        # A warning's message can quote the data.
        about["warnings"] = [one.message if self.spec.store_values else one.code for one in warnings]
        self.ledger = Ledger(self.spec, limit, about)
        rate = self.spec.twins_per_second
        self._price = study.plan.twins.size
        self._cap = None if rate is None else Allowance(rate, max(rate, self._price))
        self._lock = threading.Lock()
        self._rng = np.random.default_rng()
        self._waiting: list[pd.DataFrame | Records] = []
        self.queued = 0  # rows, including those being checked
        self._pump = Pump(self._check_waiting, _GATHER_SECONDS)

    @cached_property
    def unmarked(self) -> Model:
        """For a URL: the model as a client asks it, since a real prediction must not be marked as a twin."""
        setup = self.study.plan.setup
        headers = {name: value for name, value in setup.http.headers.items() if name != TWIN_HEADER}
        as_client = setup.changed(http=setup.http.changed(headers=headers))
        return load_model(setup.model, LoadOptions.of(as_client)).model

    def skip(self, count: int, reason: str) -> Ruling:
        """For rows that never get as far as a check."""
        self.ledger.count("received", count)
        return self.settle([Verdict(count, reason)])

    def observe(self, rows: pd.DataFrame | Records) -> None:
        """Queues selected rows, which the caller must not change afterwards."""
        count = len(rows)
        self.ledger.count("received", count)
        with self._lock:
            sampled = np.flatnonzero(self._rng.random(count) < self.spec.sample)
            kept = sampled[: self.spec.queue - self.queued]
            if len(kept) < count:
                rows = [rows[at] for at in kept] if isinstance(rows, list) else rows.take(kept)
            if len(kept):
                self._waiting.append(rows)
                self.queued += len(kept)
        for amount, reason in ((count - len(sampled), "sampled_out"), (len(sampled) - len(kept), "queue_full")):
            if amount:
                self.ledger.count("skipped", amount, reason)
        self._pump.wake()

    def _check_waiting(self) -> bool:
        with self._lock:
            waiting = self._waiting
            self._waiting = []
        for _, alike in groupby(waiting, type):
            parts: list[Any] = list(alike)
            left = total = sum(map(len, parts))
            try:
                records = [row for part in parts if isinstance(part, list) for row in part]
                rows = self.frame_of(records) if records else pd.concat(parts, ignore_index=True)
                for verdict in self._capped(rows):
                    self.ledger.record(verdict)
                    left -= verdict.count
            except Exception:
                logger.debug("A batch could not be read.", exc_info=True)
                self.ledger.count("skipped", left, "unreadable")
            with self._lock:
                self.queued -= total
        return False

    def frame_of(self, records: Records) -> pd.DataFrame:
        return self.checker.traffic.from_records(records)

    def _capped(self, rows: pd.DataFrame) -> list[Verdict]:
        allowed = len(rows) if self._cap is None else self._cap.take(len(rows), self._price)
        if allowed == len(rows):
            return list(self.checker.check(rows))
        return [*self.checker.check(rows.iloc[:allowed]), Verdict(len(rows) - allowed, "twin_cap")]

    def check(self, rows: pd.DataFrame) -> list[Verdict]:
        """Every selected row that the cap allows, now. Nothing is sampled out or held."""
        self.ledger.count("received", len(rows))
        verdicts = self._capped(rows)
        for verdict in verdicts:
            self.ledger.record(verdict)
        return verdicts

    def refusal(self, count: int) -> str | None:
        """Why a request that waits for its verdict will not be checked. Otherwise its twins are paid for."""
        with self._lock:
            if self._rng.random() >= self.spec.sample:
                return "sampled_out"
        return "twin_cap" if self._cap and count and not self._cap.take(count, self._price, whole=True) else None

    def family(self, rows: pd.DataFrame | Records) -> Family | None:
        """The rows with their twins, if they can be read and fit in one call."""
        try:
            if 0 < len(rows) <= self.checker.rows_per_call:
                return self.checker.families.of(self.frame_of(rows) if isinstance(rows, list) else rows)
        except Exception:
            logger.debug("Twins could not be made.", exc_info=True)
        return None

    def rule(self, rows: pd.DataFrame | Records, verdict: Verdict | None = None) -> Ruling:
        """For a request that `refusal` let through. Without a verdict, the model is asked for one."""
        self.ledger.count("received", len(rows))
        if verdict is not None:
            return self.settle([verdict])
        try:
            verdicts = list(self.checker.check(self.frame_of(rows) if isinstance(rows, list) else rows))
        except Exception:
            logger.debug("A request could not be read.", exc_info=True)
            verdicts = [Verdict(len(rows), "unreadable")]
        return self.settle(verdicts)

    def settle(self, verdicts: list[Verdict]) -> Ruling:
        ruling = Ruling(verdicts)
        holding = self.spec.mode == "hold"
        for verdict in verdicts:
            try:
                ruling.events += [event["id"] for event in self.ledger.record(verdict, held=holding)]
            except Exception:
                logger.exception("A verdict could not be recorded.")
                self.ledger.count("skipped", verdict.count, "unreadable")
                ruling.logged = False
        if holding and ruling.events:  # nobody would review a decision that the log does not hold
            ruling.logged &= self.ledger.pump.drain()
        return ruling

    def flush(self) -> None:
        for pump in (self._pump, self.ledger.alerts.pump, self.ledger.pump):
            pump.drain()

    def close(self) -> None:
        self._pump.close()
        self.ledger.close()
