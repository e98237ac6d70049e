"""Sorts the values of many columns into bins, each column by its own edges."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

MISSING_BIN = 0

_ROWS_ABREAST = 64  # that take each step of a binary search together, so that none has to wait for its last one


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
        work = (np.empty(_ROWS_ABREAST), np.empty(_ROWS_ABREAST, dtype=np.uint64))
        _fill_bins(bins, values, columns, self._edges, self._starts[places], self._starts[places + 1], work)
        return bins


@compiled
def _fill_bins(
    bins: Array, values: Array, columns: Array, edges: Array, starts: Array, ends: Array, work: tuple[Array, Array]
) -> None:
    sought, lowest = work
    for first_row in range(0, bins.shape[0], _ROWS_ABREAST):
        count = min(_ROWS_ABREAST, bins.shape[0] - first_row)
        for place in range(bins.shape[1]):
            start = np.uint64(starts[place])
            for row in range(count):
                sought[row] = values[np.uint64(first_row + row), np.uint64(columns[place])]
                lowest[row] = start
            remaining = ends[place] - starts[place]
            while remaining > 1:
                half = np.uint64(remaining >> 1)
                for row in range(count):
                    lowest[row] += half * np.uint64(edges[lowest[row] + half] < sought[row])
                remaining -= remaining >> 1
            for row in range(count):
                edges_below = lowest[row] - start + np.uint64(edges[lowest[row]] < sought[row])
                is_present = sought[row] == sought[row]
                bins[np.uint64(first_row + row), place] = np.int64(edges_below) + 1 if is_present else MISSING_BIN
