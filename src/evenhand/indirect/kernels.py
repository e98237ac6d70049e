"""The three loops of a regression on sparse rows.

Row i holds `value[i, k]` in the slot `index[i, k]`, and nothing elsewhere. `cell[i]` says which of several
regressions, or of several sums, it belongs to.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled


@compiled
def add_products(index: Array, value: Array, cell: Array, weight: Array, products: Array) -> None:
    """Adds to `products`, shape (cells, slots, slots). Each two slots of a row are added in one order only."""
    for row in range(len(index)):
        of_cell = products[cell[row]]
        for first in range(index.shape[1]):
            weighted = weight[row] * value[row, first]
            if weighted != 0:
                line = of_cell[np.uint64(index[row, first])]
                for second in range(first + 1):
                    line[np.uint64(index[row, second])] += weighted * value[row, second]


@compiled
def add_totals(index: Array, value: Array, cell: Array, weight: Array, totals: Array) -> None:
    """Adds to `totals`, shape (cells, slots)."""
    for row in range(len(index)):
        of_cell = totals[cell[row]]
        for entry in range(index.shape[1]):
            of_cell[np.uint64(index[row, entry])] += weight[row] * value[row, entry]


@compiled
def predict(index: Array, value: Array, cell: Array, coefficients: Array, predicted: Array) -> None:
    """`coefficients` has the shape (cells, slots), and `predicted` (rows,)."""
    for row in range(len(index)):
        of_cell = coefficients[cell[row]]
        total = 0.0
        for entry in range(index.shape[1]):
            total += of_cell[np.uint64(index[row, entry])] * value[row, entry]
        predicted[row] = total
