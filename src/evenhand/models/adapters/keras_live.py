"""A Keras model object, on whichever backend Keras runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import Network, NotDense
from evenhand.errors import require
from evenhand.models.adapters.keras import names_classifying_loss
from evenhand.models.adapters.keras_layers import KerasLayer, chained_layers, dense_stack
from evenhand.models.adapters.libraries import Tensor
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array


class LiveKerasModel(Model):
    """A `keras.Model` of any architecture that takes one matrix. Keras itself runs it."""

    description = "Keras model"

    def __init__(self, model: Any) -> None:
        self.model = model
        input_shape = getattr(model, "input_shape", None)
        takes_matrix = isinstance(input_shape, tuple) and len(input_shape) == 2
        self.width = model.input_shape[1] if takes_matrix else None
        last = model.layers[-1]
        ends_linear = type(last).__name__ == "Dense" and last.get_config()["activation"] == "linear"
        # A single linear output is a logit or a regression's value, and only the loss tells which.
        loss = str(getattr(model, "loss", ""))
        self._gives_logits = ends_linear and (last.units > 1 or names_classifying_loss(loss))
        self.regression = ends_linear and not self._gives_logits

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._forward(as_matrix(frame))

    def parts(self) -> ModelParts | None:
        if self.regression:
            return None
        try:
            return ModelParts(self._as_network())
        except (NotDense, NotImplementedError, KeyError):  # the last two come from custom layers without a config
            return ModelParts(Autograd(self._forward, self._backward))

    def _as_network(self) -> Network:
        # This is called only for its check that the model has no branches.
        chained_layers({"class_name": type(self.model).__name__, "config": self.model.get_config()})
        layers = (
            KerasLayer(type(layer).__name__, layer.get_config(), layer.get_weights()) for layer in self.model.layers
        )
        return dense_stack(layers).network

    def _answer(self, inputs: Tensor) -> Tensor:
        """Probabilities, or a regression's values: (rows, features) to (rows, outputs)."""
        ops = require("keras", "A Keras model").ops
        output = self.model(inputs, training=False)
        if not self._gives_logits:
            return output
        return ops.sigmoid(output) if output.shape[1] == 1 else ops.softmax(output)

    def _forward(self, features: Array) -> Array:
        output = self._answer(features.astype(np.float32))
        if hasattr(output, "detach"):  # a PyTorch tensor, which NumPy cannot read while it tracks gradients
            output = output.detach().cpu()
        return np.asarray(output, dtype=float)

    def _backward(self, features: Array, weights: Array) -> Array:
        """The gradient, shape (rows, features), of the answers' sum under weights of shape (rows, outputs)."""
        keras = require("keras", "A Keras model")
        input_tensor = keras.ops.convert_to_tensor(features.astype(np.float32))
        weight_tensor = keras.ops.convert_to_tensor(weights.astype(np.float32))

        def weighted_sum(inputs: Tensor) -> Tensor:
            return keras.ops.sum(self._answer(inputs) * weight_tensor)

        return _gradient(keras.backend.backend(), weighted_sum, input_tensor)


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
