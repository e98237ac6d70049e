"""A stack of dense layers in float32, with activations and analytic input gradients."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.cores.kernels.fused import Fused, can_fuse
from evenhand.cores.layers import Layer, sigmoid, softmax
from evenhand.cores.pruning import Box, bounding_box, without_dead_neurons
from evenhand.numerics.arrays import Array

_BLOCK_ROWS = 2048  # rows whose activations stay in the processor's cache
_WORTH_PRUNING = 50_000  # twins in one call
_MAX_LOGIT = 80  # beyond it, a float32 exponential is infinite, or subnormal and therefore slow


class Trace(NamedTuple):
    """Each layer's values before and after its activation, each (rows, neurons). The last layer's are the logits."""

    summed: list[Array]
    activated: list[Array]


class _Pruned(NamedTuple):
    """The network without the neurons that never fire in a box of features."""

    box: Box
    kernel: Fused


class Network:
    """Dense layers, of which the last is linear. One logit means a sigmoid for class 1, and several mean a softmax.

    `features` always have the shape (rows, width). Probabilities have one column for two classes, that of class 1,
    and otherwise a column for each class.
    """

    exact_features = False  # a small error in a feature moves the answer only a little

    def __init__(self, layers: list[Layer]) -> None:
        self.unrounded_layers = layers  # a proof needs every digit of the weights
        self.layers = [
            replace(layer, weights=np.ascontiguousarray(layer.weights, np.float32), bias=layer.bias.astype(np.float32))
            for layer in layers
        ]
        self.width: int = self.layers[0].weights.shape[0]
        self.outputs: int = self.layers[-1].weights.shape[1]
        self._fused = Fused(self._layers_to_fuse()) if can_fuse(self.layers) else None
        self._pruned: _Pruned | None = None

    def trace(self, features: Array, depth: int | None = None, dtype: type = np.float32) -> Trace:
        """The values of the first `depth` layers, or of all."""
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
        """The last layer's values, shape (rows, outputs)."""
        blocks = []
        # With no rows there is still one block, which gives the empty result its shape.
        for start in range(0, max(len(features), 1), _BLOCK_ROWS):
            trace = self.trace(features[start : start + _BLOCK_ROWS], dtype=dtype)
            blocks.append(trace.summed[-1])
        return np.concatenate(blocks)

    def probabilities(self, features: Array) -> Array:
        """Shape (rows, columns). Each row is run as its own only twin, in which nothing varies."""
        varied = np.empty(0, dtype=np.int64)
        table = np.empty((1, 0))
        index = np.zeros((len(features), 1), dtype=np.int32)
        return self.twin_probabilities(features, varied, table, index)[:, 0]

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Shape (rows, slots, columns). Twin (i, j) is row i with `table[index[i, j]]` in the `varied` features."""
        if self._fused is None:
            logits = self._unfused_logits(features, varied, table, index)
        elif index.size < _WORTH_PRUNING:
            logits = self._fused.logits(features, varied, table, index)
        else:
            logits = self._pruned_for(features, varied, table).logits(features, varied, table, index)
        if logits.shape[-1] > 1:
            return softmax(logits)
        np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT, out=logits)
        return sigmoid(logits)

    def rounding(self, features: Array) -> float:
        """The furthest that single precision moves a logit on these rows."""
        errors = np.abs(self.logits(features) - self.logits(features, np.float64))
        return float(np.nanmax(errors, initial=0))

    def pull_back(self, trace: Trace, layer: int, direction: Array) -> Array:
        """The gradient by feature, shape (rows, width), of a weighted sum of one layer's activated values.

        `direction` holds the weights, shape (rows, the layer's neurons).
        """
        for depth in range(layer, -1, -1):
            current = self.layers[depth]
            if current.activation != "linear":
                direction = direction * current.slope(trace.summed[depth], trace.activated[depth])
            direction = direction @ current.weights.T
        return direction

    def gradient(self, features: Array, classes: Array) -> tuple[Array, Array]:
        """The probability of each row's given class, shape (rows,), and its gradient, shape (rows, width)."""
        trace = self.trace(features)
        logits = trace.summed[-1]
        if self.outputs == 1:
            positive = sigmoid(logits[:, 0])
            probability = np.where(classes == 1, positive, 1 - positive)
            sign = np.where(classes == 1, 1, -1).astype(np.float32)
            by_logit = (sign * positive * (1 - positive))[:, None]
        else:
            rows = np.arange(len(features))
            probabilities = softmax(logits)
            probability = probabilities[rows, classes]
            by_logit = -probabilities * probability[:, None]
            by_logit[rows, classes] += probability
        return probability, self.pull_back(trace, len(self.layers) - 1, by_logit)

    def _unfused_logits(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """What `Fused.logits` gives, by writing out every twin."""
        twins = np.repeat(features.astype(np.float32), index.shape[1], axis=0)
        twins[:, varied] = table[index.ravel()]
        logits = self.logits(twins).reshape(*index.shape, -1)
        return np.diff(logits) if self.outputs == 2 else logits

    def _layers_to_fuse(self) -> list[Layer]:
        """The layers, with two logits reduced to their difference. Its sigmoid is their softmax for class 1."""
        if self.outputs != 2:
            return self.layers
        *hidden, last = self.layers
        return [*hidden, Layer(np.diff(last.weights), np.diff(last.bias))]

    def _pruned_for(self, features: Array, varied: Array, table: Array) -> Fused:
        """A pruned network that is right for these twins.

        Its box comes from the rows and not from the domain, since real rows can lie outside the domain. The box only
        ever grows, so later calls can usually reuse the network.
        """
        box = bounding_box(features)
        box.low[varied] = table.min(axis=0)
        box.high[varied] = table.max(axis=0)
        known = self._pruned  # read once, because another thread may replace it
        if known is not None:
            if known.box.contains(box):
                return known.kernel
            box = box.joined(known.box)
        kernel = Fused(without_dead_neurons(self._layers_to_fuse(), box.low, box.high))
        self._pruned = _Pruned(box, kernel)
        return kernel
