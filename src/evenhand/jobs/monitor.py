"""The jobs behind `evenhand monitor`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from evenhand.config.jobs import MonitorOptions
from evenhand.config.monitor import MonitorSpec
from evenhand.errors import ConfigError, DataError, require
from evenhand.models.loading import is_url
from evenhand.monitor.formats import Status
from evenhand.monitor.frames import discrimination_list, verdict_table
from evenhand.monitor.guard import Guard
from evenhand.monitor.http.access import page_token
from evenhand.monitor.http.dashboard import Dashboard
from evenhand.monitor.log.period import minutes_of
from evenhand.monitor.log.status import own_status, read_status
from evenhand.monitor.log.store import Store
from evenhand.monitor.opening import open_guard
from evenhand.monitor.replay import holds_requests, replay
from evenhand.results.overwriting import check_file
from evenhand.tables.spreadsheet import write_table
from evenhand.workers.executor import thread_limit

_VERDICTS_FILE = "verdicts.csv"
_LISTS_FILE = "discrimination.csv"


def log_place(spec: MonitorSpec, out: Path | None) -> str:
    """Where `serve` writes and `status` reads."""
    return spec.log or ("evenhand-monitor.db" if out is None else str(out / "monitor.db"))


def run_proxy(options: MonitorOptions, out: Path | None, tell: Callable[[str], None]) -> Status:
    """Serves until it is told to stop. `tell` gets the warnings and the addresses."""
    if not is_url(options.setup.model):
        raise ConfigError("The proxy needs the model's URL. For a model in your own process, use evenhand.Monitor.")
    require("uvicorn", "The monitor's proxy", "monitor")
    from evenhand.monitor.http.serving import serve

    spec = options.monitor.changed(log=log_place(options.monitor, out))
    page_token(spec.page_host, spec.token_env)  # so that an unprotected page is refused before the first query
    guard = open_guard(replace(options, monitor=spec))
    for notice in guard.warnings:
        tell(f"Warning: {notice.message}")
    dashboard = Dashboard(guard)

    def announce(address: str) -> None:
        tell(f"Proxy: {address} -> {guard.study.plan.loaded.source} ({spec.mode} mode)")
        tell(f"Page, /metrics and /health: {dashboard.url}")
        if spec.mode == "hold":
            tell(f"Review queue: {dashboard.url}/held")
        tell(f"Log: {guard.ledger.store.name}")

    try:
        serve(guard, announce)
    finally:
        guard.close()
        dashboard.close()
    return own_status(guard.ledger)


def run_replay(options: MonitorOptions, traffic: Path, *, log: str | None, out: Path | None) -> Status:
    """With `out`, writes each row's verdict and the discrimination lists there."""
    setup = options.setup
    if out is not None:
        for name in (_VERDICTS_FILE, _LISTS_FILE):
            check_file(out / name, {"traffic": traffic, "data": setup.data})
    if setup.data is None and not setup.columns and not holds_requests(traffic, setup.http.request_key):
        setup = setup.changed(data=traffic)
    # Old traffic must not reach the config's live log, or wake anybody.
    quiet = options.monitor.changed(
        log=log, mode="observe", alerts_per_minute=0, twins_per_second=None, webhook=None, webhook_env=None
    )
    with thread_limit(setup.jobs):
        guard = open_guard(replace(options, setup=setup, monitor=quiet), is_live=False)
        try:
            _replay(guard, traffic, out)
        except OSError as error:
            raise ConfigError(f"Cannot use {error.filename}: {error.strerror}. Name another place.") from None
        finally:
            guard.close()
    status = own_status(guard.ledger)
    # An alarm counts even if later rows have cleared it.
    status["alarm"] = status["alarms_raised"] > 0
    status["impact_alarm"] = status["impact_alarms_raised"] > 0
    status["rate_alarm"] = status["alarms_raised"] > status["impact_alarms_raised"]
    return status


def _replay(guard: Guard, traffic: Path, out: Path | None) -> None:
    if out is None:
        for _ in replay(guard, traffic):
            pass  # the guard counts as it goes
        return
    lists: list[pd.DataFrame] = []

    def verdict_tables() -> Iterator[pd.DataFrame]:
        for index, verdicts in replay(guard, traffic):
            if guard.spec.store_values:
                listed = discrimination_list(verdicts, index)
                if len(listed):
                    lists.append(listed.rename_axis(f"_{index.name}").reset_index())
            yield verdict_table(verdicts, index).reset_index()

    out.mkdir(parents=True, exist_ok=True)
    write_table(verdict_tables(), out / _VERDICTS_FILE, replace=True)
    write_table(lists, out / _LISTS_FILE, replace=True)


def logged_status(place: str, last: str | None, definition: str | None) -> Status:
    return read_status(existing_log(place), minutes=minutes_of(last), definition=definition)


def existing_log(place: str) -> Store:
    """Never a new one, which a mistyped path would otherwise give."""
    if "://" not in place and not Path(place).is_file():
        raise DataError(f"There is no log at {place}. Name the monitor's with --log.")
    store = Store(place)
    with store.transaction():  # which fails unless it holds a log
        return store
