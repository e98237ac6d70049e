"""Trains each kind of model anew, on other rows. The original is never touched."""

from __future__ import annotations

import copy
import io
import json
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.cores.training import Trainer
from evenhand.errors import require
from evenhand.models.adapters.booster_model import BoosterModel
from evenhand.models.adapters.boosters import library_of
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.torch import TorchModel
from evenhand.models.base import as_matrix
from evenhand.models.loading import load_function
from evenhand.numerics.arrays import Array
from evenhand.study.study import Study

Fit = Callable[[pd.DataFrame, pd.Series], Any]
"""From inputs and outcomes to a model: a Network, the bytes of an ONNX file, or any model object."""

_MAX_EPOCHS = 100
_PATIENCE = 4
_MAX_STEPS = 30_000
_BATCH = 128


class Unsuitable(Exception):
    """A method does not apply to this model. The message says why."""


def bare_network(study: Study) -> Network | None:
    """The model as a network on its own input columns, where that is all it is."""
    return None if isinstance(study.plan.model, EstimatorModel) else study.subject.network


def trainer_of(study: Study, rng: Callable[[], np.random.Generator]) -> Fit:
    model = study.plan.model
    given = study.plan.settings.train
    network = bare_network(study)
    if given is not None:
        return load_function(given) if isinstance(given, str) else given  # type: ignore[no-any-return]

    def codes(outcomes: pd.Series[Any]) -> Array:
        return study.subject.rule.codes(outcomes.to_numpy())

    if network is not None:
        return lambda inputs, outcomes: tune(network, as_matrix(inputs), codes(outcomes), rng())
    if isinstance(model, TorchModel):
        return lambda inputs, outcomes: _tune_module(model, as_matrix(inputs), codes(outcomes), rng())
    if isinstance(model, BoosterModel):
        return lambda inputs, outcomes: _boost(model.booster, inputs, outcomes)
    if isinstance(model, EstimatorModel) and hasattr(model.estimator, "get_params"):
        return lambda inputs, outcomes: _refit(model, inputs, outcomes, study.plan.settings.seed)
    raise Unsuitable(
        f"evenhand cannot train a {model.description}. Pass a training function with --train module:function."
    )


def _refit(model: EstimatorModel, inputs: pd.DataFrame, outcomes: pd.Series[Any], seed: int) -> Any:
    from sklearn.base import clone

    estimator = clone(getattr(model.estimator, "best_estimator_", model.estimator))
    unseeded = [key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.set_params(**dict.fromkeys(unseeded, seed)).fit(model.as_given(inputs), outcomes)


def _boost(booster: Any, inputs: pd.DataFrame, outcomes: pd.Series[Any]) -> Any:
    """With the settings that the booster remembers. An XGBoost file keeps its objective and rounds, but no others."""
    name = str(library_of(booster))
    library = require(name, "Refitting a booster", "boosting")
    if name == "lightgbm":
        unwanted = ("early_stopping", "categorical", "num_iterations", "machines", "local_listen")
        options = {key: value for key, value in booster.params.items() if not key.startswith(unwanted)}
        return library.train(
            options | {"verbosity": -1}, library.Dataset(inputs, outcomes), booster.current_iteration()
        )
    if name == "catboost":
        options = booster.get_params() | {"verbose": 0, "allow_writing_files": False, "use_best_model": False}
        return library.CatBoost(options).fit(inputs, outcomes, cat_features=booster.get_cat_feature_indices())
    learner = json.loads(booster.save_config())["learner"]
    kept = ("eta", "max_depth", "min_child_weight", "gamma", "lambda", "alpha", "subsample", "colsample_bytree")
    options = {
        key: value for key, value in learner["gradient_booster"].get("tree_train_param", {}).items() if key in kept
    }
    options |= {"objective": learner["objective"]["name"], "num_class": learner["learner_model_param"]["num_class"]}
    return library.train(
        options, library.DMatrix(inputs, outcomes, enable_categorical=True), booster.num_boosted_rounds()
    )


def _until_stale(
    epoch: Callable[[Array], None],
    loss: Callable[[Array], tuple[float, Any]],
    slow: Callable[[], None],
    count: int,
    rng: np.random.Generator,
) -> Any:
    """Trains on nine tenths of the rows, and returns the state that did best on the rest."""
    order = rng.permutation(count)
    checked = order[: max(1, count // 10)]
    fitted = order[max(1, count // 10) :]
    best = np.inf
    state = None
    stale = 0
    slowed = False
    epochs = int(np.clip(_MAX_STEPS * _BATCH // count, 3, _MAX_EPOCHS))
    for done in range(epochs):
        # The last stretch takes smaller steps, so that the result does not depend on the last few batches.
        if not slowed and (stale >= _PATIENCE or done >= 0.7 * epochs):
            slow()
            slowed = True
            stale = 0
        epoch(fitted)
        current, snapshot = loss(checked)
        best, state, stale = (current, snapshot, 0) if current < best or state is None else (best, state, stale + 1)
        if slowed and stale >= _PATIENCE:
            break
    return state


def tune(network: Network, features: Array, classes: Array, rng: np.random.Generator) -> Network:
    """Trains on from the network's weights. Inputs are standardised meanwhile, so that one step size suits them all."""
    mean = features.mean(axis=0)
    spread = features.std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    first = network.layers[0]
    features = ((features - mean) / spread).astype(np.float32)
    scaled = replace(first, weights=first.weights * spread[:, None], bias=first.bias + mean @ first.weights)
    targets = classes[:, None] if network.outputs == 1 else np.eye(network.outputs)[classes]
    trainer = Trainer(Network([scaled, *network.layers[1:]]), rng, batch=_BATCH, rate=3e-3)

    def loss(at: Array) -> tuple[float, Network]:
        current = trainer.network()
        return -float(np.log(current.gradient(features[at], classes[at])[0] + 1e-7).mean()), current

    layers: list[Layer] = _until_stale(
        lambda at: trainer.epoch(features[at], targets[at]), loss, trainer.slow_down, len(features), rng
    ).layers
    weights = layers[0].weights / spread[:, None]
    return Network([replace(layers[0], weights=weights, bias=layers[0].bias - mean @ weights), *layers[1:]])


def _tune_module(original: TorchModel, features: Array, classes: Array, rng: np.random.Generator) -> bytes:
    import torch

    model = copy.deepcopy(original)
    inputs = model.tensor(features)
    labels = torch.tensor(classes, device=model.device)
    optimiser = torch.optim.Adam([parameter.requires_grad_() for parameter in model.module.parameters()], 1e-3)

    def entropy(at: Array) -> Any:
        chances = model.chances(inputs[at])
        chances = torch.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances
        return torch.nn.functional.nll_loss((chances + 1e-7).log(), labels[at])

    def epoch(at: Array) -> None:
        for batch in np.array_split(rng.permutation(at), 1 + len(at) // _BATCH):
            optimiser.zero_grad()
            entropy(batch).backward()
            optimiser.step()

    def loss(at: Array) -> tuple[float, Any]:
        return entropy(at).item(), copy.deepcopy(model.module.state_dict())

    model.module.load_state_dict(
        _until_stale(epoch, loss, lambda: optimiser.param_groups[0].update(lr=2e-4), len(features), rng)
    )
    return module_as_onnx(model, features[:2])


def module_as_onnx(model: TorchModel, example: Array) -> bytes:
    import torch

    class Probabilities(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = model.module

        def forward(self, inputs: Any) -> Any:
            return model.chances(inputs)

        def train(self, mode: bool = True) -> Any:
            self.training = False  # the exporter switches modes, which an exported program refuses
            return self

    stream = io.BytesIO()
    inputs = (model.tensor(example),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wrapped = Probabilities().eval()
        wrapped = torch.jit.trace(wrapped, inputs) if isinstance(model.module, torch.jit.ScriptModule) else wrapped
        torch.onnx.export(
            wrapped, inputs, stream, input_names=["x"], dynamic_axes={"x": {0: "n"}}, opset_version=17, dynamo=False
        )
    return stream.getvalue()
