"""A dense layer, its activations and their derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_NORMAL_PEAK = 0.3989422804014327  # the standard normal density at zero


def sigmoid(values: Array) -> Array:
    with np.errstate(over="ignore"):
        squashed: Array = np.exp(-values)
    squashed += 1
    return np.reciprocal(squashed, out=squashed)


def softmax(values: Array) -> Array:
    """Along the last axis."""
    raised = np.exp(values - values.max(axis=-1, keepdims=True))
    shares: Array = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def logits_to_probabilities(logits: Array) -> Array:
    """The sigmoid of one logit for each row, shape (rows,) or (rows, 1), or the softmax of several."""
    return sigmoid(logits) if logits.ndim == 1 or logits.shape[1] == 1 else softmax(logits)


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return np.asarray(ndtr(z))


def _elu(z: Array, alpha: float) -> Array:
    return np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


class _Activation(NamedTuple):
    """A function and its derivative, in terms of a neuron's sum z, its result h and the layer's alpha."""

    value: Callable[[Array, float], Array]
    slope: Callable[[Array, Array, float], Array]


_ACTIVATIONS = {
    "linear": _Activation(
        value=lambda z, alpha: z,
        slope=lambda z, h, alpha: np.ones_like(z),
    ),
    "relu": _Activation(
        value=lambda z, alpha: np.maximum(z, alpha * z if alpha else 0),
        slope=lambda z, h, alpha: np.where(z > 0, 1, alpha).astype(z.dtype) if alpha else z > 0,
    ),
    "tanh": _Activation(
        value=lambda z, alpha: np.tanh(z),
        slope=lambda z, h, alpha: 1 - h * h,
    ),
    "sigmoid": _Activation(
        value=lambda z, alpha: sigmoid(z),
        slope=lambda z, h, alpha: h * (1 - h),
    ),
    "softplus": _Activation(
        value=lambda z, alpha: np.logaddexp(z, 0),
        slope=lambda z, h, alpha: sigmoid(z),
    ),
    "softsign": _Activation(
        value=lambda z, alpha: z / (1 + np.abs(z)),
        slope=lambda z, h, alpha: (1 + np.abs(z)) ** -2,
    ),
    "elu": _Activation(
        value=_elu,
        slope=lambda z, h, alpha: np.where(z > 0, 1, h + alpha),
    ),
    "selu": _Activation(
        value=lambda z, alpha: _SELU_SCALE * _elu(z, _SELU_ALPHA),
        slope=lambda z, h, alpha: np.where(z > 0, _SELU_SCALE, h + _SELU_SCALE * _SELU_ALPHA),
    ),
    "silu": _Activation(
        value=lambda z, alpha: z * sigmoid(z),
        slope=lambda z, h, alpha: h + sigmoid(z) * (1 - h),
    ),
    "gelu": _Activation(
        value=lambda z, alpha: z * _normal_cdf(z),
        slope=lambda z, h, alpha: _normal_cdf(z) + z * np.exp(-z * z / 2) * _NORMAL_PEAK,
    ),
}
ACTIVATIONS = frozenset(_ACTIVATIONS)


def activate(name: str, summed: Array, alpha: float) -> Array:
    return _ACTIVATIONS[name].value(summed, alpha)


@dataclass(frozen=True, eq=False)
class Layer:
    """A dense layer, which computes `activate(inputs @ weights + bias)`."""

    weights: Array  # (inputs, neurons)
    bias: Array  # (neurons,)
    activation: str = "linear"
    alpha: float = 0.0  # the slope of relu's negative side, or the scale of elu

    def activate(self, summed: Array) -> Array:
        return activate(self.activation, summed, self.alpha)

    def slope(self, summed: Array, activated: Array) -> Array:
        """The activation's derivative at `summed`. It is often cheaper to compute from `activated`, the result."""
        return _ACTIVATIONS[self.activation].slope(summed, activated, self.alpha)
