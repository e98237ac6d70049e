"""The commands. Each gathers its flags into a config, and hands a job its options."""

import json
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import monitor
from evenhand.cli import options as o
from evenhand.cli.output import Exit, complain, run_job, say
from evenhand.errors import ConfigError
from evenhand.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(monitor.app, name="monitor")


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"evenhand {__version__}")
        raise typer.Exit


@app.callback()
def about(version: Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True)] = False) -> None:
    """All else equal, would the model have decided differently?

    Exit status: 0 done or passed, 1 gate failed, 2 bad input or set-up, 3 too little data to decide.
    """


@app.command()
def demo(
    out: o.Out = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    json_: o.Json = False,
    files_: Annotated[
        Path | None,
        typer.Option("--files", metavar="DIR", help="Save the model and its data here instead, to try other commands."),
    ] = None,
) -> None:
    """Audit a bundled model and data set, offline."""
    flags = dict(locals())
    from evenhand.jobs import demo as bundled
    from evenhand.jobs.audit import run_audit

    if files_ is not None:
        bundled.write_files(files_)
        say(f"Wrote model.joblib, its training rows adult.csv and the unseen rows holdout.csv into {files_}")
        return
    complain("Training a boosted Pipeline on the Adult census data, then auditing it on rows that it has not seen.")
    example = bundled.train()
    given = o.config_from(flags, "evenhand-demo", model=example.pipeline, data=example.unseen_rows, **bundled.OPTIONS)
    run_job("audit", given, bundled.audit_options, run_audit, as_json=json_)


@app.command()
def init(
    model: o.Model = None,
    data: o.Data = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    weight: o.Weight = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    path_: Annotated[Path, typer.Option("--config", "--out", metavar="FILE", help="The file to write.")] = Path(
        "evenhand.toml"
    ),
    force_: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    json_: Annotated[bool, typer.Option("--json", help="Print the suggested links as JSON.")] = False,
) -> None:
    """Write a commented evenhand.toml, with suggested links."""
    given = o.config_from(locals())
    from evenhand.config import Setup
    from evenhand.jobs.init import write_config, written_links
    from evenhand.report.layout import wrapped
    from evenhand.results.overwriting import check_file, check_outside_results

    path = path_ if path_.suffix and not path_.is_dir() else path_ / "evenhand.toml"
    check_file(path, {"model": given.model, "data": given.data, "demographics": given.demographics})
    check_outside_results(path)
    plan = write_config(given.part(Setup), path, force=force_)
    if json_:
        say(json.dumps({"config": str(path), "protected": plan.twins.names, "links": written_links(plan)}))
        return
    say(wrapped(f"Wrote {path}, with {', '.join(plan.twins.names)} protected."))
    for name, links in written_links(plan).items():
        say(wrapped(f"Linked to {name}: {', '.join(links)}. Check that in the file.", "  "))
    say("Next: evenhand audit" + ("" if path == Path("evenhand.toml") else f" --config {path}"))


@app.command()
def audit(
    model: o.Model = None,
    data: o.Data = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    weight: o.Weight = None,
    min_group_rows: o.MinGroupRows = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    samples: o.Samples = None,
    budget: o.Budget = None,
    max_queries: o.MaxQueries = None,
    max_rate: o.MaxRate = None,
    max_flips: o.MaxFlips = None,
    baseline: o.Baseline = None,
    max_increase: o.MaxIncrease = None,
    min_impact_ratio: o.MinImpactRatio = None,
    max_indirect_rate: o.MaxIndirectRate = None,
    accept: o.Accept = None,
    junit: o.Junit = None,
    markdown: o.Markdown = None,
    set: o.Set = None,
    strategy: o.Strategy = None,
    labels_only: o.LabelsOnly = None,
    realistic: o.Realistic = None,
    redact: o.Redact = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    fast_path: o.FastPath = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    resume: o.Resume = None,
    device: o.Device = None,
    model_name: o.ModelName = None,
    model_version: o.ModelVersion = None,
    model_owner: o.ModelOwner = None,
    out: o.Out = None,
    json_: o.Json = False,
) -> None:
    """The main job: real rows, domain rate, search, report and gate."""
    given = o.config_from(locals(), "evenhand-audit")
    from evenhand.config.jobs import AuditOptions
    from evenhand.jobs.audit import run_audit

    run_job("audit", given, AuditOptions.of, run_audit, as_json=json_)


@app.command()
def search(
    model: o.Model = None,
    data: o.Data = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    weight: o.Weight = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    strategy: o.Strategy = None,
    seeds: o.Seeds = None,
    n_seeds: o.SeedCount = None,
    budget: o.Budget = None,
    time: o.Time = None,
    set: o.Set = None,
    labels_only: o.LabelsOnly = None,
    realistic: o.Realistic = None,
    redact: o.Redact = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    fast_path: o.FastPath = None,
    cache: o.Cache = None,
    cluster: o.Cluster = None,
    resume: o.Resume = None,
    device: o.Device = None,
    model_name: o.ModelName = None,
    model_version: o.ModelVersion = None,
    model_owner: o.ModelOwner = None,
    out: o.Out = None,
    json_: o.Json = False,
) -> None:
    """Generate rows that flip, with one method."""
    given = o.config_from(locals(), "evenhand-search")
    from evenhand.config.jobs import SearchOptions
    from evenhand.jobs.search import run_search

    run_job("search", given, SearchOptions.of, run_search, as_json=json_)


@app.command()
def prove(
    model: o.Model = None,
    data: o.Data = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long to tighten the bounds. Default: 60.")
    ] = None,
    max_flips: Annotated[int | None, typer.Option(metavar="0", help="Gate: no row of the domain may flip.")] = None,
    max_gap: Annotated[
        float | None, typer.Option(metavar="G", help="Gate: the largest gap between twins, in the model's own unit.")
    ] = None,
    max_rate: Annotated[
        float | None, typer.Option(metavar="R", help="Gate: the largest share of the domain that may flip.")
    ] = None,
    accept: o.Accept = None,
    junit: o.Junit = None,
    markdown: o.Markdown = None,
    redact: o.Redact = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    model_name: o.ModelName = None,
    model_version: o.ModelVersion = None,
    model_owner: o.ModelOwner = None,
    out: o.Out = None,
    json_: o.Json = False,
) -> None:
    """Prove whether any row flips, the largest gap, and bounds on the rate."""
    given = o.config_from(locals(), "evenhand-prove")
    from evenhand.config.jobs import ProveOptions
    from evenhand.jobs.prove import run_prove

    run_job("prove", given, ProveOptions.of, run_prove, as_json=json_)


@app.command()
def explain(
    model: o.Model = None,
    data: o.Data = None,
    row: Annotated[str | None, typer.Option(metavar="ID", help="A value of --id, or else a position from 0.")] = None,
    neurons: Annotated[bool, typer.Option("--neurons", help="DICE's localisation, for a dense network.")] = False,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    weight: o.Weight = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    budget: o.Budget = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    device: o.Device = None,
    model_name: o.ModelName = None,
    model_version: o.ModelVersion = None,
    model_owner: o.ModelOwner = None,
    out: o.Out = None,
    json_: o.Json = False,
) -> None:
    """One person beside their twins, or the neurons behind the flips."""
    # The config's `out` is the audit's folder, which an explanation must not replace.
    given = o.config_from(locals()).changed(out=out)
    from evenhand.config.jobs import ExplainOptions
    from evenhand.jobs.explain import run_explain

    run_job("explain", given, ExplainOptions.of, run_explain, as_json=json_)


@app.command()
def repair(
    model: o.Model = None,
    data: o.Data = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="retrain, twins, blind, average, neurons or drop. Default: all that fit."),
    ] = None,
    holdout: Annotated[
        str | None, typer.Option(metavar="FILE", help="Rows to judge on. Default: 30% of the data.")
    ] = None,
    max_accuracy_loss: Annotated[
        float | None, typer.Option(metavar="POINTS", help="Reject above this. Default: 2.")
    ] = None,
    redact: o.Redact = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", help="Rounds of search and training, for retrain.")] = None,
    prove: Annotated[bool | None, typer.Option("--prove", help="Also prove the recommended repair.")] = None,
    train: Annotated[str | None, typer.Option(metavar="MODULE:FUNCTION", help="Your own training function.")] = None,
    config: o.Config = None,
    protected: o.Protected = None,
    target: o.Target = None,
    id: o.Id = None,
    demographics: o.Demographics = None,
    weight: o.Weight = None,
    min_group_rows: o.MinGroupRows = None,
    favourable: o.Favourable = None,
    threshold: o.Threshold = None,
    tolerance: o.Tolerance = None,
    bands: o.Bands = None,
    top: o.Top = None,
    lower_is_better: o.LowerIsBetter = None,
    labels: o.Labels = None,
    output: o.Output = None,
    prepare: o.Prepare = None,
    samples: o.Samples = None,
    strategy: o.Strategy = None,
    seeds: o.Seeds = None,
    n_seeds: o.SeedCount = None,
    budget: o.Budget = None,
    time: o.Time = None,
    set: o.Set = None,
    labels_only: o.LabelsOnly = None,
    realistic: o.Realistic = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    cluster: o.Cluster = None,
    fast_path: o.FastPath = None,
    device: o.Device = None,
    model_name: o.ModelName = None,
    model_version: o.ModelVersion = None,
    model_owner: o.ModelOwner = None,
    out: o.Out = None,
    json_: o.Json = False,
) -> None:
    """Repair the model in several ways, and compare them on held-out rows."""
    given = o.config_from(locals(), "evenhand-repair")
    from evenhand.config.jobs import RepairOptions
    from evenhand.jobs.repair import run_repair

    run_job("repair", given, RepairOptions.of, run_repair, as_json=json_)


@app.command()
def synthesise(
    data: Annotated[str, typer.Argument(help="The real rows.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV or Parquet file.")],
    rows: Annotated[int, typer.Option(metavar="N", min=1, help="How many rows to make.")] = 1000,
    synthesiser: Annotated[str, typer.Option(metavar="NAME", help="trees, or ctgan if it is installed.")] = "trees",
    seed: o.Seed = None,
) -> None:
    """Make rows that look like the data, for seeds or monitor traffic."""
    from evenhand.api.synthesise import synthesise as make_rows
    from evenhand.tables.spreadsheet import write_table

    write_table([make_rows(data, rows, seed=seed, synthesiser=synthesiser)], out)
    say(f"Wrote {rows:,} rows to {out}")


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    model: Annotated[str | None, typer.Option(help="The model, if it has moved, is a URL, or was an object.")] = None,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="The data, if it has moved.")] = None,
    demographics: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The second table, if it has moved.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a URL: a config whose [http] to use.")
    ] = None,
    prepare: Annotated[
        str | None, typer.Option(metavar="MODULE:FUNCTION", help="The feature code, if it has moved or was an object.")
    ] = None,
    json_: o.Json = False,
) -> None:
    """Re-score a result's evidence and check its hashes."""
    from evenhand.config import load_config
    from evenhand.jobs.verify import verify_folder
    from evenhand.report.formats import printable

    checks = verify_folder(folder, model, data, load_config(config).http.given(), prepare, demographics)
    verified = all(held for held, _ in checks)
    if json_:
        say(json.dumps({"verified": verified, "checks": [{"held": held, "message": text} for held, text in checks]}))
    else:
        say("\n".join([*(printable(text) for _, text in checks), "Verified." if verified else "NOT verified."]))
    raise typer.Exit(Exit.DONE if verified else Exit.FAILED)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder.")],
    file: Annotated[Path, typer.Argument(help="The CSV file to write.")],
    findings: Annotated[bool, typer.Option("--findings", help="The search's findings instead.")] = False,
    indirect: Annotated[bool, typer.Option("--indirect", help="The flips against indirect twins instead.")] = False,
) -> None:
    """Write a result's flips as CSV that is safe to open in a spreadsheet."""
    from evenhand.results.result import load

    if findings and indirect:
        raise ConfigError("One file holds one table. Give --findings or --indirect, not both.")
    load(folder).export(file, "findings" if findings else "indirect_flips" if indirect else "flips")
    say(f"Wrote {file}")
