"""A Keras model object, on whichever backend Keras runs."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.autograd import Autograd
from evenhand.cores.network import NotDense
from evenhand.errors import require
from evenhand.models.adapters.keras import chain, dense_stack
from evenhand.models.base import Model, ModelParts, as_matrix
from evenhand.numerics.arrays import Array


class LiveKerasModel(Model):
    description = "Keras model"

    def __init__(self, model: Any) -> None:
        self.model = model
        shape = getattr(model, "input_shape", None)
        self.width = shape[1] if isinstance(shape, tuple) and len(shape) == 2 else None
        last = model.layers[-1]
        unsquashed = type(last).__name__ == "Dense" and last.get_config()["activation"] == "linear"
        self._logits = unsquashed and (last.units > 1 or "crossentropy" in str(getattr(model, "loss", "")).lower())
        self.regression = unsquashed and not self._logits

    def _chances(self, inputs: Any) -> Any:
        operations = require("keras", "A Keras model").ops
        output = self.model(inputs, training=False)
        if not self._logits:
            return output
        return operations.sigmoid(output) if output.shape[1] == 1 else operations.softmax(output)

    def _forward(self, features: Array) -> Array:
        output = self._chances(features.astype(np.float32))
        return np.asarray(output.detach().cpu() if hasattr(output, "detach") else output, dtype=float)

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._forward(as_matrix(frame))

    def _backward(self, features: Array, weights: Array) -> Array:
        keras = require("keras", "A Keras model")
        backend = require(keras.backend.backend(), "This Keras model")
        inputs, weights = (keras.ops.convert_to_tensor(array.astype(np.float32)) for array in (features, weights))

        def total(values: Any) -> Any:
            return keras.ops.sum(self._chances(values) * weights)

        if backend.__name__ == "jax":
            return np.asarray(backend.grad(total)(inputs))
        if backend.__name__ == "torch":
            return np.asarray(backend.autograd.grad(total(inputs.requires_grad_()), inputs)[0].cpu().numpy())
        with backend.GradientTape() as tape:
            tape.watch(inputs)
            summed = total(inputs)
        return np.asarray(tape.gradient(summed, inputs))

    def parts(self) -> ModelParts | None:
        if self.regression:
            return None
        try:
            chain({"class_name": type(self.model).__name__, "config": self.model.get_config()})
            layers = ((type(layer).__name__, layer.get_config(), layer.get_weights()) for layer in self.model.layers)
            return ModelParts(dense_stack(layers)[0])
        except (NotDense, NotImplementedError, KeyError):
            return ModelParts(Autograd(self._forward, self._backward))
