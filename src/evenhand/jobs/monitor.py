"""`evenhand.Monitor`, and the jobs behind `evenhand monitor`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

import pandas as pd

from evenhand.config import Settings, settle
from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError, DataError
from evenhand.monitor import inline
from evenhand.monitor.guard import Guard
from evenhand.monitor.http import asgi, django
from evenhand.monitor.http.dashboard import Dashboard
from evenhand.monitor.http.exchange import Reader
from evenhand.monitor.log import status
from evenhand.monitor.opening import open_guard
from evenhand.monitor.verdict import discrimination_list, table
from evenhand.results.result import read_summary


def start_guard(settings: Settings) -> Guard:
    baseline = settings.monitor.baseline
    return open_guard(settings, None if baseline is None else read_summary(baseline))


def start_page(guard: Guard) -> Dashboard:
    from evenhand.monitor.views import page

    return Dashboard(guard, page)


def log_place(settings: Settings) -> str:
    """Where `serve` writes and `status` reads."""
    return settings.monitor.log or str(settings.out / "monitor.db" if settings.out else Path("evenhand-monitor.db"))


class Monitor:
    """Checks a model's decisions against their twins while it is in service. Threads may share it.

    It takes `audit`'s keywords and those of the config's `[monitor]` table, such as `mode`, `log`, `max_rate` and
    `on_alert`; docs/monitor.md lists them. `data` gives the columns and the values to compare, and may be left out if
    `columns` describes every input.
    """

    Held = inline.Held

    def __init__(
        self, model: Any = None, data: Any = None, *, config: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        given = {key: options.pop(key) for key in MonitorSpec.model_fields if key in options}
        own = options.pop("monitor", {}) | {key: value for key, value in given.items() if value is not None}
        self._guard = start_guard(settle(config, model=model, data=data, monitor=own, **options))
        self._page: Dashboard | None = None
        for notice in self._guard.warnings:
            if notice.code != "extra-columns":
                warnings.warn(notice.message, stacklevel=2)

    def predict(self, rows: Any) -> Any:
        """Exactly what the model returns or raises. In hold mode, raises `Monitor.Held` unless every row is clear."""
        return inline.predict(self._guard, rows)

    def check(self, rows: Any) -> pd.DataFrame:
        """For each row: `flipped`, `differing_twins`, `twins` and `decision`.

        Where a row could not be checked, the first two are NA and `skipped` gives the reason.
        """
        selected = self._guard.checker.traffic.select(rows)
        return table(self._guard.check(selected), selected.index)

    def discrimination_list(self, rows: Any) -> pd.DataFrame:
        """Every twin that gets another decision, under its row's index. Raises if a row could not be checked."""
        selected = self._guard.checker.traffic.select(rows)
        verdicts = list(self._guard.checker.check(selected))
        if reasons := [verdict.reason for verdict in verdicts if verdict.reason]:
            raise DataError(f"Some rows could not be checked ({reasons[0]}), so the list would be short. See check().")
        return discrimination_list(verdicts, selected.index)

    def asgi(self, app: asgi.App, routes: Iterable[str] = (), rows: Reader | None = None) -> asgi.App:
        """Middleware: `app.add_middleware(guard.asgi, routes=["/predict"])`. `rows` picks the rows out of a body."""
        return asgi.Middleware(app, self._guard, routes or self._guard.spec.routes, rows)

    def django(self, routes: Iterable[str] = (), rows: Reader | None = None) -> Callable[[django.View], django.View]:
        """Middleware for Django: assign it to a name in a module, and list that name in MIDDLEWARE."""
        return django.middleware(self._guard, routes or self._guard.spec.routes, rows)

    def status(self) -> dict[str, Any]:
        """This monitor's counts, flip rate, groups and alarm, once every queued decision is checked and logged."""
        self._guard.flush()
        return status.own_status(self._guard)

    def serve_page(self) -> str:
        """Starts the live page, metrics and health route on `page_host` and `page_port`. Returns their address."""
        self._page = self._page or start_page(self._guard)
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


def run_replay(guard: Guard, path: Path, out: Path | None) -> dict[str, Any]:
    """With `out`, writes each row's verdict and the discrimination lists there."""
    from evenhand.monitor.replay import replay
    from evenhand.tables.spreadsheet import write_table

    lists: list[pd.DataFrame] = []

    def verdicts() -> Iterable[pd.DataFrame]:
        for index, found in replay(guard, path):
            if out is not None and guard.spec.store_values and len(listed := discrimination_list(found, index)):
                lists.append(listed.rename_axis(f"_{index.name}").reset_index())
            yield table(found, index).reset_index()

    try:
        if out is None:
            for _ in verdicts():
                pass
        else:
            out.mkdir(parents=True, exist_ok=True)
            write_table(verdicts(), out / "verdicts.csv", replace=True)
            write_table(lists, out / "discrimination.csv", replace=True)
    except OSError as error:
        raise ConfigError(f"Cannot use {error.filename}: {error.strerror}. Name another place.") from None
    finally:
        guard.close()
    summary = status.own_status(guard)
    return summary | {"alarm": summary["alarms_raised"] > 0}
