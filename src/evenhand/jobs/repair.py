"""Runs the repairs, and compares them on held-out rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.jobs import DEFAULT_PROOF_SECONDS, RepairOptions
from evenhand.errors import ConfigError, DataError
from evenhand.jobs.prove import prove_study, study_to_prove
from evenhand.jobs.run import Run
from evenhand.measure.figures.proxies import proxies
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import weigh_nothing
from evenhand.progress import Progress, silent
from evenhand.repairs.comparison import Comparison, read_back
from evenhand.repairs.disparities import Disparities, check_options
from evenhand.repairs.judging import Judge, is_judged_by_error, recommend
from evenhand.repairs.methods import DROP, RETRAIN, named_methods, unread_attributes, usual_methods
from evenhand.repairs.outcomes import true_outcomes
from evenhand.repairs.split import judging_study, plan_with_holdout, training_study
from evenhand.repairs.training_set import TrainingSet
from evenhand.results.result import Result
from evenhand.searching.needs import method_of
from evenhand.study.plan import Plan
from evenhand.study.study import Study, open_study
from evenhand.study.targets import UNKNOWN, true_values
from evenhand.summary.proof import Proof
from evenhand.summary.repairs import Holdout
from evenhand.summary.whole import Sections
from evenhand.workers.executor import thread_limit


def run_repair(options: RepairOptions, progress: Progress = silent) -> Result:
    named = named_methods(options.repair.method)
    if options.max_queries is not None:
        raise ConfigError("A repair cannot say beforehand how many queries it needs. Drop max_queries to run it.")
    plan, held_out = plan_with_holdout(options.setup, options.repair.holdout)
    split = options.repair.holdout is None
    methods = named or usual_methods(plan)
    search = options.search
    if RETRAIN in methods:
        method_of(search)  # so that a wrong name is refused before any training
    if DROP in methods:
        check_options(plan)
    with thread_limit(plan.setup.jobs):
        study = open_study(plan)
        truth, outcomes = true_outcomes(study)
        for_training = (truth != UNKNOWN) & ~held_out
        for_judging = (truth != UNKNOWN) & held_out
        values = true_values(study)
        if values is None and plan.setup.tolerance is not None:
            raise DataError(
                f"Under a tolerance, a repair is judged by its error, and the target {plan.setup.target!r} holds no "
                "numbers. Name the column that the model predicts."
            )
        if _has_one_outcome(study, truth[for_training], outcomes[for_training]):
            raise DataError(
                f"Every training row has the same {plan.setup.target!r}. A repair needs rows of each outcome."
            )
        training = TrainingSet(
            study=training_study(study, for_training),
            truth=truth[for_training],
            outcomes=outcomes[for_training],
            spec=options.repair,
            search=search,
            split=split,
        )
        held_out_values = None if values is None else values[for_judging]
        holdout = judging_study(study, for_judging)
        if weigh_nothing(for_judging, plan.weights_of(plan.rows)):
            raise DataError("Every held-out row has the weight 0, so no repair can be judged. Hold out other rows.")
        disparities = Disparities(holdout) if DROP in methods else None
        judge = Judge(truth[for_judging], held_out_values, options.samples, search.time, disparities)
        comparison = Comparison(training, holdout, judge)
        run = Run("repair", options, study)
        run.warnings += comparison.warnings()
        repairs = []
        with run.keeping_partial_results():
            for done, method in enumerate(methods):
                progress("Repairs", done, len(methods))
                repairs.append(comparison.attempt(method))
    sections: Sections = {
        "repairs": repairs,
        "recommended": recommend(repairs, comparison.original, comparison.refit),
        "original": comparison.original,
        "refit": comparison.refit,
        "holdout": _holdout_record(plan, for_judging, for_training, split=split),
        "proxies": proxies(plan.schema, plan.twins, plan.rows[for_training]),
    }
    if options.prove and run.interruption is None:
        chosen = [each["model"] for each in repairs if each["applies"] and each["method"] == sections["recommended"]]
        try:
            if not chosen:
                raise ConfigError("No repair is recommended, so there is nothing to prove.")
            model = read_back(chosen[0], comparison.files[chosen[0]])
            sections["proof"] = _proof_of(model, study, holdout, options, run, progress)
        except ConfigError as why:  # the repairs are worth keeping without it
            run.warnings.append(Notice("unproved", str(why)))
    return run.finish(sections, files=comparison.files)


def _proof_of(
    model: object, study: Study, holdout: Study, options: RepairOptions, run: Run, progress: Progress
) -> Proof:
    """Over the domain of all rows, but by the decision as it was judged: `top` takes its cut-off from held-out ones."""
    whole = study_to_prove(study.with_model(model).plan)
    as_judged = replace(whole, subject=replace(whole.subject, rule=holdout.with_model(model).rule))
    seconds = options.search.time or DEFAULT_PROOF_SECONDS
    return prove_study(as_judged, run, seconds, options.run.cluster, progress).proof


def _holdout_record(plan: Plan, for_judging: Array, for_training: Array, *, split: bool) -> Holdout:
    record: Holdout = {"rows": int(for_judging.sum()), "training_rows": int(for_training.sum()), "split": split}
    if plan.setup.weight is not None:
        record["weighted"] = True
    if unread := unread_attributes(plan):
        record["unread"] = unread
    return record


def _has_one_outcome(study: Study, truth: Array, outcomes: pd.Series[Any]) -> bool:
    return (outcomes.nunique() if is_judged_by_error(study) else len(np.unique(truth))) < 2
