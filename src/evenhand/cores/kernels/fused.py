"""Runs a ReLU network on rows and their twins in one pass.

A row's twins differ only in the varied features. So the first layer's sum over all other features is computed once
for the row, and each twin adds only its own part.
"""

from __future__ import annotations

import numpy as np

from evenhand.cores.kernels.simd import LANES, tile1, tile2, tile3, tile4
from evenhand.cores.layers import Layer
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

_MAX_WIDTH = 512  # wider layers leave the cache, and BLAS does better
_TILE_NEURONS = 4
_FLOAT_BYTES = 4
_CACHE_LINE_FLOATS = 16
_NO_ACTIVATION = np.float32(1)  # a ReLU whose negative side has this slope changes nothing


def can_fuse(layers: list[Layer]) -> bool:
    return all(layer.activation in ("relu", "linear") and len(layer.bias) <= _MAX_WIDTH for layer in layers)


class Fused:
    """Layers that `can_fuse` accepts, laid end to end in flat arrays for the compiled loop."""

    def __init__(self, layers: list[Layer]) -> None:
        self._first_weights = layers[0].weights.astype(np.float32)
        self._weights = np.concatenate([layer.weights.ravel() for layer in layers], dtype=np.float32)
        self._biases = np.concatenate([layer.bias for layer in layers], dtype=np.float32)
        self._widths = np.array([len(self._first_weights), *(len(layer.bias) for layer in layers)])
        slopes = [layer.alpha if layer.activation == "relu" else _NO_ACTIVATION for layer in layers]
        self._slopes = np.array(slopes, np.float32)

    def logits(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """The logits, shape (rows, slots, outputs). Twin (i, j) is row i with `table[index[i, j]]` in `varied`."""
        return _twin_logits(
            np.ascontiguousarray(features, float),
            varied,
            np.ascontiguousarray(table, np.float32),
            np.ascontiguousarray(index, np.int32),
            self._weights,
            self._first_weights[varied].ravel(),
            self._biases,
            self._widths,
            self._slopes,
        )


@compiled
def _run_layer(memory: Array, weights: Array, places: tuple[int, int, int, int, int, int], slope: np.float32) -> None:
    """Computes one layer, a tile of neurons at a time. `simd` describes `memory` and `places`."""
    source, inputs, first_weight, width, start, target = places
    for neuron in range(0, width, _TILE_NEURONS):
        tile_places = (source, inputs, first_weight + neuron, width, start + neuron, target + neuron)
        remaining = width - neuron
        if remaining >= _TILE_NEURONS:
            tile4(memory, weights, tile_places, slope)
        elif remaining == 3:
            tile3(memory, weights, tile_places, slope)
        elif remaining == 2:
            tile2(memory, weights, tile_places, slope)
        else:
            tile1(memory, weights, tile_places, slope)


@compiled
def _twin_logits(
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
    """Works through the rows LANES at a time. `widths` holds the number of features, then of each layer's neurons."""
    row_count, slots = index.shape
    logits = np.empty((row_count, slots, widths[-1]), dtype=np.float32)

    # The working memory has five regions. Each is given by its first line, and a line holds LANES values.
    features_at = 0
    varied_at = widths[0]
    shared_at = varied_at + len(varied)  # the first layer's sums without the varied features
    biases_at = shared_at + widths[1]
    neurons_at = biases_at + len(biases)
    lines = neurons_at + len(biases) + 1
    unaligned = np.zeros(lines * LANES + _CACHE_LINE_FLOATS, dtype=np.float32)
    to_cache_line = (-unaligned.ctypes.data // _FLOAT_BYTES) % _CACHE_LINE_FLOATS
    memory = unaligned[np.int64(to_cache_line) :]
    for neuron in range(len(biases)):
        memory[(biases_at + neuron) * LANES : (biases_at + neuron + 1) * LANES] = biases[neuron]

    for first_row in range(0, row_count, LANES):
        lanes = min(LANES, row_count - first_row)
        for lane in range(lanes):
            for feature in range(widths[0]):
                memory[np.uint64(feature * LANES + lane)] = features[np.uint64(first_row + lane), np.uint64(feature)]
        for feature in varied:
            memory[feature * LANES : (feature + 1) * LANES] = 0
        _run_layer(memory, weights, (features_at, widths[0], 0, widths[1], biases_at, shared_at), _NO_ACTIVATION)

        for slot in range(slots):
            # The first layer adds this slot's varied features to the shared sums.
            for feature in range(len(varied)):
                for lane in range(lanes):
                    entry = np.uint64(max(index[np.uint64(first_row + lane), np.uint64(slot)], 0))
                    memory[np.uint64((varied_at + feature) * LANES + lane)] = table[entry, np.uint64(feature)]
            _run_layer(memory, varied_weights, (varied_at, len(varied), 0, widths[1], shared_at, neurons_at), slopes[0])

            first_weight = widths[0] * widths[1]
            first_input = 0  # counted over the neurons of all layers
            for layer in range(1, len(slopes)):
                inputs = widths[layer]
                width = widths[layer + 1]
                first_neuron = first_input + inputs
                source = neurons_at + first_input
                places = (source, inputs, first_weight, width, biases_at + first_neuron, neurons_at + first_neuron)
                _run_layer(memory, weights, places, slopes[layer])
                first_weight = first_weight + inputs * width
                first_input = first_neuron

            logits_at = neurons_at + first_input
            for output in range(widths[-1]):
                for lane in range(lanes):
                    value = memory[np.uint64((logits_at + output) * LANES + lane)]
                    logits[np.uint64(first_row + lane), np.uint64(slot), np.uint64(output)] = value
    return logits
