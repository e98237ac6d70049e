"""A dense layer, its activations and their derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand.numerics.arrays import Array

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


def sigmoid(values: Array) -> Array:
    with np.errstate(over="ignore"):
        squashed: Array = np.exp(-values)
    squashed += 1
    return np.reciprocal(squashed, out=squashed)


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
