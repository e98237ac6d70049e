"""Finds the bin of each value: see `cores.splits.Bins`."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

MISSING_BIN = 0


@compiled
def fill_bins(bins: Array, values: Array, columns: Array, edges: Array, starts: Array, ends: Array) -> None:
    """`bins[:, k]` gets the bins of `values[:, columns[k]]`, whose edges are `edges[starts[k]:ends[k]]`."""
    for row in range(bins.shape[0]):
        for place in range(bins.shape[1]):
            value = values[row, np.uint64(columns[place])]
            # A binary search whose number of steps is the same for every value, so the processor can predict it.
            low = starts[place]
            remaining = ends[place] - low
            while remaining > 1:
                half = remaining >> 1
                low += half * (edges[np.uint64(low + half)] < value)
                remaining -= half
            edges_below = low - starts[place] + (edges[np.uint64(low)] < value)
            is_present = value == value
            bins[row, place] = 1 + edges_below if is_present else MISSING_BIN
