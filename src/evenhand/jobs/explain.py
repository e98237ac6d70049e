"""Explanations: one person beside their twins, or the neurons behind a network's flips."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.config import Settings, settle
from evenhand.config.reading import ConfigPath
from evenhand.errors import ConfigError, DataError
from evenhand.jobs.run import Run
from evenhand.measure.flips import judge
from evenhand.progress import Progress, silent
from evenhand.results.result import Result
from evenhand.searching.tracing import trace_neurons
from evenhand.study.plan import Plan, make_plan
from evenhand.study.study import Study, for_frame, open_study
from evenhand.values import plain, spelling
from evenhand.workers.executor import thread_limit

_PROBE_ROWS = 50


def run_explain(settings: Settings, progress: Progress = silent) -> Result:
    if settings.row is None and not settings.neurons:
        raise ConfigError("Say what to explain: --row ID for one person, or --neurons for a network's neurons.")
    if settings.row is not None and settings.redact and settings.out is not None:
        raise ConfigError("An explanation of one row cannot be saved redacted. Drop --out, or redact in the config.")
    plan = make_plan(settings)
    with thread_limit(settings.jobs, fast=False):
        study = open_study(plan, _PROBE_ROWS, generates=settings.neurons)
        sections = {}
        if settings.row is not None:
            sections["person"] = _person(study, settings.row)
        if settings.neurons:
            sections["neurons"] = trace_neurons(study, progress)
    return Run("explain", study).finish(sections)


def _find(plan: Plan, wanted: Any) -> Any:
    """The one row with this id; without an id column, at this position, counted from 0."""
    dataset = plan.dataset
    name = plan.settings.id
    found = []
    first = 0
    for number in range(dataset.file.partitions if dataset.file else 1):
        frame = dataset.partition(number)
        if name is None:
            names = np.arange(first, first + len(frame)).astype(str)
        else:
            names = frame[plan.schema.columns[plan.schema.names.index(name)].label].map(spelling).to_numpy()
        found += [frame.iloc[[at]] for at in np.flatnonzero(names == spelling(wanted))[:2]]
        first += len(frame)
    if len(found) > 1:
        raise DataError(f"Several rows have {name} {wanted!r}. Name a column of unique ids with --id.")
    if not found:
        remedy = (
            f"Check the column {name!r}." if name else f"Rows count from 0 to {first - 1:,}; for ids, give --id COLUMN."
        )
        raise DataError(f"There is no row {wanted!r}. {remedy}")
    return found[0]


def _person(study: Study, wanted: Any) -> dict[str, Any]:
    frame = _find(study.plan, wanted)
    twins = study.plan.twins
    subject, rows = for_frame(study, frame)
    verdicts = judge(subject, twins, rows)
    columns = subject.schema.columns
    grid = verdicts.grid
    decisions, scores = verdicts.answers.take(0)

    def answer(slot: int) -> dict[str, Any]:
        return {
            "decision": subject.rule.labels[int(decisions[slot])],
            "score": None if scores is None else float(scores[slot]),
        }

    own = {column.name: plain(frame[column.label].iloc[0]) for column in columns}
    listed = []
    for slot in sorted(np.flatnonzero(grid.index[0] >= 0)[1:], key=lambda slot: verdicts.changes[slot].sum()):
        values = {
            columns[at].name: columns[at].value_of(code)
            for at, code in zip(grid.columns, grid.table[grid.index[0, slot]], strict=True)
        }
        changed = {name: value for name, value in values.items() if value != own[name]}
        listed.append({"changed": changed, **answer(slot), "differs": bool(verdicts.differing[0, slot])})
    return {"id": plain(wanted), "row": own, **answer(0), "flipped": bool(verdicts.flipped[0]), "twins": listed}


def explain(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """With `row=ID`, one person beside their twins. With `neurons=True`, the layer and neurons behind the flips."""
    return run_explain(settle(config, model=model, data=data, **options))
