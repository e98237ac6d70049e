"""The five repairs. Each sees only the training rows."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.cores.network import Network
from evenhand.cores.onnx_export import to_onnx
from evenhand.errors import EvenhandError
from evenhand.models.adapters.booster_model import BoosterModel
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.function import FunctionModel
from evenhand.models.adapters.onnx import OnnxModel
from evenhand.models.adapters.torch import TorchModel
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream, subsample
from evenhand.progress import silent
from evenhand.repairs.training import Unsuitable, bare_network, module_as_onnx, trainer_of
from evenhand.repairs.variants import Variants
from evenhand.repairs.voting import Vote
from evenhand.searching.neurons import clamped
from evenhand.searching.search import DEFAULT_BUDGET, fresh_findings
from evenhand.searching.tracing import trace_neurons
from evenhand.study.study import Study, with_model

_FAST_BUDGET = 400_000
_MIN_FINDINGS = 10_000
_MAX_FINDINGS = 30_000
_MAX_TWIN_ROWS = 400_000
_SEARCH = {"exploration": 0.7, "novelty": 1}


class Repaired(NamedTuple):
    model: Any  # the bytes of an ONNX file, or a model object
    refitted: bool
    needs_protected: bool


@dataclass
class TrainingSet:
    study: Study  # of the training rows alone
    truth: Array
    outcomes: pd.Series[Any]  # the same, as the model's own labels or values
    notes: dict[str, str] = field(default_factory=dict)

    def rng(self, purpose: str = "training") -> np.random.Generator:
        return stream(self.study.plan.settings.seed, purpose)

    def fit(self, rows: Rows, outcomes: pd.Series[Any]) -> Any:
        plan = self.study.plan
        train = trainer_of(self.study, self.rng)
        try:
            return train(plan.schema.decode(rows, plan.inputs), outcomes.reset_index(drop=True))
        except Exception as error:
            reason = " ".join(str(error).split())[:300]
            raise Unsuitable(
                f"Training failed ({type(error).__name__}: {reason}). Pass your own with --train."
            ) from error

    @cached_property
    def variants(self) -> Variants:
        return Variants.of(self.study.plan)


def portable(model: Any) -> Any:
    return to_onnx(model) if isinstance(model, Network) else model


def unrepaired(training: TrainingSet) -> Repaired:
    return Repaired(portable(training.fit(training.study.plan.rows, training.outcomes)), True, True)


def retrain(training: TrainingSet) -> Repaired:
    """The papers' method. They add 5% of a far larger search, which is about as many rows as they train on."""
    study = training.study
    rng = training.rng("retrain")
    plan = study.plan
    rule = study.subject.rule
    current = training.study
    trainer_of(study, training.rng)
    if rule.kind == "values" or not len(study.space.free):
        raise Unsuitable("The vote needs classes to choose from, and columns besides the protected ones.")
    vote = Vote(study.space, plan.rows, training.truth, rng)
    rows = [plan.rows]
    outcomes = [training.outcomes]
    model = None
    for _ in range(plan.settings.rounds):
        budget = plan.settings.budget or (_FAST_BUDGET if current.subject.fast else DEFAULT_BUDGET)
        found = fresh_findings(current, "frontier", budget, silent, parameters=_SEARCH)
        if not len(found):
            break
        # Only a network takes many more generated rows than real ones in its stride.
        least = _MIN_FINDINGS if study.subject.network is not None else 0
        found = found[subsample(len(found), int(np.clip(len(plan.rows) // 2, least, _MAX_FINDINGS)), rng)]
        rows += [found, _some_twins(study, found, 1, rng)[0]]
        outcomes += [rule.names(vote(found))] * 2
        model = portable(training.fit(np.vstack(rows), pd.concat(outcomes)))
        current = with_model(study, model)
    if model is None:
        raise Unsuitable("The search found nothing to add to the training rows.")
    return Repaired(model, True, True)


def _some_twins(study: Study, rows: Rows, most: int, rng: np.random.Generator) -> tuple[Rows, Array]:
    """Up to `most` twins of each row (the row again, if it has none), and the row that each belongs to."""
    twins = []
    owners = []
    size = max(1, 1_000_000 // study.plan.twins.size)
    for start in range(0, len(rows), size):
        grid, _ = study.plan.twins.grid(rows[start : start + size])
        slots = 1 + np.argsort(-rng.random(grid.index[:, 1:].shape) * (grid.index[:, 1:] >= 0), axis=1)[:, :most]
        slots = np.where(np.take_along_axis(grid.index, slots, axis=1) >= 0, slots, 0)
        at = np.repeat(np.arange(len(slots)), slots.shape[1])
        twins.append(grid.pick(at, slots.ravel()))
        owners.append(start + at)
    return np.vstack(twins), np.concatenate(owners)


def twins(training: TrainingSet) -> Repaired:
    rows = training.study.plan.rows
    quadratic = training.study.plan.model.description.startswith(("SVC", "NuSVC", "GaussianProcess"))
    most = 1 if quadratic else min(max(1, _MAX_TWIN_ROWS // len(rows) - 1), training.study.plan.twins.size - 1)
    added, owners = _some_twins(training.study, rows, most, training.rng("twins"))
    model = training.fit(np.vstack([rows, added]), pd.concat([training.outcomes, training.outcomes.iloc[owners]]))
    return Repaired(portable(model), True, True)


def blind(training: TrainingSet) -> Repaired:
    variant = training.variants.commonest()
    refitted = True
    try:
        model = training.fit(variant.first_of(training.study.plan.rows), training.outcomes)
    except Unsuitable as why:
        model = _original(training.study)
        refitted = False
        training.notes["blind"] = f"Not refitted. {why}"
    return Repaired(_wrapped(training, variant, model), refitted, False)


def average(training: TrainingSet) -> Repaired:
    if not training.study.subject.gives_scores:
        raise Unsuitable("The model gives only labels, so there are no scores to average.")
    return Repaired(_wrapped(training, training.variants, _original(training.study)), False, False)


def _original(study: Study) -> Any:
    """The model in the form that it can be stored in."""
    model = study.plan.model
    plan = study.plan
    if isinstance(model, EstimatorModel | BoosterModel | FunctionModel | OnnxModel) and bare_network(study) is None:
        return next(
            getattr(model, name) for name in ("estimator", "booster", "function", "content") if hasattr(model, name)
        )
    if isinstance(model, TorchModel) and bare_network(study) is None:
        return module_as_onnx(model, np.zeros((2, len(plan.inputs))))
    return bare_network(study) or plan.loaded.source or plan.settings.model


def _wrapped(training: TrainingSet, variants: Variants, model: Any) -> Any:
    if isinstance(model, Network):
        return variants.around_network(model)
    study = training.study
    cut = None
    rule = study.subject.rule
    original = study.plan.model
    if rule.kind == "probabilities" and (
        len(variants.table) > 1 or original.scores_decide or not original.separate_scores
    ):
        cut = _own_cut(study)
    options: dict[str, Any] = (
        {"http": study.plan.settings.http.model_dump(exclude_unset=True)} if original.remote else {}
    )
    if isinstance(given := study.plan.settings.data, np.ndarray):
        options["data"] = given[:0].copy()  # tells a function's adapter to pass it arrays
    return variants.around(model, options, None if rule.kind == "values" else rule.classes, cut)


def _own_cut(study: Study) -> float:
    """Where a model that tunes its own cut-off on class 1 has put it."""
    subject = study.subject
    rule = study.subject.rule
    if subject.cost == 1 or len(rule.labels) != 2:
        return 0.5
    decisions, scores = subject.ask(study.plan.rows[:5000])
    assert scores is not None
    chances = 1 - scores if rule.favoured == 0 else scores
    return float(chances[decisions == 0].max(initial=0) + chances[decisions == 1].min(initial=1)) / 2


def neurons(training: TrainingSet) -> Repaired:
    study = training.study
    model = training.study.plan.model
    try:
        found = trace_neurons(study, silent)
    except EvenhandError as error:
        raise Unsuitable(str(error).partition(". ")[0] + ".") from error
    if not found["mitigations"] or study.subject.network is None:
        raise Unsuitable("No neuron's clamp narrows the spread of scores at a cost of under 5 points of accuracy.")
    best = min(found["mitigations"], key=lambda each: each["chosen_bins"])
    training.notes["neurons"] = f"Neuron {best['neuron']} of hidden layer {found['layer']} is clamped {best['clamp']}."
    network = clamped(study.subject.network, found["layer"] - 1, best["neuron"] - 1, best["value"])
    if not isinstance(model, EstimatorModel):
        return Repaired(to_onnx(network), False, True)
    changed = EstimatorModel(copy.deepcopy(model.estimator))
    layer = network.layers[found["layer"]]
    changed.final.coefs_[found["layer"]][:] = layer.weights
    changed.final.intercepts_[found["layer"]][:] = layer.bias
    return Repaired(changed.estimator, False, True)


REPAIRS: dict[str, Callable[[TrainingSet], Repaired]] = {
    "retrain": retrain,
    "twins": twins,
    "blind": blind,
    "average": average,
    "neurons": neurons,
}
