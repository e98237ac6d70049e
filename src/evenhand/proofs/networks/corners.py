"""A box as the bounds on a network see it: a few places on each axis, its *corners*.

They are all listed places in the box, and some from a run of evenly spaced ones, with both of its ends. A bound is a
constant plus one *term* for each axis. It is stored as each term's value at each corner, and is straight between them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled, inlined
from evenhand.proofs.boxes import Layout
from evenhand.proofs.networks.net import Net


class Corners(NamedTuple):
    """Of the free axes. An axis with a single place in the box has none, and adds to `base`."""

    sums: Array  # (first layer, corners): what each adds to the first layer's sums
    places: Array  # (corners,)
    spans: Array  # (corners,): how many places there are from each to the next, itself included
    chances: Array  # (corners,): the share of its axis's weight that each one of those places has
    first: Array  # (axes + 1,): where each axis's corners begin
    base: Array  # (first layer,)
    slack: Array  # (first layer,)


@compiled
def corners_of(net: Net, layout: Layout, box: Array, pieces: int) -> Corners:
    """A run is cut into at most so many `pieces`."""
    axes = len(box) - 2
    width = net.first_neuron[1]
    most = layout.first[axes] + axes * pieces + 1
    sums = np.empty((most, width))
    places = np.empty(most, dtype=np.int64)
    spans = np.ones(most, dtype=np.int64)
    chances = np.empty(most)
    first = np.zeros(axes + 1, dtype=np.int64)
    base = net.bias[:width].copy()
    slack = np.zeros(width)
    own_slack = np.empty(width)
    count = 0
    for axis in range(axes):
        start = count
        last_listed = layout.listed[axis] - 1
        count = _add_places(layout.is_set[axis], last_listed, box[axis, 0], box[axis, 1], pieces, places, count)
        own_slack[:] = 0.0
        total = 0.0
        for corner in range(start, count):
            row = layout.first[axis] + min(places[corner], last_listed)
            steps = max(places[corner] - last_listed, 0)
            if corner + 1 < count and places[corner] >= last_listed:
                spans[corner] = places[corner + 1] - places[corner]
            chances[corner] = layout.below[row + 1] - layout.below[row]
            total += spans[corner] * chances[corner]
            for neuron in range(width):
                sums[corner, neuron] = net.at_place[row, neuron] + steps * net.step[axis, neuron]
                own_slack[neuron] = max(own_slack[neuron], net.slack[row, neuron])
        for corner in range(start, count):
            chances[corner] /= max(total, 1e-300)
        for neuron in range(width):
            slack[neuron] += own_slack[neuron]
            if count == start + 1:
                base[neuron] += sums[start, neuron]
        count = start if count == start + 1 else count
        first[axis + 1] = count
    return Corners(sums[:count].T.copy(), places, spans, chances, first, base, slack)


@inlined
def _add_places(is_set: bool, last_listed: int, low: int, high: int, pieces: int, places: Array, count: int) -> int:
    """Returns the new count."""
    if is_set:
        for place in range(last_listed + 1):
            places[count] = place
            count += low >> place & 1
        return count
    start_of_run = min(max(low, last_listed), high)
    for place in range(low, start_of_run):
        places[count] = place
        count += 1
    length = high - start_of_run
    pieces = min(pieces, length)
    for piece in range(pieces):
        places[count] = start_of_run + length // pieces * piece + length % pieces * piece // pieces
        count += 1
    places[count] = high
    return count + 1


@compiled
def extremes(first: Array, terms: Array) -> tuple[float, float]:
    """The least and the greatest value of a bound in the box. `terms` ends with its constant."""
    low = high = terms[-1]
    for axis in range(len(first) - 1):
        least, greatest = range_of_term(terms, first[axis], first[axis + 1])
        low += least
        high += greatest
    return low, high


@inlined
def range_of_term(terms: Array, start: int, end: int) -> tuple[float, float]:
    """Over one axis's corners."""
    least = greatest = terms[start] if start < end else 0.0
    for corner in range(np.uint64(start), np.uint64(end)):
        least = min(least, terms[corner])
        greatest = max(greatest, terms[corner])
    return least, greatest
