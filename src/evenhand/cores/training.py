"""Trains a dense network with Adam on the cross-entropy: shadow models from scratch, and repairs from their weights."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from evenhand.cores.layers import Layer, sigmoid, softmax
from evenhand.cores.network import Network
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled


def fresh_network(widths: list[int], rng: np.random.Generator) -> Network:
    """ReLU layers of the given widths, inputs first and outputs last, with Glorot's uniform weights."""
    layers = [
        Layer(rng.uniform(-1, 1, (inputs, neurons)) * np.sqrt(6 / (inputs + neurons)), np.zeros(neurons), "relu")
        for inputs, neurons in itertools.pairwise(widths)
    ]
    return Network([*layers[:-1], replace(layers[-1], activation="linear")])


class Trainer:
    """Targets are class probabilities, with one column for each of the network's outputs."""

    def __init__(self, start: Network, rng: np.random.Generator, *, batch: int = 200, rate: float = 1e-3) -> None:
        self._rng = rng
        self._batch = batch
        self.rate = rate
        self._steps = 0
        parts = [array for layer in start.layers for array in (layer.weights, layer.bias)]
        # One flat array holds the parameters, their gradients and Adam's two moments, so that a step is one loop.
        self._state = np.zeros((4, sum(part.size for part in parts)), dtype=np.float32)
        self._state[0] = np.concatenate([part.ravel() for part in parts])
        ends = np.cumsum([part.size for part in parts])[:-1]
        values, self._gradients = (
            [piece.reshape(part.shape) for piece, part in zip(np.split(flat, ends), parts, strict=True)]
            for flat in self._state[:2]
        )
        self._layers = [
            replace(layer, weights=values[2 * at], bias=values[2 * at + 1]) for at, layer in enumerate(start.layers)
        ]

    def slow_down(self) -> None:
        self.rate /= 5

    def network(self) -> Network:
        return Network([replace(layer, weights=layer.weights.copy()) for layer in self._layers])

    def epoch(self, features: Array, targets: Array) -> None:
        order = self._rng.permutation(len(features))
        features = features.astype(np.float32, copy=False)[order]
        targets = targets.astype(np.float32, copy=False)[order]
        for start in range(0, len(order), self._batch):
            self._step(features[start : start + self._batch], targets[start : start + self._batch])

    def _step(self, features: Array, targets: Array) -> None:
        inputs = [features]
        sums = []
        for layer in self._layers:
            sums.append(inputs[-1] @ layer.weights + layer.bias)
            inputs.append(layer.activate(sums[-1]))
        error = ((sigmoid if targets.shape[1] == 1 else softmax)(sums[-1]) - targets) / len(targets)
        ones = np.ones(len(targets), dtype=np.float32)
        for at in reversed(range(len(self._layers))):
            np.matmul(inputs[at].T, error, out=self._gradients[2 * at])
            np.matmul(ones, error, out=self._gradients[2 * at + 1])
            if at:
                error = (error @ self._layers[at].weights.T) * self._layers[at - 1].slope(sums[at - 1], inputs[at])
        self._steps += 1
        _adam(self._state, np.float32(self.rate * np.sqrt(1 - 0.999**self._steps) / (1 - 0.9**self._steps)))


@compiled
def _adam(state: Array, rate: np.float32) -> None:
    values = state[0]
    gradients = state[1]
    mean = state[2]
    square = state[3]
    for at in range(len(values)):
        # The tiny constants keep a dead neuron's moments from decaying into slow subnormal numbers.
        mean[at] = np.float32(0.9) * mean[at] + np.float32(0.1) * gradients[at] + np.float32(1e-25)
        square[at] = (
            np.float32(0.999) * square[at] + np.float32(0.001) * gradients[at] * gradients[at] + np.float32(1e-30)
        )
        values[at] -= rate * mean[at] / (np.sqrt(square[at]) + np.float32(1e-7))
