"""Removes the neurons that cannot fire anywhere in a box of inputs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

_MARGIN = 1e-4  # well beyond float32 rounding, relative to the neuron's range


@compiled
def bounding_box(features: Array) -> Array:
    box = np.stack((features[0], features[0]))
    for row in features:
        for at in range(len(row)):
            box[0, at], box[1, at] = min(box[0, at], row[at]), max(box[1, at], row[at])
    return box


def without_dead_neurons(layers: list[Layer], low: Array, high: Array) -> list[Layer]:
    """Bounds each neuron by a linear function of the inputs, passing back through a relaxation of each ReLU."""
    if any(layer.activation != "relu" or layer.alpha for layer in layers[:-1]):
        return layers
    layers = list(layers)
    ranges: list[tuple[Array, Array]] = []
    for at in range(len(layers) - 1):
        upper = _highest(layers[: at + 1], ranges, low, high, 1)
        lower = -_highest(layers[: at + 1], ranges, low, high, -1)
        alive = ~(upper < -_MARGIN * (upper - lower))
        layers[at] = replace(layers[at], weights=layers[at].weights[:, alive], bias=layers[at].bias[alive])
        layers[at + 1] = replace(layers[at + 1], weights=layers[at + 1].weights[alive])
        ranges.append((lower[alive], upper[alive]))
    return layers


def _highest(layers: list[Layer], ranges: list[tuple[Array, Array]], low: Array, high: Array, sign: int) -> Array:
    factors = sign * layers[-1].weights.astype(float)
    total = sign * layers[-1].bias.astype(float)
    for layer, (lower, upper) in zip(layers[-2::-1], ranges[::-1], strict=True):
        below = np.minimum(lower, 0)
        above = np.maximum(upper, 0)
        chord = above / np.maximum(above - below, 1e-30)
        total += (-chord * below) @ np.maximum(factors, 0)
        factors = factors * np.where(factors > 0, chord[:, None], (upper > -lower)[:, None])
        total += layer.bias @ factors
        factors = layer.weights @ factors
    highest: Array = total + high @ np.maximum(factors, 0) + low @ np.minimum(factors, 0)
    return highest
