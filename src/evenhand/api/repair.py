"""`evenhand.repair`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, Train, config_from
from evenhand.config.jobs import RepairOptions
from evenhand.config.keys import OutputReading, SeedKind
from evenhand.jobs.outputs import claiming_outputs
from evenhand.jobs.repair import run_repair
from evenhand.progress import only_if_long
from evenhand.results.result import Result


def repair(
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
    method: str | Sequence[str] | None = None,
    holdout: object = None,
    train: Train | str | None = None,
    rounds: int | None = None,
    max_accuracy_loss: float | None = None,
    samples: int | None = None,
    strategy: str | None = None,
    budget: int | None = None,
    time: float | None = None,
    seeds: SeedKind | None = None,
    n_seeds: int | None = None,
    set: Table | None = None,
    labels_only: bool | None = None,
    realistic: bool | None = None,
    synthesiser: object = None,
    prove: bool | None = None,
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
    """Repairs the model in several ways, and compares them on rows that the repairs never see.

    Example:
        result = evenhand.repair(pipeline, frame, protected="sex", target="income", method=["blind", "average"])
        print(result)
        repaired = result.model()

    Args:
        data: The rows to train on.
        target: The column with the true outcome. A repair needs it.
        method: Any of "retrain", "twins", "blind", "average", "neurons" and "drop". Default: the first five, and
            "drop" where an attribute has `shifts`.
        holdout: The rows to judge on. Default: 30% of `data`.
        train: Your own training function, from inputs and outcomes to a model; or "module:function".
        rounds: Rounds of search and training, for "retrain". Default: 1.
        max_accuracy_loss: Reject a repair that loses more points of accuracy than this. Default: 2.
        samples: Uniform rows for each model's domain rate. Default: up to 20,000.
        strategy: The search whose findings "retrain" adds. `seeds`, `n_seeds`, `set`, `labels_only`, `realistic` and
            `synthesiser` are also for that search, as in `search`. Default: "frontier".
        budget: The queries for each search of "retrain" and "neurons".
        prove: Also prove the recommended repair, as `prove` would. The figures are in `result.proof`.
        time: Stop each search, and the proof, after this many seconds.

    The other keywords are as in `audit`.
    """
    with claiming_outputs("repair", config_from("repair", locals())) as settled:
        return run_repair(RepairOptions.of(settled), only_if_long())
