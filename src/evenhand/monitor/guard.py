"""Decides which decisions are checked, and when."""

from __future__ import annotations

import logging
import threading
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import groupby
from typing import cast

import numpy as np
import pandas as pd

from evenhand.config.monitor import MonitorSpec
from evenhand.models.base import Model
from evenhand.models.loading import LoadOptions, load_model
from evenhand.monitor.background import BackgroundTask
from evenhand.monitor.checker import Checker
from evenhand.monitor.definition import definition_key, linked_columns
from evenhand.monitor.families import Family
from evenhand.monitor.formats import Description
from evenhand.monitor.impact import comparing
from evenhand.monitor.log.ledger import Ledger
from evenhand.monitor.log.watch import Limits, Watch
from evenhand.monitor.review.desk import Desk
from evenhand.monitor.token_bucket import TokenBucket
from evenhand.monitor.verdict import RequestResult, SkipReason, Verdict
from evenhand.notices import Notice
from evenhand.study.stored_rule import record_of
from evenhand.study.study import Study
from evenhand.summary.basics import Row
from evenhand.summary.figures import Approval
from evenhand.workers.settings import ThreadSettings

TWIN_HEADER = "X-Evenhand-Twins"
_GATHER_SECONDS = 0.2  # how long a queued row waits for others to share its call of the model

RequestRows = pd.DataFrame | list[Row]
"""Rows with the columns of `Traffic`: a frame from a caller in this process, or the records of a JSON body."""

logger = logging.getLogger("evenhand.monitor")


class Guard:
    """The core that `Monitor`, the middlewares and the proxy share. A failed check is counted, and never raised.

    Each decision enters by one of four methods, which counts it as received:

    - `observe` queues it, and it is checked in the background.
    - `check_request` checks it while its client waits, after `reason_to_skip` has found none.
    - `check_batch` checks it for a caller who wants the verdicts themselves.
    - `skip` only counts it.
    """

    def __init__(
        self,
        study: Study,
        spec: MonitorSpec,
        limits: Limits,
        warnings: list[Notice],
        approval: Approval | None,
        *,
        is_live: bool,
    ) -> None:
        """`approval` is what the real rows got in the trial at the start. Only live traffic moves the log's alarms."""
        self.study = study
        self.checker = Checker(study)
        self.warnings = warnings
        self.spec = spec
        description: Description = {
            "mode": spec.mode,
            "protected": study.plan.twins.names,
            # A warning's message can quote the data.
            "warnings": [notice.message if spec.store_values else notice.code for notice in warnings],
            "decision": record_of(study.rule),
            "approval": approval,
            "comparing": comparing(study.plan),
            "definition": definition_key(study.plan, record_of(study.rule)),
            "linked": linked_columns(study.plan),
        }
        self.ledger = Ledger(spec, description, Watch(spec, limits, description, shared=is_live), study.rule.approved)
        self.desk = Desk(study, self.ledger, store_values=spec.store_values)
        self._queries_per_row = study.plan.twins.size
        self._twin_cap = None
        if spec.twins_per_second is not None:
            self._twin_cap = TokenBucket(spec.twins_per_second, max(spec.twins_per_second, self._queries_per_row))
        self._lock = threading.Lock()
        self._rng = np.random.default_rng()
        self._waiting: list[tuple[ThreadSettings, RequestRows]] = []  # each with the settings of its caller
        self.queued = 0  # rows, including those being checked
        self._background_checks = BackgroundTask(self._check_waiting, _GATHER_SECONDS)

    @cached_property
    def unmarked_model(self) -> Model:
        """For a URL: the model as a client asks it, since a real prediction must not be marked as a twin."""
        setup = self.study.plan.setup
        headers = {name: value for name, value in setup.http.headers.items() if name != TWIN_HEADER}
        as_client = setup.changed(http=setup.http.changed(headers=headers))
        return load_model(setup.model, LoadOptions.of(as_client)).model

    def observe(self, rows: RequestRows) -> None:
        """Queues the rows, which the caller must not change afterwards."""
        count = len(rows)
        self.ledger.count("received", count)
        with self._lock:
            sampled = np.flatnonzero(self._rng.random(count) < self.spec.sample)
            kept = sampled[: self.spec.queue - self.queued]
            if len(kept) < count:
                rows = [rows[at] for at in kept] if isinstance(rows, list) else rows.take(kept)
            if len(kept):
                self._waiting.append((ThreadSettings.here(), rows))
                self.queued += len(kept)
        if len(sampled) < count:
            self.ledger.count("skipped", count - len(sampled), "sampled_out")
        if len(kept) < len(sampled):
            self.ledger.count("skipped", len(sampled) - len(kept), "queue_full")
        self._background_checks.schedule()

    def reason_to_skip(self, count: int) -> SkipReason | None:
        """Why a request of `count` rows is not to be checked. With no reason, its twins count towards the cap."""
        with self._lock:
            if self._rng.random() >= self.spec.sample:
                return "sampled_out"
        if self._twin_cap is not None and self._twin_cap.take(count, self._queries_per_row, all_or_none=True) < count:
            return "twin_cap"
        return None

    def family(self, rows: RequestRows) -> Family | None:
        """The rows with their twins, if they can be read and fit in one call."""
        if not 0 < len(rows) <= self.checker.rows_per_call:
            return None
        try:
            return self.checker.families.of(self._as_frame(rows))
        except Exception:
            logger.debug("Twins could not be made.", exc_info=True)
            return None

    def usual_family(self, records: list[Row]) -> Family | None:
        """The same for a lone row with usual values, in microseconds. None for any other."""
        try:
            return self.checker.families.of_usual_record(records)
        except Exception:
            logger.debug("Twins could not be made.", exc_info=True)
            return None

    def check_request(self, rows: RequestRows, verdict: Verdict | None = None) -> RequestResult:
        """Records the verdict on a request. If the caller has none yet, the model is asked for it.

        In hold mode, the caller must then give any flips to `desk.hold`.
        """
        self.ledger.count("received", len(rows))
        if verdict is not None:
            return self._record_request([verdict])
        try:
            with self.checking():
                verdicts = list(self.checker.check(self._as_frame(rows)))
        except Exception:
            logger.debug("A request could not be read.", exc_info=True)
            verdicts = [Verdict(len(rows), "unreadable")]
        return self._record_request(verdicts)

    def check_batch(self, rows: pd.DataFrame) -> list[Verdict]:
        """Checks every row that the cap allows, now. Nothing is sampled out or held."""
        self.ledger.count("received", len(rows))
        verdicts = self._check_within_cap(rows)
        for verdict in verdicts:
            self.ledger.record(verdict)
        return verdicts

    def skip(self, count: int, reason: SkipReason) -> RequestResult:
        """For rows that never get as far as a check."""
        self.ledger.count("received", count)
        return self._record_request([Verdict(count, reason)])

    def checking(self) -> AbstractContextManager[None]:
        """Around a call of the model for a check, so that one that hangs is noticed."""
        return self.ledger.vitals.awaiting("A check of twins")

    def flush(self) -> None:
        """Returns once every queued row is checked, announced and written."""
        self._background_checks.run_now()
        self.ledger.flush()

    def close(self) -> None:
        self._background_checks.close()
        self.desk.close()
        self.ledger.close()

    def _as_frame(self, rows: RequestRows) -> pd.DataFrame:
        return self.checker.traffic.from_records(rows) if isinstance(rows, list) else rows

    def _check_waiting(self) -> bool:
        with self._lock:
            waiting = self._waiting
            self._waiting = []
        for (settings, _), alike in groupby(waiting, lambda request: (request[0], type(request[1]))):
            with self.checking():
                settings.run(self._check_together, [rows for _, rows in alike])
        return True

    def _check_together(self, requests: list[RequestRows]) -> None:
        """The requests are all frames, or all lists of records."""
        total = sum(map(len, requests))
        recorded = 0
        try:
            for verdict in self._check_within_cap(self._joined(requests)):
                self.ledger.record(verdict)
                recorded += verdict.count
        except Exception:
            logger.debug("A batch could not be read.", exc_info=True)
            self.ledger.count("skipped", total - recorded, "unreadable")
        with self._lock:
            self.queued -= total

    def _joined(self, requests: list[RequestRows]) -> pd.DataFrame:
        if isinstance(requests[0], list):
            return self._as_frame([row for records in cast("list[list[Row]]", requests) for row in records])
        return pd.concat(cast("list[pd.DataFrame]", requests), ignore_index=True)

    def _check_within_cap(self, rows: pd.DataFrame) -> list[Verdict]:
        allowed = len(rows) if self._twin_cap is None else self._twin_cap.take(len(rows), self._queries_per_row)
        if allowed == len(rows):
            return list(self.checker.check(rows))
        return [*self.checker.check(rows.iloc[:allowed]), Verdict(len(rows) - allowed, "twin_cap")]

    def _record_request(self, verdicts: list[Verdict]) -> RequestResult:
        result = RequestResult(verdicts)
        for verdict in verdicts:
            try:
                result.flips += self.ledger.record(verdict, held=self.spec.mode == "hold")
            except Exception:
                logger.exception("A verdict could not be recorded.")
                self.ledger.count("skipped", verdict.count, "unreadable")
                result.is_recorded = False
        return result
