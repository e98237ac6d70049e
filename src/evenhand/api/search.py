"""`evenhand.search`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, config_from
from evenhand.config.jobs import SearchOptions
from evenhand.config.keys import OutputReading, SeedKind
from evenhand.jobs.outputs import claiming_outputs
from evenhand.jobs.search import run_search
from evenhand.progress import only_if_long
from evenhand.results.result import Result


def search(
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
    strategy: str | None = None,
    budget: int | None = None,
    time: float | None = None,
    seeds: SeedKind | None = None,
    n_seeds: int | None = None,
    set: Table | None = None,
    labels_only: bool | None = None,
    realistic: bool | None = None,
    synthesiser: object = None,
    max_queries: int | None = None,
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
    """Generates rows that flip, with one search method.

    Example:
        result = evenhand.search(pipeline, frame, protected="sex", target="income", strategy="aequitas", budget=5000)
        result.findings

    Args:
        data: Real rows, for the domain and the seeds. It may be left out if `columns` describes every input.
        strategy: The method: see docs/search.md. Default: "frontier".
        budget: The most queries, set-up checks included. Default: 50,000 for a URL or a method that has no end.
        time: Stop after this many seconds.
        seeds: Where the search starts. Default: as in the method's paper.
        n_seeds: How many seeds. Default: the paper's number, scaled to the budget.
        set: The method's own parameters, such as `{"local_steps": 100}`.
        labels_only: Hide scores and gradients from the method.
        realistic: Keep to plausible rows. Default: no.
        max_queries: Also limits the queries. The lower of this and `budget` holds.

    The other keywords are as in `audit`.
    """
    with claiming_outputs("search", config_from("search", locals())) as settled:
        return run_search(SearchOptions.of(settled), only_if_long())
