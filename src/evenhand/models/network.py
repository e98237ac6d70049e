"""A stack of dense layers in float32, with activations and analytic input gradients."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.arrays import Array

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
_BLOCK = 2048  # rows whose activations stay in the processor's cache


def sigmoid(values: Array) -> Array:
    with np.errstate(over="ignore"):
        squashed: Array = 1 / (1 + np.exp(-values))
    return squashed


def softmax(values: Array) -> Array:
    raised = np.exp(values - values.max(axis=-1, keepdims=True))
    shares: Array = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(z))


def _elu(z: Array, alpha: float) -> Array:
    return np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


# Each activation and its derivative, as functions of the pre-activation z, the result h and a parameter a.
_CURVES: dict[str, tuple[Callable[[Array, float], Array], Callable[[Array, Array, float], Array]]] = {
    "linear": (lambda z, a: z, lambda z, h, a: np.ones_like(z)),
    "relu": (
        lambda z, a: np.maximum(z, a * z if a else 0),
        lambda z, h, a: np.where(z > 0, 1, a).astype(z.dtype) if a else z > 0,
    ),
    "tanh": (lambda z, a: np.tanh(z), lambda z, h, a: 1 - h * h),
    "sigmoid": (lambda z, a: sigmoid(z), lambda z, h, a: h * (1 - h)),
    "softplus": (lambda z, a: np.logaddexp(z, 0), lambda z, h, a: sigmoid(z)),
    "softsign": (lambda z, a: z / (1 + np.abs(z)), lambda z, h, a: (1 + np.abs(z)) ** -2),
    "elu": (_elu, lambda z, h, a: np.where(z > 0, 1, h + a)),
    "selu": (
        lambda z, a: _SELU_SCALE * _elu(z, _SELU_ALPHA),
        lambda z, h, a: np.where(z > 0, _SELU_SCALE, h + _SELU_SCALE * _SELU_ALPHA),
    ),
    "silu": (lambda z, a: z * sigmoid(z), lambda z, h, a: h + sigmoid(z) * (1 - h)),
    "gelu": (
        lambda z, a: z * _normal_cdf(z),
        lambda z, h, a: _normal_cdf(z) + z * np.exp(-z * z / 2) * 0.3989422804014327,
    ),
}
ACTIVATIONS = frozenset(_CURVES)


@dataclass(frozen=True, eq=False)
class Layer:
    weights: Array  # inputs by neurons
    bias: Array
    activation: str = "linear"
    alpha: float = 0.0  # the negative slope of relu, or the scale of elu

    def activate(self, summed: Array) -> Array:
        return _CURVES[self.activation][0](summed, self.alpha)

    def slope(self, summed: Array, activated: Array) -> Array:
        return _CURVES[self.activation][1](summed, activated, self.alpha)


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

    def squash(self, logits: Array) -> Array:
        if logits.shape[-1] == 2:
            return sigmoid(logits[..., 1:] - logits[..., :1])
        return sigmoid(logits) if logits.shape[-1] == 1 else softmax(logits)

    def probabilities(self, features: Array) -> Array:
        return self.squash(self.logits(features))

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        twins = np.repeat(features.astype(np.float32), index.shape[1], axis=0)
        twins[:, varied] = table[index.ravel()]
        return self.probabilities(twins).reshape(*index.shape, -1)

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
        logits, each = trace.summed[-1], np.arange(len(features))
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
        self._scale, self._shift = np.ones(1), np.zeros(1)

    def affine(self, scale: Array | float, shift: Array | float) -> None:
        self._refuse_after_softmax()
        scale, shift = np.ravel(scale).astype(float), np.ravel(shift).astype(float)
        if self._layers and self._layers[-1].activation == "linear":
            last = self._layers[-1]
            self._layers[-1] = Layer(last.weights * scale, last.bias * scale + shift)
        else:
            self._scale, self._shift = self._scale * scale, self._shift * scale + shift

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
            self._layers[-1], self.squashed = replace(last, activation="linear"), True
        elif last.activation != "linear":
            raise NotDense(f"a final {last.activation} activation on {last.weights.shape[1]} outputs")
        return Network(self._layers)

    def _refuse_after_softmax(self) -> None:
        if self.squashed:
            raise NotDense("a layer after the softmax")
