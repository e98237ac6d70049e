"""Trains a dense network with Adam on the cross-entropy, for shadow models and for repairs."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from evenhand.cores.layers import Layer, sigmoid, softmax
from evenhand.cores.network import Network
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

_SLOWDOWN = 5

# Adam keeps running means of each gradient and of its square. These are its beta 1, beta 2 and epsilon.
_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.999
_EPSILON = 1e-7

# Added at each step, so that a dead neuron's running means do not decay into subnormal numbers, which are slow.
_MEAN_FLOOR = 1e-25
_SQUARE_FLOOR = 1e-30


def fresh_network(widths: list[int], rng: np.random.Generator) -> Network:
    """ReLU layers of the given widths, inputs first and outputs last, with Glorot's uniform weights."""
    layers = []
    for inputs, neurons in itertools.pairwise(widths):
        layers.append(Layer(_glorot_weights(inputs, neurons, rng), np.zeros(neurons), "relu"))
    layers[-1] = replace(layers[-1], activation="linear")
    return Network(layers)


def untrained(network: Network, features: Array, rng: np.random.Generator) -> Network:
    """The network's shape and activations, with Glorot's weights. It keeps nothing that the network has learnt.

    Each bias centres its neuron on the `features` (rows, width). Otherwise every neuron of a narrow ReLU layer may
    start silent, and the network would never learn.
    """
    layers = []
    values = features
    for layer in network.layers:
        inputs, neurons = layer.weights.shape
        weights = _glorot_weights(inputs, neurons, rng)
        summed = values @ weights
        bias = -summed.mean(axis=0)
        layers.append(replace(layer, weights=weights, bias=bias))
        values = layer.activate(summed + bias)
    return Network(layers)


def _glorot_weights(inputs: int, neurons: int, rng: np.random.Generator) -> Array:
    limit = np.sqrt(6 / (inputs + neurons))
    weights: Array = rng.uniform(-1, 1, (inputs, neurons)) * limit
    return weights


class Trainer:
    """Trains a copy of a network. `batch` is the number of rows in a step, and `rate` is Adam's learning rate."""

    def __init__(self, start: Network, rng: np.random.Generator, *, batch: int = 200, rate: float = 1e-3) -> None:
        self._rng = rng
        self._batch = batch
        self.rate = rate
        self._steps = 0
        # All weights and biases lie in one flat array, so that Adam's step is a single loop.
        self._parameters = _flattened(start.layers)
        self._gradients = np.zeros_like(self._parameters)
        self._means = np.zeros_like(self._parameters)
        self._squares = np.zeros_like(self._parameters)
        self._layers = _as_layers(self._parameters, like=start.layers)
        self._layer_gradients = _as_layers(self._gradients, like=start.layers)

    def slow_down(self) -> None:
        """Lowers the learning rate."""
        self.rate /= _SLOWDOWN

    def network(self) -> Network:
        """The network as it is now. Further training does not change it."""
        return Network([replace(layer, weights=layer.weights.copy()) for layer in self._layers])

    def epoch(self, features: Array, targets: Array) -> None:
        """One pass over the rows, in random order. `targets` are class probabilities, shape (rows, outputs)."""
        order = self._rng.permutation(len(features))
        features = features.astype(np.float32, copy=False)[order]
        targets = targets.astype(np.float32, copy=False)[order]
        for start in range(0, len(order), self._batch):
            batch = slice(start, start + self._batch)
            self._compute_gradients(features[batch], targets[batch])
            self._step()

    def _compute_gradients(self, features: Array, targets: Array) -> None:
        inputs = [features]
        sums = []
        for layer in self._layers:
            summed = inputs[-1] @ layer.weights + layer.bias
            sums.append(summed)
            inputs.append(layer.activate(summed))
        logits = sums[-1]
        probabilities = sigmoid(logits) if targets.shape[1] == 1 else softmax(logits)
        error = (probabilities - targets) / len(targets)  # the gradient of the loss by the current layer's sums
        ones = np.ones(len(targets), dtype=np.float32)
        for depth in reversed(range(len(self._layers))):
            gradient = self._layer_gradients[depth]
            np.matmul(inputs[depth].T, error, out=gradient.weights)
            np.matmul(ones, error, out=gradient.bias)  # sums over the rows
            if depth > 0:
                slope = self._layers[depth - 1].slope(sums[depth - 1], inputs[depth])
                error = (error @ self._layers[depth].weights.T) * slope

    def _step(self) -> None:
        self._steps += 1
        # The running means start at zero, so early ones are too small. The rate makes up for that.
        rate = self.rate * np.sqrt(1 - _SQUARE_DECAY**self._steps) / (1 - _MEAN_DECAY**self._steps)
        _adam(self._parameters, self._gradients, self._means, self._squares, np.float32(rate))


def _flattened(layers: list[Layer]) -> Array:
    """Each layer's weights and then its biases, end to end."""
    parts = []
    for layer in layers:
        parts += [layer.weights.ravel(), layer.bias]
    return np.concatenate(parts, dtype=np.float32)


def _as_layers(flat: Array, like: list[Layer]) -> list[Layer]:
    """The reverse of `_flattened`. The layers are views, so they change when `flat` does."""
    layers = []
    start = 0
    for layer in like:
        bias_start = start + layer.weights.size
        end = bias_start + layer.bias.size
        weights = flat[start:bias_start].reshape(layer.weights.shape)
        layers.append(replace(layer, weights=weights, bias=flat[bias_start:end]))
        start = end
    return layers


@compiled
def _adam(parameters: Array, gradients: Array, means: Array, squares: Array, rate: np.float32) -> None:
    """One step of Adam, in place and in single precision. Each array has the shape (parameters,)."""
    for at in range(len(parameters)):
        gradient = gradients[at]
        mean = np.float32(_MEAN_DECAY) * means[at] + np.float32(1 - _MEAN_DECAY) * gradient
        square = np.float32(_SQUARE_DECAY) * squares[at] + np.float32(1 - _SQUARE_DECAY) * gradient * gradient
        means[at] = mean + np.float32(_MEAN_FLOOR)
        squares[at] = square + np.float32(_SQUARE_FLOOR)
        parameters[at] -= rate * means[at] / (np.sqrt(squares[at]) + np.float32(_EPSILON))
