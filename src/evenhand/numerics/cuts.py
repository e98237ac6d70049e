"""Sorts the values of many columns into bins, each column by its own edges."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

MISSING_BIN = 0

_ROWS_ABREAST = 64  # that take each step of a binary search together, so that none has to wait for its last one
_SMALL_NUMBERS = 128  # whole numbers below this, such as codes and ages, have their bins in a table


class Cuts:
    """Bin 0 holds missing values, bin k those up to the k-th edge, and one more bin those above the last edge.

    A place is a position in the list of `edges`, each of which must ascend and must not be empty.
    """

    def __init__(self, edges: list[Array]) -> None:
        self._edges = np.concatenate([np.zeros(0), *edges])
        self._starts = np.cumsum([0, *map(len, edges)])
        self.counts = np.diff(self._starts) + 2  # of bins, by place
        small_numbers = np.arange(_SMALL_NUMBERS)
        self._bins_of_small = np.array([np.searchsorted(own, small_numbers) + 1 for own in edges], dtype=np.uint32)

    def bins(self, values: Array, columns: Array, places: Array) -> Array:
        """The bins, shape (rows, places), of some columns of `values`, each by the edges at its entry of `places`."""
        bins = np.empty((len(values), len(places)), dtype=np.uint32)
        values = np.ascontiguousarray(values, dtype=float)
        work = (np.empty(_ROWS_ABREAST), np.empty(_ROWS_ABREAST, dtype=np.uint64))
        if len(places):
            _fill_bins(bins, values, columns, places, self._edges, self._starts, self._bins_of_small, work)
        return bins


@compiled
def _fill_bins(
    bins: Array,
    values: Array,
    columns: Array,
    places: Array,
    edges: Array,
    starts: Array,
    bins_of_small: Array,
    work: tuple[Array, Array],
) -> None:
    sought, lowest = work
    for first_row in range(0, bins.shape[0], _ROWS_ABREAST):
        count = min(_ROWS_ABREAST, bins.shape[0] - first_row)
        for at in range(bins.shape[1]):
            place = np.uint64(places[at])
            small_count = 0
            for row in range(count):
                value = values[np.uint64(first_row + row), np.uint64(columns[at])]
                sought[row] = value
                whole = np.int64(value if 0 <= value < _SMALL_NUMBERS else 0.0)
                bins[np.uint64(first_row + row), at] = bins_of_small[place, np.uint64(whole)]
                small_count += whole == value
            if small_count == count:
                continue

            start = np.uint64(starts[place])
            for row in range(count):
                lowest[row] = start
            remaining = starts[places[at] + 1] - starts[place]
            while remaining > 1:
                half = np.uint64(remaining >> 1)
                for row in range(count):
                    lowest[row] += half * np.uint64(edges[lowest[row] + half] < sought[row])
                remaining -= remaining >> 1
            for row in range(count):
                edges_below = lowest[row] - start + np.uint64(edges[lowest[row]] < sought[row])
                is_present = sought[row] == sought[row]
                bins[np.uint64(first_row + row), at] = np.int64(edges_below) + 1 if is_present else MISSING_BIN
