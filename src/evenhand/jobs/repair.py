"""Runs the repairs, and compares them on held-out rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.config import Settings, settle
from evenhand.config.reading import ConfigPath
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.jobs.run import Run
from evenhand.measure.proxies import proxies
from evenhand.numerics.arrays import Array
from evenhand.progress import Progress, silent
from evenhand.repairs import judging
from evenhand.repairs.comparison import _Trial
from evenhand.repairs.methods import REPAIRS, TrainingSet
from evenhand.repairs.split import part, plan_with_holdout, training_study
from evenhand.results.folder import check_destination
from evenhand.results.result import Result
from evenhand.study.study import Study, open_study
from evenhand.study.targets import true_decisions
from evenhand.workers.executor import thread_limit


def run_repair(settings: Settings, progress: Progress = silent) -> Result:
    names = list(REPAIRS) if settings.method in ([], ["all"]) else list(dict.fromkeys(settings.method))
    for name in (name for name in names if name not in REPAIRS):
        raise ConfigError(f"There is no repair method {name!r}. {did_you_mean(name, REPAIRS)}")
    if settings.out is not None:
        check_destination(settings.out, keep=settings.model)
    if settings.max_queries is not None:
        raise ConfigError("A repair cannot say beforehand how many queries it needs. Drop max_queries to run it.")
    plan, held = plan_with_holdout(settings)
    with thread_limit(settings.jobs, fast=False):
        whole = open_study(plan)
        truth, outcomes = _truth(whole)
        training = (truth >= 0) & ~held
        testing = (truth >= 0) & held
        if len(np.unique(truth[training])) < 2:
            raise DataError(
                f"Every training row has the same {settings.target!r}. A repair needs rows of each outcome."
            )
        training_set = TrainingSet(training_study(whole, training), truth[training], outcomes[training])
        trial = _Trial(training_set, part(whole, testing, "held-out"), truth[testing], split=settings.holdout is None)
        run = Run("repair", whole)
        repairs = []
        with run.keeping_partial_results():
            for done, name in enumerate(names):
                progress("Repairs", done, len(names))
                repairs.append(trial.attempt(name))
    sections = {
        "repairs": repairs,
        "recommended": judging.recommend(repairs, trial.original["flips"]["flipped"]),
        "original": trial.original,
        "refit": trial.refit and trial.refit[0],
        "holdout": {"rows": int(testing.sum()), "training_rows": int(training.sum()), "split": trial.split},
        "proxies": proxies(plan.schema, plan.twins, plan.rows[training]),
    }
    return run.finish(sections, files=trial.files)


def _truth(study: Study) -> tuple[Array, Any]:
    """The right decision for each row, or -1; and the outcome to train on."""
    plan = study.plan
    rule = study.subject.rule
    target = plan.dataset.frame[plan.target].reset_index(drop=True)
    if rule.kind == "values" and target.dtype.kind in "iuf" and len(plan.target_values) != 2:
        return np.where(target.isna(), -1, target.fillna(0) >= rule.cut), target
    truth = true_decisions(study)
    if truth is None:
        raise DataError(
            f"The target's values ({listing(plan.target_values)}) are not the model's labels "
            f"({listing(rule.labels.values())}). Code the target as in training."
        )
    if rule.kind == "values" and target.dtype.kind in "iuf":
        return truth, target
    for outcome in plan.target_values if rule.classes is None else []:
        rule.labels.setdefault(rule.code_of(outcome) or 0, outcome)
    return truth, rule.names(np.where(truth < 0, truth.max(), truth))


def repair(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Try repairs on `data`, and compare them on `holdout`, or on a part of the data that they do not see.

    The usual options are `protected`, `target`, `holdout` and `method`. `result.model()` is the recommended one.
    """
    return run_repair(settle(config, model=model, data=data, **options))
