"""Trains a PyTorch module that is not a plain dense network, and exports it."""

from __future__ import annotations

import copy
import io
import warnings
from typing import Any

import numpy as np

from evenhand.models.adapters.torch import TorchModel
from evenhand.numerics.arrays import Array
from evenhand.repairs.tuning import BATCH, TINY_CHANCE, best_weights

_LEARNING_RATE = 1e-3
_SLOW_LEARNING_RATE = 2e-4
_ONNX_OPSET = 17


class _ModuleLearner:
    def __init__(self, model: TorchModel, features: Array, classes: Array, rng: np.random.Generator) -> None:
        import torch

        self._model = model
        self._rng = rng
        self._inputs = model.tensor(features)
        self._classes = torch.tensor(classes, device=model.device)
        parameters = [parameter.requires_grad_() for parameter in model.module.parameters()]
        self._optimiser = torch.optim.Adam(parameters, _LEARNING_RATE)

    def epoch(self, rows: Array) -> None:
        for batch in np.array_split(self._rng.permutation(rows), 1 + len(rows) // BATCH):
            self._optimiser.zero_grad()
            self._loss(batch).backward()
            self._optimiser.step()

    def check(self, rows: Array) -> tuple[float, object]:
        return self._loss(rows).item(), copy.deepcopy(self._model.module.state_dict())

    def slow_down(self) -> None:
        self._optimiser.param_groups[0]["lr"] = _SLOW_LEARNING_RATE

    def _loss(self, rows: Array) -> Any:
        import torch

        chances = self._model.chances(self._inputs[rows])
        if chances.shape[1] == 1:
            chances = torch.hstack([1 - chances, chances])
        return torch.nn.functional.nll_loss((chances + TINY_CHANCE).log(), self._classes[rows])


def tune_module(
    original: TorchModel, features: Array, classes: Array, rng: np.random.Generator, *, afresh: bool
) -> bytes:
    """The tuned module as an ONNX file."""
    model = copy.deepcopy(original)
    if afresh:
        _forget(model.module, rng)
    learner = _ModuleLearner(model, features, classes, rng)
    model.module.load_state_dict(best_weights(learner, len(features), rng))
    return module_as_onnx(model, features[:2])


def _forget(module: Any, rng: np.random.Generator) -> None:
    """Draws every matrix of weights anew, in the range that PyTorch gives a linear layer, and zeroes the biases.

    It goes by the parameters, since scripted and exported modules have no `reset_parameters`. Other vectors, such as
    a normalisation's scales, are kept: they say nothing about a single row.
    """
    import torch

    with torch.no_grad():
        for name, parameter in module.named_parameters():
            if parameter.dim() > 1:
                limit = 1 / np.sqrt(parameter[0].numel())
                parameter.copy_(torch.from_numpy(rng.uniform(-limit, limit, tuple(parameter.shape))))
            elif "bias" in name:
                parameter.zero_()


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

    file = io.BytesIO()
    inputs = (model.tensor(example),)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wrapped = Probabilities().eval()
        if isinstance(model.module, torch.jit.ScriptModule):
            wrapped = torch.jit.trace(wrapped, inputs)
        torch.onnx.export(
            wrapped,
            inputs,
            file,
            input_names=["x"],
            dynamic_axes={"x": {0: "n"}},
            opset_version=_ONNX_OPSET,
            dynamo=False,
        )
    return file.getvalue()
