"""Removes the neurons that cannot fire anywhere in a box of inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.cores.relaxation import lines_around_relu
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

_MARGIN = 1e-4  # how far below zero a dead neuron must stay, as a share of its range: well beyond float32 rounding


class Box(NamedTuple):
    """The least and the greatest value of each feature, or of each neuron's sum."""

    low: Array
    high: Array

    def contains(self, other: Box) -> bool:
        return bool((other.low >= self.low).all() and (other.high <= self.high).all())

    def joined(self, other: Box) -> Box:
        """The smallest box that holds both."""
        return Box(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


def bounding_box(features: Array) -> Box:
    """The smallest box round rows of shape (rows, features)."""
    return Box(*_extremes(features))


@compiled
def _extremes(features: Array) -> tuple[Array, Array]:
    low = features[0].copy()
    high = features[0].copy()
    for row in features:
        for feature in range(len(row)):
            low[feature] = min(low[feature], row[feature])
            high[feature] = max(high[feature], row[feature])
    return low, high


def without_dead_neurons(layers: list[Layer], low: Array, high: Array) -> list[Layer]:
    """Smaller layers that give the same logits for inputs between `low` and `high`, each of shape (features,).

    Only a network whose hidden layers are all plain ReLU is pruned.
    """
    if any(layer.activation != "relu" or layer.alpha for layer in layers[:-1]):
        return layers
    inputs = Box(low, high)
    layers = list(layers)
    ranges: list[Box] = []
    for depth in range(len(layers) - 1):
        layer = layers[depth]
        following = layers[depth + 1]
        upper = _upper_bound(layer.weights, layer.bias, layers[:depth], ranges, inputs)
        lower = -_upper_bound(-layer.weights, -layer.bias, layers[:depth], ranges, inputs)
        is_dead = upper < -_MARGIN * (upper - lower)
        alive = ~is_dead
        layers[depth] = replace(layer, weights=layer.weights[:, alive], bias=layer.bias[alive])
        layers[depth + 1] = replace(following, weights=following.weights[alive])
        ranges.append(Box(lower[alive], upper[alive]))
    return layers


def _upper_bound(weights: Array, bias: Array, earlier: list[Layer], ranges: list[Box], inputs: Box) -> Array:
    """A bound over the box of inputs on each sum of the layer that follows the `earlier` ones, shape (neurons,).

    `ranges` bounds the sums of each earlier layer. Within its range, a ReLU lies between two straight lines. Going
    back layer by layer, each ReLU is replaced by whichever line can only raise the result. What remains is a linear
    function of the inputs, and that is highest in a corner of the box.
    """
    factors = weights.astype(float)  # (neurons of the layer reached so far, neurons to bound)
    constant = bias.astype(float)
    for layer, (lower, upper) in zip(earlier[::-1], ranges[::-1], strict=True):
        slope_above, intercept_above, slope_below = lines_around_relu(lower, upper)
        constant += intercept_above @ np.maximum(factors, 0)
        factors = factors * np.where(factors > 0, slope_above[:, None], slope_below[:, None])
        constant += layer.bias @ factors
        factors = layer.weights @ factors
    bound: Array = constant + inputs.high @ np.maximum(factors, 0) + inputs.low @ np.minimum(factors, 0)
    return bound
