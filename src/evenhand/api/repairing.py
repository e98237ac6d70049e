"""Runs the repairs, and compares them on held-out rows."""

from __future__ import annotations

import io
from typing import Any

import cloudpickle
import joblib
import numpy as np

from evenhand.api.run import Run
from evenhand.config import Settings
from evenhand.errors import ConfigError, DataError, EvenhandError, did_you_mean, listing
from evenhand.measure.proxies import proxies
from evenhand.numerics.arrays import Array
from evenhand.progress import Progress, silent
from evenhand.repairs import judging
from evenhand.repairs.methods import METHODS, Repaired, Workshop, unrepaired
from evenhand.repairs.split import part, plan_with_holdout, training_study
from evenhand.repairs.training import Unsuitable
from evenhand.report.folder import check_destination
from evenhand.report.result import Result
from evenhand.study.study import Study, open_study, with_model
from evenhand.study.targets import true_decisions
from evenhand.workers.executor import thread_limit


def run_repair(settings: Settings, progress: Progress = silent) -> Result:
    names = list(METHODS) if settings.method in ([], ["all"]) else list(dict.fromkeys(settings.method))
    for name in (name for name in names if name not in METHODS):
        raise ConfigError(f"There is no repair method {name!r}. {did_you_mean(name, METHODS)}")
    if settings.out is not None:
        check_destination(settings.out, keep=settings.model)
    if settings.max_queries is not None:
        raise ConfigError("A repair cannot say beforehand how many queries it needs. Drop max_queries to run it.")
    plan, held = plan_with_holdout(settings)
    with thread_limit(settings.jobs, fast=False):
        whole = open_study(plan)
        truth, outcomes = _truth(whole)
        training, testing = (truth >= 0) & ~held, (truth >= 0) & held
        if len(np.unique(truth[training])) < 2:
            raise DataError(
                f"Every training row has the same {settings.target!r}. A repair needs rows of each outcome."
            )
        shop = Workshop(training_study(whole, training), truth[training], outcomes[training])
        trial = _Trial(shop, part(whole, testing, "held-out"), truth[testing], split=settings.holdout is None)
        run, repairs = Run("repair", whole), []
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
    plan, rule = study.plan, study.subject.rule
    target = plan.dataset.frame[plan.target].reset_index(drop=True)
    if rule.kind == "values" and target.dtype.kind in "iuf" and len(plan.outcomes) != 2:
        return np.where(target.isna(), -1, target.fillna(0) >= rule.cut), target
    truth = true_decisions(study)
    if truth is None:
        raise DataError(
            f"The target's values ({listing(plan.outcomes)}) are not the model's labels "
            f"({listing(rule.labels.values())}). Code the target as in training."
        )
    if rule.kind == "values" and target.dtype.kind in "iuf":
        return truth, target
    for outcome in plan.outcomes if rule.classes is None else []:
        rule.labels.setdefault(rule.code_of(outcome) or 0, outcome)
    return truth, rule.names(np.where(truth < 0, truth.max(), truth))


class _Trial:
    def __init__(self, shop: Workshop, holdout: Study, truth: Array, *, split: bool) -> None:
        self._shop, self._holdout, self._truth, self.split = shop, holdout, truth, split
        self.original, self._decisions = judging.assess(holdout, truth, None)
        self.refit: tuple[dict[str, Any], Array] | None = None
        self.files: dict[str, bytes] = {}

    def attempt(self, name: str) -> dict[str, Any]:
        try:
            repaired = METHODS[name](self._shop)
            file, content = _stored(name, repaired)
            # What is judged is the file, read back as a user would.
            figures, decisions = self._assess(content if file.endswith(".onnx") else joblib.load(io.BytesIO(content)))
            # The original may have seen rows that were split off just now, and would flatter itself on them.
            against_refit = self.split and repaired.refitted
            if against_refit and self.refit is None:
                self.refit = self._assess(unrepaired(self._shop).model)
        except (Unsuitable, EvenhandError) as why:
            return {"method": name, "model": None, "accepted": False, "applies": False, "reason": str(why)}
        reference, usual = self.refit if against_refit and self.refit else (self.original, self._decisions)
        loss = 100 * (reference["accuracy"] - figures["accuracy"])
        reason = judging.objection(loss, self._holdout.plan.settings.max_accuracy_loss, decisions, usual)
        self.files[file] = content
        return {
            "method": name,
            "model": file,
            "accepted": reason is None,
            "applies": True,
            "reason": reason,
            "note": self._shop.notes.get(name),
            "judged_against": "refit" if against_refit else "original",
            "accuracy_loss": loss,
            "needs_protected": repaired.needs_protected,
            **figures,
        }

    def _assess(self, model: Any) -> tuple[dict[str, Any], Array]:
        return judging.assess(with_model(self._holdout, model), self._truth, self._decisions)


def _stored(name: str, repaired: Repaired) -> tuple[str, bytes]:
    if isinstance(repaired.model, bytes):
        return f"{name}.onnx", repaired.model
    try:
        # joblib reads this too, and it carries along functions that exist only in the user's script.
        return f"{name}.joblib", cloudpickle.dumps(repaired.model)
    except Exception as error:
        raise Unsuitable(f"The repaired model cannot be saved ({error}).") from error
