"""The repairs that train anew on more rows: a search's findings, or the twins of the training rows."""

from __future__ import annotations

import sys

import numpy as np
import pandas as pd

from evenhand.domain.twins import Twins
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.base import Model
from evenhand.models.prepared import unprepared
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample
from evenhand.progress import silent
from evenhand.repairs.neutralising import as_delivered
from evenhand.repairs.training import Unsuitable
from evenhand.repairs.training_set import Repaired, TrainingSet
from evenhand.repairs.voting import Vote
from evenhand.searching.needs import check_needs
from evenhand.searching.search import DEFAULT_BUDGET, fresh_findings
from evenhand.study.study import Study
from evenhand.study.subject import slices

_FAST_BUDGET = 400_000
_MIN_NETWORK_FINDINGS = 10_000
_MAX_FINDINGS = 30_000
_MAX_TWIN_ROWS = 400_000
_TWINS_PER_BLOCK = 1_000_000
_SPREAD_OUT = {"exploration": 0.7, "novelty": 1}  # training gains more from varied findings than from many


def retrain(training: TrainingSet) -> Repaired:
    """As in EIDIG and FIPSER. They add 5% of a far larger search, which is about as many rows as they train on."""
    study = training.study
    plan = study.plan
    training.trainer()  # so that a model which cannot be trained is turned down before the search
    if study.rule.kind == "values" or not len(study.space.free):
        raise Unsuitable("The vote needs classes to choose from, and columns besides the protected ones.")
    check_needs(training.search, study.subject)
    rng = training.rng("retrain")
    vote = Vote(study.space, plan.rows, training.truth, rng)
    rows = [plan.rows]
    outcomes = [training.outcomes]
    model = None
    searched = study
    added = 0
    for _ in range(training.spec.rounds):
        found = _findings(training, searched, rng)
        if not len(found):
            break
        added += len(found)
        their_twins, _ = _some_twins(plan.twins, found, 1, rng)
        labels = study.rule.by_class.names(vote(found))
        rows += [found, their_twins]
        outcomes += [labels, labels]
        model = as_delivered(study, training.fit(np.vstack(rows), pd.concat(outcomes)))
        searched = study.with_model(model)
    if model is None:
        raise Unsuitable("The search found nothing to add to the training rows.")
    note = f"Trained with {added:,} findings of {training.search.strategy}, and a twin of each."
    return Repaired(model=model, refitted=True, needs_protected=True, note=note)


def _findings(training: TrainingSet, searched: Study, rng: np.random.Generator) -> Rows:
    spec = training.search
    budget = spec.budget or (_FAST_BUDGET if searched.subject.fast else DEFAULT_BUDGET)
    parameters = _SPREAD_OUT | spec.set if spec.strategy == "frontier" else spec.set
    found = fresh_findings(searched, spec.changed(budget=budget, set=parameters), silent)
    # Only a network takes many more generated rows than real ones in its stride.
    least = 0 if training.study.subject.network is None else _MIN_NETWORK_FINDINGS
    wanted = int(np.clip(len(training.study.plan.rows) // 2, least, _MAX_FINDINGS))
    return np.asarray(found[subsample(len(found), wanted, rng)])


def add_twins(training: TrainingSet) -> Repaired:
    """Each twin is given its row's true outcome."""
    plan = training.study.plan
    affordable = 1 if _slows_with_rows_squared(unprepared(plan.model)) else max(1, _MAX_TWIN_ROWS // len(plan.rows) - 1)
    per_row = min(affordable, plan.twins.size - 1)
    added, owners = _some_twins(plan.twins, plan.rows, per_row, training.rng("twins"))
    outcomes = pd.concat([training.outcomes, training.outcomes.iloc[owners]])
    model = training.fit(np.vstack([plan.rows, added]), outcomes)
    return Repaired(model=as_delivered(training.study, model), refitted=True, needs_protected=True)


def _slows_with_rows_squared(model: Model) -> bool:
    if not isinstance(model, EstimatorModel) or "sklearn" not in sys.modules:
        return False
    from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
    from sklearn.svm import SVC, NuSVC

    return isinstance(model.final, SVC | NuSVC | GaussianProcessClassifier | GaussianProcessRegressor)


def _some_twins(twins: Twins, rows: Rows, per_row: int, rng: np.random.Generator) -> tuple[Rows, Array]:
    """`per_row` random twins of each row, and the row that each belongs to. The row itself makes up a shortfall."""
    picked = []
    owners = []
    for block in slices(len(rows), max(1, _TWINS_PER_BLOCK // twins.size)):
        grid, _ = twins.grid(rows[block])
        exists = grid.index[:, 1:] >= 0
        priority = rng.random(exists.shape) * exists
        slots = 1 + np.argsort(-priority, axis=1)[:, :per_row]
        slots[np.take_along_axis(grid.index, slots, axis=1) < 0] = 0
        in_block = np.repeat(np.arange(len(slots)), slots.shape[1])
        picked.append(grid.pick(in_block, slots.ravel()))
        owners.append(block.start + in_block)
    return np.vstack(picked), np.concatenate(owners)
