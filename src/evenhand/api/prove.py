"""`evenhand.prove`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Never

from evenhand.api.keywords import Column, Columns, Place, Prepare, Table, TablesByColumn, config_from
from evenhand.config.jobs import ProveOptions
from evenhand.config.keys import OutputReading
from evenhand.jobs.ci_files import withdraw_verdicts
from evenhand.jobs.outputs import claiming_outputs
from evenhand.jobs.prove import run_prove
from evenhand.progress import only_if_long
from evenhand.results.result import Result


def prove(
    model: object = None,
    data: object = None,
    *,
    config: Place | None = None,
    protected: Columns | None = None,
    target: Column | None = None,
    id: Column | None = None,
    demographics: object = None,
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
    read: Table | None = None,
    time: float | None = None,
    max_flips: int | None = None,
    max_gap: float | None = None,
    max_rate: float | None = None,
    limits: TablesByColumn | None = None,
    accept: str | Sequence[str] | None = None,
    junit: Place | None = None,
    markdown: Place | None = None,
    out: Place | None = None,
    redact: bool | None = None,
    model_name: str | None = None,
    model_version: str | int | None = None,
    model_owner: str | None = None,
    cluster: str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    **ignored: Never,
) -> Result:
    """Proves, for every row of the domain: whether any flips, the largest gap between twins, and bounds on the rate.

    It reads trees, forests, boosters, linear models and ReLU networks, alone or in a Pipeline. For anything else it
    raises ConfigError, and names the cause. See docs/proofs.md.

    Example:
        result = evenhand.prove(pipeline, frame, protected="sex", target="income", time=60, max_gap=0.5)
        result.proof["verdict"]
        result.witnesses

    Args:
        data: Real rows, for the domain. It may be left out if `columns` describes every input.
        time: How many seconds to go on tightening the bounds. They hold whenever it stops. Default: 60.
        max_flips: With 0, the gate passes only if no row of the domain flips.
        max_gap: The largest gap that the gate allows, in the unit in which the model adds up, such as log-odds.
        max_rate: The largest share of the domain that the gate allows to flip.

    The other keywords are as in `audit`.
    """
    withdraw_verdicts(config, {"junit": junit, "markdown": markdown})
    with claiming_outputs("prove", config_from("prove", locals())) as settled:
        return run_prove(ProveOptions.of(settled), only_if_long())
