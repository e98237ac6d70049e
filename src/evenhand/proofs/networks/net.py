"""A network as compiled loops read it, with its first layer worked out for every place on every axis.

A number's *grain* is the largest power of two of which it is a multiple. A sum of small multiples of one grain is not
rounded at all. That is how a neuron that only just reaches zero is known to stay off.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import inlined
from evenhand.proofs.networks.inputs import Input

_DIGITS_OF_A_FLOAT = 53
_FURTHER_ROUNDINGS = 8  # besides one for each term: the input, the bias, a leak, and scalers that were folded in


class Net(NamedTuple):
    """The neurons of all layers are numbered in turn, and the last one is the output."""

    first_neuron: Array  # (layers + 1,)
    first_weight: Array  # (layers + 1,): where each layer begins in `weights`
    weights: Array  # each layer's matrix of inputs by neurons, end to end; the first layer has none
    weight_grains: Array  # likewise
    bias: Array  # (neurons,): in the first layer, with what the features that never move add
    leak: Array  # (neurons,): the slope of the activation's negative side, so 1 for a linear one
    grain: Array  # (neurons,): of the first layer's sums, and of later layers' biases
    error: Array  # (neurons,): the rounding of the first layer's sums, and later layers' as a share of their terms
    unit: float
    at_place: Array  # (listed places, first layer): what each adds to the sums. See `Layout.first` for their order.
    slack: Array  # likewise: how far that may be off within the place
    step: Array  # (axes, first layer): what each further place adds to the one before
    reads_members: Array  # (first layer,): whether the sum has a feature that twins change


def net_of(layers: list[Layer], inputs: list[Input], template_features: Array, unit: float) -> Net:
    first, *later = layers
    steady = template_features.copy()
    largest = np.abs(template_features)
    grains = _grains(template_features)
    at_place = []
    slack = []
    for own in inputs:
        weights = first.weights[own.features]
        steady[own.features] = 0
        ends = np.vstack([own.values, own.values[-1] + own.axis.further * own.step])
        largest[own.features] = np.abs(ends).max(axis=0) + own.slack.max(axis=0)
        own_grains = _grains(np.vstack([own.values, own.step])).min(axis=0)
        grains[own.features] = np.where(own.slack.any(axis=0), 0, own_grains)
        spare = np.zeros(first.weights.shape[1])  # `Layout` has one more entry for each axis than it has places
        at_place += [own.values @ weights, spare]
        slack += [own.slack @ np.abs(weights), spare]

    with np.errstate(invalid="ignore"):
        of_products = np.where(first.weights == 0, np.inf, _grains(first.weights) * grains[:, None])
    first_grain = np.fmin(of_products.min(axis=0), _grains(first.bias))
    size = largest @ np.abs(first.weights) + np.abs(first.bias)
    is_exact = size * unit < first_grain
    first_error = np.where(is_exact, 0, _share_rounded(first, unit) * size)
    weights = np.concatenate([np.zeros(0), *(layer.weights.ravel() for layer in later)])
    return Net(
        first_neuron=np.cumsum([0, *(len(layer.bias) for layer in layers)]),
        first_weight=np.cumsum([0, 0, *(layer.weights.size for layer in later)]),
        weights=weights,
        weight_grains=_grains(weights),
        bias=np.concatenate([first.bias + steady @ first.weights, *(layer.bias for layer in later)]),
        leak=np.concatenate([np.full(len(layer.bias), _leak(layer)) for layer in layers]),
        grain=np.concatenate([np.where(is_exact, first_grain, 0), *(_grains(layer.bias) for layer in later)]),
        error=np.concatenate([first_error, *(_share_rounded(layer, unit) for layer in later)]),
        unit=unit,
        at_place=np.vstack(at_place),
        slack=np.vstack(slack),
        step=np.array([own.step @ first.weights[own.features] for own in inputs]),
        reads_members=np.count_nonzero(first.weights[inputs[-1].features], axis=0) > 0,
    )


def _leak(layer: Layer) -> float:
    return float(layer.alpha) if layer.activation == "relu" else 1.0


def _share_rounded(layer: Layer, unit: float) -> Array:
    """In whatever order a sum is added, it is off by at most one unit of its terms' sizes for each term."""
    return np.asarray(unit * (np.count_nonzero(layer.weights, axis=0) + _FURTHER_ROUNDINGS))


def _grains(values: Array) -> Array:
    """Infinite for zero, which is a multiple of anything."""
    fractions, exponents = np.frexp(np.abs(values))
    digits = np.ldexp(fractions, _DIGITS_OF_A_FLOAT).astype(np.int64)
    return np.where(values == 0, np.inf, np.ldexp((digits & -digits).astype(float), exponents - _DIGITS_OF_A_FLOAT))


@inlined
def weights_of(net: Net, flat: Array, layer: int) -> Array:
    """A layer's part of `net.weights` or of their grains, shape (inputs, neurons)."""
    inputs = net.first_neuron[layer] - net.first_neuron[layer - 1]
    neurons = net.first_neuron[layer + 1] - net.first_neuron[layer]
    return flat[net.first_weight[layer] : net.first_weight[layer + 1]].reshape(inputs, neurons)
