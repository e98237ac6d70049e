"""`evenhand.Monitor`."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Never, Self

import pandas as pd

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, monitor_config_from
from evenhand.config.jobs import MonitorOptions
from evenhand.config.keys import OutputReading
from evenhand.errors import DataError
from evenhand.monitor import inline
from evenhand.monitor.formats import Status
from evenhand.monitor.frames import discrimination_list, verdict_table
from evenhand.monitor.http import asgi, django
from evenhand.monitor.http.dashboard import Dashboard
from evenhand.monitor.http.exchange import Reader
from evenhand.monitor.log.status import own_status
from evenhand.monitor.opening import open_guard
from evenhand.monitor.review.queue import Query, Showing
from evenhand.monitor.review.table import held_table
from evenhand.notices import MEANINGS, Weight
from evenhand.values import spelling


class Monitor:
    """Checks a model's decisions against their twins while it is in service. Threads may share it.

    Example:
        with evenhand.Monitor(pipeline, frame, protected="sex", target="income", max_rate=0.01) as monitor:
            decisions = monitor.predict(frame.drop(columns="income").head(50))
            print(monitor.status()["flipped"])

    Args:
        data: Rows that show the columns and the values to compare. It may be left out if `columns` has every input.
        mode: "observe" (default) checks in the background, "flag" before answering, and "hold" withholds a flip.
        sample: The share of decisions to check. Default: all.
        queue: The rows that may wait for a check. Default: 10,000.
        twins_per_second: The cap on queries for checks.
        log: A SQLite file or a `postgresql://` URL. Default: the log is kept in memory.
        retention_days: Older entries of the log are deleted, but never a decision that waits. Default: 30.
        store_values: With False, cells, scores and groups stay out of the log and the alerts.
        max_rate: Raise an alarm if the flip rate is above this.
        baseline: Raise an alarm if the flip rate is above that of the audit in this folder.
        max_increase: How far above the baseline the rate may be. Default: 0.
        min_impact_ratio: Raise an alarm if a group's approval rate is below this share of the reference group's.
        false_alarm: For each alarm, the chance of ever raising it while its limit holds. Default: 0.05.
        alerts_per_minute: The most alerts about single flips. Default: 6.
        on_alert: A function that takes each alert as a dict.
        webhook: A URL to which each alert is posted as JSON.
        webhook_env: The environment variable that holds such a URL.
        routes: The prediction paths, for the middleware.
        max_body: The largest request that the middleware reads, in bytes. Default: 10 MiB.
        page_host: Where `serve_page` listens. Default: 127.0.0.1.
        page_port: Its port. Default: 8081; 0 picks a free one.
        token_env: The environment variable that holds the page's token.
        monitor: The keywords above as one table, like the config's `[monitor]`.

    The other keywords are as in `audit`.
    """

    Held = inline.Held

    def __init__(
        self,
        model: object = None,
        data: object = None,
        *,
        config: Place | None = None,
        protected: Columns | None = None,
        target: Column | None = None,
        id: Column | None = None,
        favourable: object = None,
        threshold: float | None = None,
        tolerance: float | str | None = None,
        bands: Mapping[str, float] | None = None,
        top: float | None = None,
        lower_is_better: bool | None = None,
        labels: Mapping[Any, str] | None = None,
        output: OutputReading | None = None,
        twins: TablesByColumn | None = None,
        demographics: object = None,
        groups: TablesByColumn | None = None,
        min_group_rows: int | None = None,
        inputs: Columns | None = None,
        prepare: Prepare | None = None,
        columns: TablesByColumn | None = None,
        read: Table | None = None,
        http: Table | None = None,
        mode: Literal["observe", "flag", "hold"] | None = None,
        sample: float | None = None,
        queue: int | None = None,
        twins_per_second: float | None = None,
        log: Place | None = None,
        retention_days: float | None = None,
        store_values: bool | None = None,
        max_rate: float | None = None,
        baseline: Place | None = None,
        max_increase: float | None = None,
        min_impact_ratio: float | None = None,
        false_alarm: float | None = None,
        alerts_per_minute: int | None = None,
        on_alert: Callable[[Any], object] | None = None,
        webhook: str | None = None,
        webhook_env: str | None = None,
        routes: str | Sequence[str] | None = None,
        max_body: int | None = None,
        page_host: str | None = None,
        page_port: int | None = None,
        token_env: str | None = None,
        monitor: Table | None = None,
        seed: int | None = None,
        jobs: int | None = None,
        device: str | None = None,
        **ignored: Never,
    ) -> None:
        self._guard = open_guard(MonitorOptions.of(monitor_config_from(locals())))
        self._page: Dashboard | None = None
        for notice in self._guard.warnings:
            if MEANINGS[notice.code].weight >= Weight.NOTE:
                warnings.warn(notice.message, stacklevel=2)

    def predict(self, rows: Any) -> Any:
        """Exactly what the model returns or raises. In hold mode, raises `Monitor.Held` unless every row is clear."""
        return inline.predict(self._guard, rows)

    def decisions(self, rows: Any) -> pd.Series[Any]:
        """The decision that is audited, for each row: by the threshold, bands or top, or the output under a tolerance.

        The rows are checked, and in hold mode withheld, as in `predict`.
        """
        return inline.decisions(self._guard, rows)

    def check(self, rows: Any) -> pd.DataFrame:
        """For each row: `flipped`, `differing_twins`, `twins` and `decision`.

        Where a row could not be checked, the first two are NA and `skipped` gives the reason.
        """
        selected = self._guard.checker.traffic.select(rows)
        return verdict_table(self._guard.check_batch(selected), selected.index)

    def discrimination_list(self, rows: Any) -> pd.DataFrame:
        """Every twin that gets another decision, under its row's index. Raises if a row could not be checked."""
        selected = self._guard.checker.traffic.select(rows)
        verdicts = list(self._guard.checker.check(selected))
        if reasons := [verdict.reason for verdict in verdicts if verdict.reason]:
            raise DataError(f"Some rows could not be checked ({reasons[0]}), so the list would be short. See check().")
        return discrimination_list(verdicts, selected.index)

    def held(
        self, search: object = None, *, status: Showing = "waiting", limit: int | None = None, offset: int = 0
    ) -> pd.DataFrame:
        """The decisions that await review, oldest first, over all replicas on the log.

        Each has its `event`, the id column, `time`, the model's `decision`, the row's cells, its nearest twin's as
        `twin.NAME` with `twin_decision`, and the list `twins`.

        Args:
            search: An id, an event, or words that must all occur in the cells, such as "sex=female nurse".
            status: With "decided" or "all", there are also `final_decision`, `by`, `note` and `decided`.
            limit: The most to return. Default: all.
            offset: How many to pass over first.
        """
        desk = self._guard.desk
        listing = desk.held(Query("" if search is None else spelling(search), status, limit, offset))
        return held_table(listing.holds, desk.id_column, with_reviews=status != "waiting")

    def decide(self, event: str, decision: object, by: str, note: str = "") -> None:
        """Records the final decision on a held event, who made it and why. Raises DataError if it has one already.

        `decision` is one of the model's labels, its name under `labels`, a band, or under a tolerance an amount.
        """
        self._guard.desk.decide(event, decision, by, note)

    def asgi(self, app: asgi.App, routes: Iterable[str] = (), rows: Reader | None = None) -> asgi.App:
        """Middleware: `app.add_middleware(guard.asgi, routes=["/predict"])`. `rows` picks the rows out of a body."""
        return asgi.Middleware(app, self._guard, routes or self._guard.spec.routes, rows)

    def django(self, routes: Iterable[str] = (), rows: Reader | None = None) -> Callable[[django.View], django.View]:
        """Middleware for Django: assign it to a name in a module, and list that name in MIDDLEWARE."""
        return django.middleware(self._guard, routes or self._guard.spec.routes, rows)

    def status(self) -> Status:
        """This monitor's counts, flip rate, groups, impact and alarms, once each queued decision is checked."""
        self._guard.flush()
        return own_status(self._guard.ledger)

    def serve_page(self) -> str:
        """Starts the live page, review queue, metrics and health on `page_host` and `page_port`. Returns the URL."""
        if self._page is None:
            self._page = Dashboard(self._guard)
        return self._page.url

    def close(self) -> None:
        """Drains the queue and stops the page. A normal exit of the interpreter drains it too."""
        self._guard.close()
        if self._page is not None:
            self._page.close()
            self._page = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
