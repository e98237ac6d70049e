"""A linear model or a stack of dense layers in float64, for answers that need more digits than a `Network` keeps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from evenhand.cores.layers import Layer
from evenhand.numerics.arrays import Array

_VALUES_IN_CACHE = 2**16  # twins times neurons that are computed at once


@dataclass(frozen=True, eq=False)
class Dense:
    """A core whose answers are the last layer's sums. A row with a missing or infinite feature gets NaN."""

    layers: list[Layer]

    exact_features = False

    def probabilities(self, features: Array) -> Array:
        """Shape (rows, outputs)."""
        nothing_varied = np.empty(0, dtype=int)
        only_twin = np.zeros((len(features), 1), dtype=int)
        return self.twin_probabilities(features, nothing_varied, np.empty((1, 0)), only_twin)[:, 0]

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Shape (rows, slots, outputs). A row's twins share most of the first layer's product."""
        first, *later = self.layers
        shared = features.astype(float)
        shared[:, varied] = 0
        of_rows = _product(shared, first.weights) + first.bias
        of_entries = _product(table, first.weights[varied])
        widest = max(layer.weights.shape[1] for layer in self.layers)
        block_rows = max(1, _VALUES_IN_CACHE // (widest * index.shape[1]))
        sums = np.empty((*index.shape, self.layers[-1].weights.shape[1]))
        for start in range(0, len(features), block_rows):
            block = slice(start, start + block_rows)
            summed = of_rows[block, None] + of_entries[index[block]]
            values = first.activate(summed.reshape(-1, summed.shape[-1]))
            for layer in later:
                values = layer.activate(values @ layer.weights + layer.bias)
            sums[block] = values.reshape(sums[block].shape)
        return sums

    def rounding(self, features: Array) -> float:
        """It grows with the terms, and not with their sum: collinear columns can have huge weights that cancel."""
        sizes = np.abs(features)
        for layer in self.layers:
            sizes = sizes @ np.abs(layer.weights) + np.abs(layer.bias)
        precision = np.finfo(self.layers[0].weights.dtype).eps
        return float(precision * np.nanmax(sizes, initial=0))


def _product(features: Array, weights: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        product = features @ weights
    return np.where(np.isfinite(features).all(axis=1, keepdims=True), product, np.nan)
