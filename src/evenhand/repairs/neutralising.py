"""The repairs that never let the model see a row's own protected values, so that no twin can differ."""

from __future__ import annotations

import numpy as np

from evenhand.config.secrets import names_a_credential
from evenhand.cores.network import Network
from evenhand.errors import ConfigError
from evenhand.models.adapters.booster_model import BoosterModel
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.function import FunctionModel
from evenhand.models.adapters.onnx import OnnxModel
from evenhand.models.adapters.torch import TorchModel
from evenhand.models.prepared import PreparedModel, unprepared
from evenhand.repairs.stored import Neutralised, StoredOptions
from evenhand.repairs.torch_training import module_as_onnx
from evenhand.repairs.training import Unsuitable, bare_network
from evenhand.repairs.training_set import Repaired, TrainingSet, portable
from evenhand.repairs.variants import Variants
from evenhand.study.plan import Plan
from evenhand.study.study import Study

_CUT_ROWS = 5_000


def blind(training: TrainingSet) -> Repaired:
    """Everyone is given the commonest protected values, in training and afterwards."""
    study = training.study
    variant = training.variants.commonest()
    try:
        model = training.fit_frame(variant.first_of(study.plan.rows), training.outcomes)
    except Unsuitable as why:
        wrapped = _wrapped(study, variant, _storable_original(study))
        return Repaired(
            model=wrapped, refitted=False, needs_protected=variant.need_protected, note=f"Not refitted. {why}"
        )
    return Repaired(model=_wrapped(study, variant, model), refitted=True, needs_protected=variant.need_protected)


def average(training: TrainingSet) -> Repaired:
    """Everyone is given the mean of their scores under all protected values."""
    study = training.study
    if not study.subject.gives_scores:
        raise Unsuitable("The model gives only labels, so there are no scores to average.")
    wrapped = _wrapped(study, training.variants, _storable_original(study))
    return Repaired(model=wrapped, refitted=False, needs_protected=training.variants.need_protected)


def _storable_original(study: Study) -> object:
    plan = study.plan
    if (network := bare_network(study)) is not None:
        return network
    match model := unprepared(plan.model):
        case EstimatorModel():
            return model.estimator
        case BoosterModel():
            return model.booster
        case FunctionModel():
            return model.function
        case OnnxModel():
            return model.content
        case TorchModel():
            inputs = plan.schema.decode(study.probe.rows, plan.inputs)
            width = (plan.model.features(inputs) if isinstance(plan.model, PreparedModel) else inputs).shape[1]
            return module_as_onnx(model, np.zeros((2, width)))
    return plan.loaded.source or plan.setup.model


def as_delivered(study: Study, refitted: object) -> object:
    """A refitted model that takes the same columns as the original: with `prepare`, the raw ones."""
    if isinstance(study.plan.model, PreparedModel):
        return _wrapped(study, Variants.none(study.plan), refitted)
    return portable(refitted)


def _wrapped(study: Study, variants: Variants, model: object) -> object:
    original = study.plan.model
    # An ONNX file can hold neither the user's code nor a link that works row by row.
    if isinstance(model, Network) and not variants.row_links and not isinstance(original, PreparedModel):
        return variants.around_network(model)
    return as_stored(study, variants, model)


def as_stored(study: Study, variants: Variants, model: object) -> Neutralised:
    """The model behind the variants, taking the same raw rows as the original."""
    original = study.plan.model
    # A model's own `predict` can be left to decide only where there is one variant, and so nothing to average.
    leaves_deciding = len(variants.table) == 1 and original.separate_scores and not original.scores_decide
    cut = _own_cut(study) if study.rule.kind == "probabilities" and not leaves_deciding else None
    classes = None if study.rule.kind == "values" else study.rule.classes
    return variants.around(portable(model), _load_options(study.plan, model), classes, cut)


def _load_options(plan: Plan, model: object) -> StoredOptions:
    options: StoredOptions = {}
    # The export of a PyTorch module already ends in the sigmoid or softmax that its logits need.
    is_export = isinstance(unprepared(plan.model), TorchModel) and isinstance(model, bytes)
    output = plan.model.output if is_export or plan.model.regression else plan.setup.output
    if output and not isinstance(model, Network):  # whose file says what it gives
        options["output"] = output
    if isinstance(plan.model, PreparedModel):
        options["prepare"] = plan.model.build
    if plan.model.remote:
        if plan.setup.http.auth is not None or names_a_credential(plan.setup.http.extra):
            raise ConfigError(
                "The repaired model's file would hold the credentials in http.auth or http.extra. "
                "Give them with token_env, token_file or header_env."
            )
        options["http"] = plan.setup.http.model_dump(exclude_unset=True)
    if isinstance(plan.setup.data, np.ndarray):
        options["data"] = plan.setup.data[:0].copy()
    return options


def _own_cut(study: Study) -> float:
    """Where a model that tunes its own cut-off on class 1 has put it."""
    if study.subject.cost == 1 or len(study.rule.labels) != 2:
        return 0.5
    decisions, scores = study.subject.ask(study.plan.rows[:_CUT_ROWS])
    assert scores is not None
    chances = 1 - scores if study.rule.scored == [0] else scores
    highest_below = chances[decisions == 0].max(initial=0)
    lowest_above = chances[decisions == 1].min(initial=1)
    return float(highest_below + lowest_above) / 2
