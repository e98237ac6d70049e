"""Sorts the values of many columns into bins, each column by its own edges."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

MISSING_BIN = 0


class Cuts:
    """Bin 0 holds missing values, bin k those up to the k-th edge, and one more bin those above the last edge.

    A place is a position in the list of `edges`, each of which must ascend and must not be empty.
    """

    def __init__(self, edges: list[Array]) -> None:
        self._edges = np.concatenate([np.zeros(0), *edges])
        self._starts = np.cumsum([0, *map(len, edges)])
        self.counts = np.diff(self._starts) + 2  # of bins, by place

    def bins(self, values: Array, columns: Array, places: Array) -> Array:
        """The bins, shape (rows, places), of some columns of `values`, each by the edges at its entry of `places`."""
        bins = np.empty((len(values), len(places)), dtype=np.uint32)
        values = np.ascontiguousarray(values, dtype=float)
        _fill_bins(bins, values, columns, self._edges, self._starts[places], self._starts[places + 1])
        return bins


@compiled
def _fill_bins(bins: Array, values: Array, columns: Array, edges: Array, starts: Array, ends: Array) -> None:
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
