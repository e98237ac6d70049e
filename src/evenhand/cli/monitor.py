"""The `evenhand monitor` commands."""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from evenhand.cli import options as o
from evenhand.cli.output import Exit, complain, say

if TYPE_CHECKING:
    from evenhand.config.jobs import MonitorOptions
    from evenhand.monitor.formats import Status

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="The runtime guard, and its review queue.")

_HELD_IN_TEXT = 20

Log = Annotated[str | None, Option(metavar="FILE|URL", help="The event log: a SQLite file, or postgresql://...")]
StoreValues = Annotated[bool | None, Option("--store-values/--no-store-values", help="Off: keep no personal values.")]
MaxRate = Annotated[float | None, Option(metavar="R", help="Raise an alarm if the flip rate is above this.")]
Baseline = Annotated[Path | None, Option(metavar="DIR", help="Raise an alarm if the rate is above this audit's.")]
MaxIncrease = Annotated[float | None, Option(metavar="R", help="How far above the baseline the rate may be.")]
MinImpactRatio = Annotated[float | None, Option(metavar="R", help="Raise an alarm if an impact ratio is below this.")]
LogArgument = Annotated[str | None, Argument(metavar="[LOG]", help="The same as --log.", show_default=False)]
Folder = Annotated[Path | None, Option(metavar="DIR", help="The folder that `serve` was given.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


def _options_from(flags: Mapping[str, Any]) -> tuple["MonitorOptions", Path | None]:
    """The options, and the `out` folder. The monitor's own flags belong in the config's `[monitor]` table."""
    from evenhand.config.jobs import MonitorOptions
    from evenhand.config.monitor import MonitorSpec

    own = {key: value for key, value in flags.items() if key in MonitorSpec.model_fields and value not in (None, [])}
    common = {key: value for key, value in flags.items() if key not in MonitorSpec.model_fields}
    given = o.config_from(common, monitor=own)
    return MonitorOptions.of(given), given.out


def _log_place(config: Path | None, log: str | None, out: Path | None) -> str:
    from evenhand.jobs.monitor import log_place

    options, folder = _options_from({"config": config, "log": log, "out": out})
    return log_place(options.monitor, folder)


def _show(status: "Status", *, as_json: bool) -> None:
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
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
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
    min_impact_ratio: MinImpactRatio = None,
    min_group_rows: o.MinGroupRows = None,
    webhook: Annotated[str | None, Option(metavar="URL", help="Post each alert here as JSON.")] = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep the log here, as monitor.db.")] = None,
    json_: Json = False,
) -> None:
    """A reverse proxy that checks the decisions of the model behind it."""
    options, folder = _options_from(locals())
    from evenhand.jobs.monitor import run_proxy

    _show(run_proxy(options, folder, complain), as_json=json_)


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
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    log: Log = None,
    store_values: StoreValues = None,
    max_rate: MaxRate = None,
    baseline: Baseline = None,
    max_increase: MaxIncrease = None,
    min_impact_ratio: MinImpactRatio = None,
    min_group_rows: o.MinGroupRows = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Write verdicts.csv and discrimination.csv.")] = None,
    json_: Json = False,
) -> None:
    """Check logged traffic in batch. Exits with 1 if an alarm is raised, and 3 if no row could be checked."""
    options, _ = _options_from(locals())
    from evenhand.jobs.monitor import run_replay

    with redirect_stdout(sys.stderr):
        outcome = run_replay(options, file_, log=log, out=out)
    _show(outcome, as_json=json_)
    if outcome["alarm"]:
        raise typer.Exit(Exit.FAILED)
    raise typer.Exit(Exit.DONE if outcome["checked"] else Exit.UNDECIDED)


@app.command()
def status(
    place_: LogArgument = None,
    config: o.Config = None,
    log: Log = None,
    out: Folder = None,
    last: Annotated[str | None, Option(metavar="TIME", help="Only the last 15m, 24h or 7d. Default: all.")] = None,
    definition: Annotated[str | None, Option(metavar="KEY", help="Another of the log's definitions.")] = None,
    json_: Json = False,
) -> None:
    """What the live page shows, read from the log."""
    from evenhand.jobs.monitor import logged_status

    _show(logged_status(_log_place(config, place_ or log, out), last, definition), as_json=json_)


@app.command()
def held(
    place_: LogArgument = None,
    search: Annotated[str, Option(metavar="TEXT", help="An id, an event, or words in the row.")] = "",
    status: Annotated[str, Option(metavar="NAME", help="waiting, decided or all.")] = "waiting",
    limit: Annotated[int | None, Option(metavar="N", help="The most to list. Default: 20, or all with --json.")] = None,
    offset: Annotated[int, Option(metavar="N", help="How many to pass over first.")] = 0,
    config: o.Config = None,
    log: Log = None,
    out: Folder = None,
    json_: Json = False,
) -> None:
    """List the decisions held for review, beside their twins."""
    from evenhand.jobs.monitor import existing_log
    from evenhand.monitor.review.queue import Query, list_holds
    from evenhand.monitor.review.views import text

    query = Query(search, status, _HELD_IN_TEXT if limit is None and not json_ else limit, offset)
    listing = list_holds(existing_log(_log_place(config, place_ or log, out)), query)
    say(json.dumps(listing._asdict(), indent=1) if json_ else text(query, listing))


@app.command(context_settings={"ignore_unknown_options": True})  # or the label -1 would be taken for a flag
def decide(
    event: Annotated[str, Argument(help="As `held` lists it.", show_default=False)],
    decision: Annotated[str, Argument(help="One of the model's labels, or an amount.", show_default=False)],
    by: Annotated[str, Option(metavar="NAME", help="Who made the decision.", show_default=False)],
    note: Annotated[str, Option(metavar="TEXT", help="Why.")] = "",
    config: o.Config = None,
    log: Log = None,
    out: Folder = None,
    json_: Json = False,
) -> None:
    """Record the final decision on a held one. It cannot be changed afterwards."""
    from evenhand.jobs.monitor import existing_log
    from evenhand.monitor.review import deciding, views

    hold = deciding.decide(existing_log(_log_place(config, log, out)), event, decision, by, note)
    say(json.dumps(hold, indent=1) if json_ else views.confirmation(hold))
