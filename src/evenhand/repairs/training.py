"""Trains each kind of model anew, on other rows. The original is never touched."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.network import Network
from evenhand.errors import require
from evenhand.models.adapters.booster_model import BoosterModel
from evenhand.models.adapters.boosters import library_of
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.torch import TorchModel
from evenhand.models.base import NoFastPath, as_matrix
from evenhand.models.loading import load_function
from evenhand.models.prepared import PreparedModel, unprepared
from evenhand.numerics.arrays import Array
from evenhand.repairs.torch_training import tune_module
from evenhand.repairs.tuning import tune
from evenhand.study.study import Study

Fit = Callable[[pd.DataFrame, pd.Series], object]
"""From inputs and outcomes to a model: a Network, the bytes of an ONNX file, or any model object."""

# These describe the run that made the booster, and would fail or mislead in another.
_LIGHTGBM_RUN_OPTIONS = ("early_stopping", "categorical", "num_iterations", "machines", "local_listen")
_XGBOOST_OPTIONS = ("eta", "max_depth", "min_child_weight", "gamma", "lambda", "alpha", "subsample", "colsample_bytree")


class Unsuitable(Exception):
    """A method does not apply to this model. The message says why."""


def bare_network(study: Study) -> Network | None:
    """The model as a network on its own input columns, where that is all it is."""
    model = study.plan.model
    if isinstance(unprepared(model), EstimatorModel):
        return None
    if not isinstance(model, PreparedModel):
        return study.subject.network
    try:
        parts = model.inner.parts()
    except NoFastPath:
        return None
    return parts.core if parts and isinstance(parts.core, Network) and parts.transform is as_matrix else None


def trainer_of(study: Study, given: Fit | str | None, rng: np.random.Generator, *, afresh: bool) -> Fit:
    """`given` is the user's own training function, or its name.

    With `afresh` a network starts from new weights, and otherwise from its own. Other models always start anew.
    """
    if given is not None:
        own: Fit = load_function(given) if isinstance(given, str) else given
        return own

    def classes(outcomes: pd.Series[Any]) -> Array:
        return study.rule.by_class.codes(outcomes.to_numpy())

    model = unprepared(study.plan.model)
    network = bare_network(study)
    if study.rule.kind == "values" and (network is not None or isinstance(model, TorchModel)):
        raise Unsuitable(
            "evenhand trains a network only for classes, and this one's output is read as plain values. Pass a "
            "training function with --train module:function, or if they are logits, add --output logits."
        )
    if network is not None:
        return lambda inputs, outcomes: tune(network, as_matrix(inputs), classes(outcomes), rng, afresh=afresh)
    if isinstance(model, TorchModel):
        return lambda inputs, outcomes: tune_module(model, as_matrix(inputs), classes(outcomes), rng, afresh=afresh)
    if isinstance(model, BoosterModel):
        return lambda inputs, outcomes: _boost(model.booster, inputs, outcomes)
    if isinstance(model, EstimatorModel) and hasattr(model.estimator, "get_params"):
        return lambda inputs, outcomes: _refit(model, inputs, outcomes, study.plan.setup.seed)
    raise Unsuitable(
        f"evenhand cannot train a {model.description}. Pass a training function with --train module:function."
    )


def _refit(model: EstimatorModel, inputs: pd.DataFrame, outcomes: pd.Series[Any], seed: int) -> object:
    # A grid search has already chosen its parameters, so only its best estimator is fitted again.
    estimator = _unfitted(getattr(model.estimator, "best_estimator_", model.estimator))
    parameters = estimator.get_params()
    unseeded = [name for name, value in parameters.items() if name.endswith("random_state") and value is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.fit(model.as_given(inputs), outcomes)


def _unfitted(estimator: Any) -> Any:
    from sklearn.base import clone
    from sklearn.pipeline import Pipeline

    if library_of(estimator) == "catboost":  # it copies a list such as cat_features, which `clone` refuses
        return type(estimator)(**estimator.get_params())
    if isinstance(estimator, Pipeline):
        steps = [(name, _unfitted(step)) for name, step in estimator.steps]
        return copy(estimator).set_params(steps=steps)
    return clone(estimator, safe=False)


def _boost(booster: Any, inputs: pd.DataFrame, outcomes: pd.Series[Any]) -> object:
    """With the settings that the booster remembers."""
    name = str(library_of(booster))
    library = require(name, "Refitting a booster", "boosting")
    if name == "lightgbm":
        options = {key: value for key, value in booster.params.items() if not key.startswith(_LIGHTGBM_RUN_OPTIONS)}
        options["verbosity"] = -1
        return library.train(options, library.Dataset(inputs, outcomes), booster.current_iteration())
    if name == "catboost":
        options = booster.get_params() | {"verbose": 0, "allow_writing_files": False, "use_best_model": False}
        return library.CatBoost(options).fit(inputs, outcomes, cat_features=booster.get_cat_feature_indices())
    # An XGBoost file keeps its objective and rounds, but no other settings.
    learner = json.loads(booster.save_config())["learner"]
    remembered = learner["gradient_booster"].get("tree_train_param", {})
    options = {key: value for key, value in remembered.items() if key in _XGBOOST_OPTIONS}
    options["objective"] = learner["objective"]["name"]
    options["num_class"] = learner["learner_model_param"]["num_class"]
    matrix = library.DMatrix(inputs, outcomes, enable_categorical=True)
    return library.train(options, matrix, booster.num_boosted_rounds())
