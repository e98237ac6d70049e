"""`evenhand.explain`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, config_from
from evenhand.config.jobs import ExplainOptions
from evenhand.config.keys import OutputReading
from evenhand.jobs.explain import run_explain
from evenhand.jobs.outputs import claiming_outputs
from evenhand.results.result import Result


def explain(
    model: object = None,
    data: object = None,
    *,
    row: object = None,
    neurons: bool | None = None,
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
    budget: int | None = None,
    time: float | None = None,
    out: Place | None = None,
    redact: bool | None = None,
    model_name: str | None = None,
    model_version: str | int | None = None,
    model_owner: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    fast_path: bool | None = None,
    device: str | None = None,
    cache: Place | None = None,
    **ignored: Never,
) -> Result:
    """Shows one person beside their twins, or the neurons behind a network's flips.

    Example:
        result = evenhand.explain(pipeline, frame, protected=["sex", "race"], target="income", row=3)
        print(result)

    Args:
        row: The person: a value of the `id` column or, without one, a position counted from 0.
        neurons: With True, find the layer and the neurons of a dense network that most affect its flips.
        budget: The queries for the search that `neurons` starts from.
        time: Stop that search after this many seconds.

    The other keywords are as in `audit`.
    """
    with claiming_outputs("explain", config_from("explain", locals())) as settled:
        return run_explain(ExplainOptions.of(settled))
