"""A Keras model object, on whichever backend Keras runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.cores.autograd import Autograd
from evenhand.cores.building import NotDense
from evenhand.errors import ModelError, require
from evenhand.models.adapters import feeds, readings
from evenhand.models.adapters.feeds import Feed
from evenhand.models.adapters.keras_layers import KerasLayer, chained_layers, dense_stack
from evenhand.models.adapters.keras_losses import compile_config_of, linear_reading
from evenhand.models.adapters.libraries import Tensor, is_exactly, is_instance
from evenhand.models.adapters.network import DenseStack
from evenhand.models.adapters.readings import Reading
from evenhand.models.base import NOT_A_DENSE_CLASSIFIER, Model, ModelParts, NoFastPath, as_matrix
from evenhand.numerics.arrays import Array

_SQUASHING = ("sigmoid", "softmax")


class LiveKerasModel(Model):
    """A `keras.Model` of any architecture with one output. Keras itself runs it.

    `compile_config` is for a model that was loaded without it.
    """

    description = "Keras model"

    def __init__(self, model: Any, compile_config: object = None) -> None:
        self.model = model
        if len(getattr(model, "outputs", None) or []) > 1:
            raise ModelError("The Keras model has several outputs. Wrap it in a function that returns one of them.")
        self._feeds = _feeds_of(model)
        if self._feeds:
            feeds.describe_inputs(self, self._feeds)
        self._usual = self._usual_reading(compile_config or compile_config_of(model))
        self.one_against_all = self._usual.kind == "probabilities"  # two sigmoids side by side need not add up to 1
        self._gives_logits = False

    def _usual_reading(self, compile_config: object) -> Reading:
        last = self.model.layers[-1]
        while is_instance(last, "keras.Model"):
            last = last.layers[-1]
        activation = getattr(getattr(last, "activation", None), "__name__", None)
        if activation in _SQUASHING or is_exactly(last, "keras.layers.Softmax"):
            return Reading("probabilities")
        if activation == "log_softmax":
            return Reading("logits")  # whose softmax undoes the logarithm
        if activation == "linear" and hasattr(last, "units"):
            return linear_reading(compile_config, last.units)
        if (stack := self._as_stack()) is not None:
            is_linear = not stack.gives_probabilities
            return linear_reading(compile_config, stack.network.outputs) if is_linear else Reading("probabilities")
        by_loss = linear_reading(compile_config, outputs=1)
        return by_loss if by_loss == Reading("logits") else Reading(None)

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        self._gives_logits = readings.choose(self, given, self._usual) == "logits"

    def predict(self, frame: pd.DataFrame) -> Array:
        if not self._feeds:
            return self._forward(as_matrix(frame))
        parts = zip(self._feeds, self.model.inputs, feeds.column_ranges(self._feeds), strict=True)
        values = [_as_fed(frame.iloc[:, columns], feed, str(entry.dtype)) for feed, entry, columns in parts]
        keras = require("keras", "A Keras model")
        return _as_array(self._answer(keras.tree.pack_sequence_as(_input_structure(self.model), values)))

    def parts(self) -> ModelParts | None:
        takes_one_matrix = len(self._feeds) <= 1 and all(len(feed.row_shape) == 1 for feed in self._feeds)
        if self.regression or not takes_one_matrix or any(feed.takes_integers for feed in self._feeds):
            raise NoFastPath(NOT_A_DENSE_CLASSIFIER)
        stack = self._as_stack()
        if stack is not None and (stack.gives_probabilities or self._gives_logits):
            return ModelParts(stack.network)
        return ModelParts(Autograd(self._forward, self._backward))

    def _as_stack(self) -> DenseStack | None:
        try:
            # This is called only for its check that the model has no branches, and no layers of the user's.
            chained_layers({"class_name": type(self.model).__name__, "config": self.model.get_config()})
            layers = self.model.layers
            return dense_stack(KerasLayer(type(one).__name__, one.get_config(), one.get_weights()) for one in layers)
        except (NotDense, NotImplementedError, KeyError, TypeError):  # the others come from custom parts
            return None

    def _answer(self, inputs: Tensor) -> Tensor:
        """Probabilities, or a regression's values: (rows, features) to (rows, outputs)."""
        ops = require("keras", "A Keras model").ops
        output = self.model(inputs, training=False)
        if isinstance(output, dict | list | tuple) and len(output) == 1:
            (output,) = output.values() if isinstance(output, dict) else output
        if not self._gives_logits:
            return output
        return ops.sigmoid(output) if len(output.shape) == 1 or output.shape[1] == 1 else ops.softmax(output)

    def _forward(self, features: Array) -> Array:
        return _as_array(self._answer(features.astype(np.float32)))

    def _backward(self, features: Array, weights: Array) -> Array:
        """The gradient, shape (rows, features), of the answers' sum under weights of shape (rows, outputs)."""
        keras = require("keras", "A Keras model")
        input_tensor = keras.ops.convert_to_tensor(features.astype(np.float32))
        weight_tensor = keras.ops.convert_to_tensor(weights.astype(np.float32))

        def weighted_sum(inputs: Tensor) -> Tensor:
            return keras.ops.sum(self._answer(inputs) * weight_tensor)

        return _gradient(keras.backend.backend(), weighted_sum, input_tensor)


def _input_structure(model: Any) -> Any:
    """The model's inputs as it was given them: one alone, or a list or dictionary of them."""
    return model.inputs[0] if is_instance(model, "keras.Sequential") else model.input


def _feeds_of(model: Any) -> list[Feed]:
    """Empty for a model that does not declare the shapes of its inputs, as a subclass of Model does not."""
    entries = getattr(model, "inputs", None) or []
    if not entries or any(None in entry.shape[1:] for entry in entries):
        return []
    structure = _input_structure(model)
    keys = {id(entry): key for key, entry in structure.items()} if isinstance(structure, dict) else {}
    return [
        Feed(keys.get(id(entry), entry.name), tuple(entry.shape[1:]), "int" in str(entry.dtype)) for entry in entries
    ]


def _as_fed(cells: pd.DataFrame, feed: Feed, dtype: str) -> Array:
    if dtype == "string":
        return cells.astype(object).where(cells.notna(), "").to_numpy().astype(str).reshape(-1, *feed.row_shape)
    values = as_matrix(cells)
    feeds.require_integers(feed, values)
    return values.astype(dtype).reshape(-1, *feed.row_shape)


def _as_array(output: Tensor) -> Array:
    if hasattr(output, "detach"):  # a PyTorch tensor, which NumPy cannot read while it tracks gradients
        output = output.detach().cpu().double().numpy()
    return np.asarray(output, dtype=float)


def _gradient(backend_name: str, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Array:
    """The gradient of a scalar function, in the shape of `inputs`. Keras leaves differentiation to its backend."""
    backend = require(backend_name, "This Keras model")
    if backend_name == "jax":
        return np.asarray(backend.grad(function)(inputs))
    if backend_name == "torch":
        inputs.requires_grad_()
        (gradient,) = backend.autograd.grad(function(inputs), inputs)
        return np.asarray(gradient.cpu().numpy())
    with backend.GradientTape() as tape:
        tape.watch(inputs)
        value = function(inputs)
    return np.asarray(tape.gradient(value, inputs))
