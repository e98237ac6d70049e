"""The `evenhand monitor` commands."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from evenhand.cli import options as o
from evenhand.cli.output import complain, say
from evenhand.errors import ConfigError, DataError, require

if TYPE_CHECKING:
    from evenhand.config import Settings

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="The runtime guard: serve, replay and status.")

Log = Annotated[str | None, Option(metavar="FILE|URL", help="The event log: a SQLite file, or postgresql://...")]
StoreValues = Annotated[bool | None, Option("--store-values/--no-store-values", help="Off: keep no personal values.")]
MaxRate = Annotated[float | None, Option(metavar="R", help="Raise an alarm if the flip rate is above this.")]
Baseline = Annotated[Path | None, Option(metavar="DIR", help="Raise an alarm if the rate is above this audit's.")]
MaxIncrease = Annotated[float | None, Option(metavar="R", help="How far above the baseline the rate may be.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


def _settings(flags: dict[str, Any]) -> "Settings":
    from evenhand.config.monitor import MonitorSpec

    own = {key: value for key, value in flags.items() if key in MonitorSpec.model_fields and value not in (None, [])}
    common = {key: value for key, value in flags.items() if key not in MonitorSpec.model_fields}
    return o.settings_from(common, monitor=own)


def _with(settings: "Settings", **options: Any) -> "Settings":
    return settings.model_copy(update={"monitor": settings.monitor.model_copy(update=options)})


def _show(status: dict[str, Any], *, as_json: bool) -> None:
    from evenhand.monitor.views import text

    say(json.dumps(status, indent=1) if as_json else text(status))


@app.command()
def serve(
    model: Annotated[str | None, Argument(help="The URL of the model's prediction route.", show_default=False)] = None,
    data: o.Data = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    mode: Annotated[str | None, Option(metavar="NAME", help="observe (default), flag or hold.")] = None,
    host: Annotated[str | None, Option(metavar="ADDRESS", help="Where clients connect. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="Default: 8080; 0 picks a free one.")] = None,
    page_host: Annotated[str | None, Option(metavar="ADDRESS", help="Of the page. Default: 127.0.0.1.")] = None,
    page_port: Annotated[int | None, Option(metavar="N", help="Of the page and metrics. Default: 8081.")] = None,
    token_env: Annotated[str | None, Option(metavar="NAME", help="The variable with the page's token.")] = None,
    routes: Annotated[list[str] | None, Option("--route", metavar="PATH", help="Another path to the model.")] = None,
    sample: Annotated[float | None, Option(metavar="SHARE", help="The share of decisions to check.")] = None,
    queue: Annotated[int | None, Option(metavar="ROWS", help="How many decisions may wait for a check.")] = None,
    twins_per_second: Annotated[float | None, Option(metavar="N", help="The cap on twin queries.")] = None,
    log: Log = None,
    store_values: StoreValues = None,
    max_rate: MaxRate = None,
    baseline: Baseline = None,
    max_increase: MaxIncrease = None,
    webhook: Annotated[str | None, Option(metavar="URL", help="Post each alert here as JSON.")] = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the log here, as monitor.db.")] = None,
    json_: Json = False,
) -> None:
    """A reverse proxy that checks the decisions of the model behind it."""
    settings = _settings(dict(locals()))
    from evenhand.jobs import monitor as monitoring
    from evenhand.monitor.http import dashboard, serving
    from evenhand.monitor.log.status import own_status

    if not str(settings.model).lower().startswith(("http://", "https://")):
        raise ConfigError("The proxy needs the model's URL. For a model in your own process, use evenhand.Monitor.")
    require("uvicorn", "The monitor's proxy", "monitor")
    dashboard.page_token(settings.monitor.page_host, settings.monitor.token_env)  # refuse before the first query
    guard = monitoring.start_guard(_with(settings, log=monitoring.log_place(settings)))
    for notice in guard.warnings:
        complain(f"Warning: {notice.message}")
    page = monitoring.start_page(guard)

    def ready(address: str) -> None:
        complain(f"Proxy: {address} -> {guard.study.plan.loaded.source} ({guard.spec.mode} mode)")
        complain(f"Page, /metrics and /health: {page.url}")
        complain(f"Log: {guard.ledger.store.name}")

    try:
        serving.serve(guard, ready)
    finally:
        guard.close()
        page.close()
    _show(own_status(guard), as_json=json_)


@app.command()
def replay(
    file_: Annotated[Path, Argument(metavar="FILE", help="A table of rows, or JSON Lines of request bodies.")],
    model: o.Model = None,
    data: o.Data = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    log: Log = None,
    store_values: StoreValues = None,
    max_rate: MaxRate = None,
    baseline: Baseline = None,
    max_increase: MaxIncrease = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write verdicts.csv and discrimination.csv.")] = None,
    json_: Json = False,
) -> None:
    """Check logged traffic in batch. Exits with 1 if the rate alarm is raised, and 3 if no row could be checked."""
    settings = _settings(dict(locals()))
    # Old traffic must not reach the live log, or wake anybody.
    quiet = {"mode": "observe", "alerts_per_minute": 0, "twins_per_second": None, "webhook": None, "webhook_env": None}
    settings = _with(settings, log=log, **quiet)
    from evenhand.jobs import monitor as monitoring
    from evenhand.monitor.replay import holds_requests
    from evenhand.workers.executor import thread_limit

    if settings.data is None and not settings.columns and not holds_requests(file_, settings.http.request_key):
        settings = settings.model_copy(update={"data": file_})
    with redirect_stdout(sys.stderr), thread_limit(settings.jobs, fast=False):
        summary = monitoring.run_replay(monitoring.start_guard(settings), file_, out)
    _show(summary, as_json=json_)
    raise typer.Exit(1 if summary["alarm"] else 0 if summary["checked"] else 3)


@app.command()
def status(
    place_: Annotated[str | None, Argument(metavar="[LOG]", help="The same as --log.", show_default=False)] = None,
    config: o.Config = None,
    log: Log = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder that `serve` was given.")] = None,
    json_: Json = False,
) -> None:
    """What the live page shows, read from the log."""
    settings = _settings({"config": config, "log": place_ or log, "out": out})
    from evenhand.jobs.monitor import log_place
    from evenhand.monitor.log.status import read_status
    from evenhand.monitor.log.store import Store

    place = log_place(settings)
    if "://" not in place and not Path(place).is_file():
        raise DataError(f"There is no log at {place}. Name the monitor's with --log.")
    _show(read_status(Store(place)), as_json=json_)
