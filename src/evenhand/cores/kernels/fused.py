"""Runs a ReLU network on rows and their twins in one pass, with one first-layer product for each row."""

from __future__ import annotations

import numpy as np

from evenhand.cores.kernels.simd import LANES, tile1, tile2, tile3, tile4
from evenhand.cores.layers import Layer
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

_MAX_WIDTH = 512  # wider layers leave the cache, and BLAS does better


def can_fuse(layers: list[Layer]) -> bool:
    return all(layer.activation in ("relu", "linear") and len(layer.bias) <= _MAX_WIDTH for layer in layers)


class Fused:
    def __init__(self, layers: list[Layer]) -> None:
        self._first = layers[0].weights.astype(np.float32)
        self._weights = np.concatenate([layer.weights.ravel() for layer in layers], dtype=np.float32)
        self._biases = np.concatenate([layer.bias for layer in layers], dtype=np.float32)
        self._widths = np.array([len(self._first), *(len(layer.bias) for layer in layers)])
        self._slopes = np.array([layer.alpha if layer.activation == "relu" else 1 for layer in layers], np.float32)

    def logits(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        arrays = np.ascontiguousarray(features, float), varied, np.ascontiguousarray(table, np.float32)
        network = self._weights, self._first[varied].ravel(), self._biases, self._widths, self._slopes
        return _run(*arrays, np.ascontiguousarray(index, np.int32), *network)


@compiled
def _layer(memory: Array, weights: Array, places: tuple[int, int, int, int, int, int], slope: np.float32) -> None:
    source, inputs, weight, width, start, target = places
    for at in range(0, width, 4):
        part = source, inputs, weight + at, width, start + at, target + at
        if width - at >= 4:
            tile4(memory, weights, part, slope)
        elif width - at == 3:
            tile3(memory, weights, part, slope)
        elif width - at == 2:
            tile2(memory, weights, part, slope)
        else:
            tile1(memory, weights, part, slope)


@compiled
def _run(
    features: Array,
    varied: Array,
    table: Array,
    index: Array,
    weights: Array,
    varied_weights: Array,
    biases: Array,
    widths: Array,
    slopes: Array,
) -> Array:
    count, slots = index.shape
    logits = np.empty((count, slots, widths[-1]), dtype=np.float32)
    # Memory, in rows of LANES values: the features, the twins' own features, the shared sums, biases, activations.
    own = widths[0]
    shared = own + len(varied)
    bias = shared + widths[1]
    active = bias + len(biases)
    block = np.zeros((active + len(biases) + 1) * LANES + 16, dtype=np.float32)
    skip = (-block.ctypes.data // 4) % 16  # align with the cache lines
    memory = block[np.int64(skip) :]
    for neuron in range(len(biases)):
        memory[(bias + neuron) * LANES : (bias + neuron + 1) * LANES] = biases[neuron]
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            for feature in range(widths[0]):
                memory[np.uint64(feature * LANES + lane)] = features[np.uint64(first + lane), np.uint64(feature)]
        for feature in varied:
            memory[feature * LANES : (feature + 1) * LANES] = 0
        _layer(memory, weights, (0, widths[0], 0, widths[1], bias, shared), np.float32(1))
        for slot in range(slots):
            for feature in range(len(varied)):
                for lane in range(lanes):
                    entry = np.uint64(max(index[np.uint64(first + lane), np.uint64(slot)], 0))
                    memory[np.uint64((own + feature) * LANES + lane)] = table[entry, np.uint64(feature)]
            _layer(memory, varied_weights, (own, len(varied), 0, widths[1], shared, active), slopes[0])
            weight = widths[0] * widths[1]
            neuron = 0
            for layer in range(1, len(slopes)):
                inputs = widths[layer]
                width = widths[layer + 1]
                places = active + neuron, inputs, weight, width, bias + neuron + inputs, active + neuron + inputs
                _layer(memory, weights, places, slopes[layer])
                weight = weight + inputs * width
                neuron = neuron + inputs
            for output in range(widths[-1]):
                for lane in range(lanes):
                    value = memory[np.uint64((active + neuron + output) * LANES + lane)]
                    logits[np.uint64(first + lane), np.uint64(slot), np.uint64(output)] = value
    return logits
