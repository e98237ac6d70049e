"""`evenhand.audit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, config_from
from evenhand.config.jobs import AuditOptions
from evenhand.config.keys import OutputReading, SeedKind
from evenhand.jobs.audit import run_audit
from evenhand.jobs.ci_files import withdraw_verdicts
from evenhand.jobs.outputs import claiming_outputs
from evenhand.progress import only_if_long
from evenhand.results.result import Result


def audit(
    model: object = None,
    data: object = None,
    *,
    config: Place | None = None,
    protected: Columns | None = None,
    target: Column | None = None,
    id: Column | None = None,
    demographics: object = None,
    weight: Column | None = None,
    groups: TablesByColumn | None = None,
    min_group_rows: int | None = None,
    favourable: object = None,
    threshold: float | None = None,
    tolerance: float | str | None = None,
    bands: Mapping[str, float] | None = None,
    top: float | None = None,
    lower_is_better: bool | None = None,
    labels: Mapping[Any, str] | None = None,
    output: OutputReading | None = None,
    twins: TablesByColumn | None = None,
    inputs: Columns | None = None,
    prepare: Prepare | None = None,
    columns: TablesByColumn | None = None,
    constraints: Sequence[str] | None = None,
    read: Table | None = None,
    http: Table | None = None,
    max_rate: float | None = None,
    max_flips: int | None = None,
    baseline: Place | None = None,
    max_increase: float | None = None,
    min_impact_ratio: float | None = None,
    max_indirect_rate: float | None = None,
    limits: TablesByColumn | None = None,
    accept: str | Sequence[str] | None = None,
    junit: Place | None = None,
    markdown: Place | None = None,
    samples: int | None = None,
    max_queries: int | None = None,
    strategy: str | None = None,
    budget: int | None = None,
    time: float | None = None,
    seeds: SeedKind | None = None,
    n_seeds: int | None = None,
    set: Table | None = None,
    labels_only: bool | None = None,
    realistic: bool | None = None,
    synthesiser: object = None,
    out: Place | None = None,
    redact: bool | None = None,
    model_name: str | None = None,
    model_version: str | int | None = None,
    model_owner: str | None = None,
    resume: bool | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    fast_path: bool | None = None,
    device: str | None = None,
    cache: Place | None = None,
    **ignored: Never,
) -> Result:
    """Finds the real rows that would get another decision, how common that is, and more cases beyond the data.

    A keyword left at None takes the config's value, or else the default named here.

    Example:
        result = evenhand.audit(pipeline, frame, protected=["sex", "race"], target="income", max_rate=0.01)
        print(result)
        result.flips
        result.assert_passed()

    Args:
        model: A fitted object, a function, a file, "module:function" or a URL.
        data: A DataFrame, an array, or a CSV, Parquet, Excel or JSON Lines file.
        config: A TOML file with any of these options. Without it, no config is read.
        protected: The columns that twins change.
        target: The column with the true outcome. It is never a model input.
        id: The column that names each row in the output.
        demographics: A second table or file that holds the protected columns, joined on `id`.
        weight: The column with each row's sample weight.
        groups: For any protected column, its `reference` group, or the `probabilities` that stand in for it.
        min_group_rows: A smaller group is shown, but decides nothing. Default: 30.
        favourable: The decision that people want, or a list of several. It gives each flip a direction.
        threshold: The deployed cut-off on the score. Default: the model's own decision.
        tolerance: For a price or a limit: a twin flips if its output differs by more than this, such as "5%" or 250.
        bands: Each band of the score with its lower edge, from the lowest. Any change of band is a flip.
        top: Select this share of the real rows, such as 0.1. That fixes the cut-off.
        lower_is_better: The score is a risk or a price, and below the cut-off is favourable. False says the opposite.
        labels: Names for the decisions in what people read, such as {0: "decline", 1: "approve"}.
        output: How to read the model's output: "labels", "probabilities", "logits" or "values". Default: as the model
            records or shows.
        twins: For each protected column, its `values`, `within`, `links`, `ignore`, `one_hot` or `shifts`.
        inputs: The columns that the model takes, in order. Default: those that it names.
        prepare: Your feature code, or its "module:function": from raw rows to the model's inputs. Every twin goes
            through it, and `inputs` then names the raw columns.
        columns: For any column, its `type`, `values`, `min` or `max`. Default: as in the data.
        constraints: Rules that every generated row must keep.
        read: How to read a file, such as its `encoding`, `delimiter` or `sheet`. Default: as the file shows.
        http: How to talk to a URL, such as its `protocol`, `batch` or `rate`.
        max_rate: Gate: the highest flip rate, such as 0.01.
        max_flips: Gate: the most real rows that may flip.
        baseline: Gate: the folder of an earlier audit to compare with.
        max_increase: Gate: the rise in the rate that is allowed over the baseline. Default: 0.01.
        min_impact_ratio: Gate: the lowest ratio of a group's approval rate to the reference group's, such as 0.8.
        max_indirect_rate: Gate: the highest share of real rows that may flip against an indirect twin.
        limits: Gate: for any protected column, its own value for any of these limits.
        accept: Gate: the doubts that you have checked and accept, by the names that the output gives.
        junit: A file for the gate's checks as JUnit XML.
        markdown: A file for a summary in Markdown.
        samples: Uniform rows for the domain rate. Default: 100,000; 0 skips it.
        max_queries: Refuse to start if the whole audit could need more.
        strategy: The search method. Default: "frontier".
        budget: The search's queries. Default: 50,000; 0 skips it.
        time: Stop the search after this many seconds.
        seeds: Where the search starts. Default: as in the method's paper.
        n_seeds: How many seeds. Default: the paper's number, scaled to the budget.
        set: The search method's own parameters.
        labels_only: Hide scores and gradients from the search.
        realistic: Keep the search to plausible rows. Default: yes, given enough real rows.
        synthesiser: For synthetic seeds: "trees" (default), "ctgan", or a fitted object with `sample(rows)`.
        out: The result folder. Default: nothing is written.
        redact: Leave individual rows out of everything written.
        model_name: The model's name, for the report.
        model_version: Its version.
        model_owner: The person or team that answers for it.
        resume: Go on with a killed run that had the same `out`.
        cluster: The address of a Dask scheduler.
        seed: The random seed. Default: 0.
        jobs: The cores to use; 1 means one thread.
        fast_path: With False, the model answers every row itself.
        device: Where a PyTorch model runs. Default: "cpu".
        cache: A file that keeps a URL's answers, so that no run pays twice.
        ignored: Another job's keyword raises a warning, and an unknown one raises ConfigError.
    """
    withdraw_verdicts(config, {"junit": junit, "markdown": markdown})
    with claiming_outputs("audit", config_from("audit", locals())) as settled:
        return run_audit(AuditOptions.of(settled), only_if_long())
