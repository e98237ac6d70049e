"""A stack of dense layers in float32, with activations and analytic input gradients."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.cores.kernels.fused import Fused, can_fuse
from evenhand.cores.layers import ACTIVATIONS, Layer, sigmoid, softmax
from evenhand.cores.pruning import bounding_box, without_dead_neurons
from evenhand.numerics.arrays import Array

_BLOCK = 2048  # rows whose activations stay in the processor's cache
_WORTH_PRUNING = 50_000  # twins in one call


class Trace(NamedTuple):
    """Each layer's values before and after its activation. The last layer's are the logits."""

    summed: list[Array]
    activated: list[Array]


class Network:
    """The last layer is linear. One logit means a sigmoid for class 1, several a softmax."""

    exact_features = False

    def __init__(self, layers: list[Layer]) -> None:
        self.layers = [
            replace(layer, weights=np.ascontiguousarray(layer.weights, np.float32), bias=layer.bias.astype(np.float32))
            for layer in layers
        ]
        self.width: int = self.layers[0].weights.shape[0]
        self.outputs: int = self.layers[-1].weights.shape[1]
        self._fused = Fused(self._one_margin()) if can_fuse(self.layers) else None
        self._pruned: tuple[Array, Fused] | None = None

    def trace(self, features: Array, depth: int | None = None, dtype: type = np.float32) -> Trace:
        trace = Trace([], [])
        values: Array = features.astype(dtype, copy=False)
        for layer in self.layers[:depth]:
            summed = values @ layer.weights
            summed += layer.bias
            values = layer.activate(summed)
            trace.summed.append(summed)
            trace.activated.append(values)
        return trace

    def logits(self, features: Array, dtype: type = np.float32) -> Array:
        starts = range(0, max(len(features), 1), _BLOCK)
        return np.concatenate([self.trace(features[at : at + _BLOCK], dtype=dtype).summed[-1] for at in starts])

    def probabilities(self, features: Array) -> Array:
        nothing = np.empty(0, dtype=np.int64), np.empty((1, 0)), np.zeros((len(features), 1), dtype=np.int32)
        return self.twin_probabilities(features, *nothing)[:, 0]

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        if self._fused is not None:
            kernel = self._pruned_for(features, varied, table) if index.size >= _WORTH_PRUNING else self._fused
            logits = kernel.logits(features, varied, table, index)
        else:
            twins = np.repeat(features.astype(np.float32), index.shape[1], axis=0)
            twins[:, varied] = table[index.ravel()]
            logits = self.logits(twins).reshape(*index.shape, -1)
            logits = logits[..., 1:] - logits[..., :1] if self.outputs == 2 else logits
        # Beyond these bounds the exponential is subnormal, which is slow, or infinite.
        return sigmoid(np.clip(logits, -80, 80, out=logits)) if logits.shape[-1] == 1 else softmax(logits)

    def _one_margin(self) -> list[Layer]:
        """The layers, with two logits reduced to their difference."""
        last = self.layers[-1]
        return (
            [*self.layers[:-1], Layer(np.diff(last.weights), np.diff(last.bias))] if self.outputs == 2 else self.layers
        )

    def _pruned_for(self, features: Array, varied: Array, table: Array) -> Fused:
        """Bounds come from the very rows in hand, so they hold for real rows outside the domain too."""
        box = bounding_box(features)
        known = self._pruned
        box[:, varied] = table.min(axis=0), table.max(axis=0)
        if known is None or not ((box[0] >= known[0][0]) & (box[1] <= known[0][1])).all():
            if known is not None:
                box = np.stack([np.fmin(box[0], known[0][0]), np.fmax(box[1], known[0][1])])
            known = self._pruned = box, Fused(without_dead_neurons(self._one_margin(), box[0], box[1]))
        return known[1]

    def rounding(self, features: Array) -> float:
        errors = np.abs(self.logits(features) - self.logits(features, np.float64))
        return float(np.nanmax(errors, initial=0))

    def pull_back(self, trace: Trace, layer: int, direction: Array) -> Array:
        """The input gradient of `direction` times the activated values of the given layer."""
        for at in range(layer, -1, -1):
            if self.layers[at].activation != "linear":
                direction = direction * self.layers[at].slope(trace.summed[at], trace.activated[at])
            direction = direction @ self.layers[at].weights.T
        return direction

    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        """The probability of each row's given class, and its input gradient."""
        trace = self.trace(features)
        logits = trace.summed[-1]
        each = np.arange(len(features))
        if self.outputs == 1:
            positive = sigmoid(logits[:, 0])
            chance = np.where(classes == 1, positive, 1 - positive)
            direction = (np.where(classes == 1, 1, -1).astype(np.float32) * positive * (1 - positive))[:, None]
        else:
            shares = softmax(logits)
            chance = shares[each, classes]
            direction = -shares * chance[:, None]
            direction[each, classes] += chance
        return chance, self.pull_back(trace, len(self.layers) - 1, direction)


class NotDense(Exception):
    """The model is more than a stack of dense layers. The message names the part."""


class NetworkBuilder:
    """Collects a framework's layers, folding scalers and batch normalisation into the dense ones."""

    def __init__(self) -> None:
        self._layers: list[Layer] = []
        self._scale: Array = np.ones(1)
        self._shift: Array = np.zeros(1)
        self.squashed = False

    def dense(self, weights: Array, bias: Array | None = None) -> None:
        self._refuse_after_softmax()
        weights = np.asarray(weights, dtype=float)
        if weights.ndim != 2:
            raise NotDense("a weight that is not a matrix")
        shifted = np.broadcast_to(self._shift, len(weights)) @ weights
        self._layers.append(Layer(weights * self._scale[:, None], shifted + (0 if bias is None else np.ravel(bias))))
        self._scale = np.ones(1)
        self._shift = np.zeros(1)

    def affine(self, scale: Array | float, shift: Array | float) -> None:
        self._refuse_after_softmax()
        scale = np.ravel(scale).astype(float)
        shift = np.ravel(shift).astype(float)
        if self._layers and self._layers[-1].activation == "linear":
            last = self._layers[-1]
            self._layers[-1] = Layer(last.weights * scale, last.bias * scale + shift)
        else:
            self._scale = self._scale * scale
            self._shift = self._shift * scale + shift

    def normalise(self, mean: Array, variance: Array, gain: Array | float, offset: Array | float) -> None:
        scale = gain / np.sqrt(variance)
        self.affine(scale, offset - mean * scale)

    def activation(self, name: str, alpha: float = 0.0) -> None:
        if name == "linear":
            return
        self._refuse_after_softmax()
        if not self._layers or self._layers[-1].activation != "linear":
            raise NotDense(f"a {name} activation that does not follow a dense layer")
        if name == "softmax":
            self.squashed = True
        elif name in ACTIVATIONS and (name != "relu" or 0 <= alpha <= 1):
            self._layers[-1] = replace(self._layers[-1], activation=name, alpha=alpha)
        else:
            raise NotDense(f"the activation {name!r}")

    def finish(self) -> Network:
        """The network. Afterwards `squashed` says whether the source gives probabilities rather than logits."""
        if not self._layers or (self._scale != 1).any() or self._shift.any():
            raise NotDense("an ending that is not a dense layer")
        last = self._layers[-1]
        if last.activation == "sigmoid" and last.weights.shape[1] == 1:
            self._layers[-1] = replace(last, activation="linear")
            self.squashed = True
        elif last.activation != "linear":
            raise NotDense(f"a final {last.activation} activation on {last.weights.shape[1]} outputs")
        return Network(self._layers)

    def _refuse_after_softmax(self) -> None:
        if self.squashed:
            raise NotDense("a layer after the softmax")
