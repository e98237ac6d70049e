"""A box as a linear function sees it: on each axis, the few places at which it can be highest or lowest.

Those *corners* are all listed places in the box, except that a run of evenly spaced ones gives only its two ends. A
linear function is then a constant plus one *term* for each axis, and is stored as that term's value at each corner.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.boxes import Layout
from evenhand.proofs.networks.net import Net


class Corners(NamedTuple):
    """Of the free axes. An axis with a single place in the box has none, and adds to `base`."""

    sums: Array  # (corners, first layer): what each adds to the first layer's sums
    places: Array  # (corners,)
    chances: Array  # (corners,): each one's share of its axis's weight; unused for the ends of a run
    first: Array  # (axes + 1,): where each axis's corners begin
    run: Array  # (axes,): how many places lie in the run that the axis's last two corners enclose, or 0
    base: Array  # (first layer,)
    slack: Array  # (first layer,)


@compiled
def corners_of(net: Net, layout: Layout, box: Array) -> Corners:
    axes = len(box) - 2
    width = net.first_neuron[1]
    most = layout.first[axes] + 1
    sums = np.empty((most, width))
    places = np.empty(most, dtype=np.int64)
    chances = np.empty(most)
    first = np.zeros(axes + 1, dtype=np.int64)
    run = np.zeros(axes, dtype=np.int64)
    base = net.bias[:width].copy()
    slack = np.zeros(width)
    own_slack = np.empty(width)
    count = 0
    for axis in range(axes):
        start = count
        count, run[axis] = _add_places(layout, axis, box[axis, 0], box[axis, 1], places, count)
        last_listed = layout.listed[axis] - 1
        own_slack[:] = 0.0
        total = 0.0
        for corner in range(start, count):
            row = layout.first[axis] + min(places[corner], last_listed)
            steps = max(places[corner] - last_listed, 0)
            chances[corner] = layout.below[row + 1] - layout.below[row]
            total += chances[corner]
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
    return Corners(sums[:count], places, chances, first, run, base, slack)


@compiled
def _add_places(layout: Layout, axis: int, low: int, high: int, places: Array, count: int) -> tuple[int, int]:
    """Returns the new count, and the length of the run."""
    last_listed = layout.listed[axis] - 1
    if layout.is_set[axis]:
        for place in range(last_listed + 1):
            places[count] = place
            count += low >> place & 1
        return count, 0
    start_of_run = max(low, last_listed)
    for place in range(low, min(high, start_of_run) + 1):
        places[count] = place
        count += 1
    if high <= start_of_run:
        return count, 0
    places[count] = high
    return count + 1, high - start_of_run + 1


@compiled
def extremes(corners: Corners, terms: Array) -> tuple[float, float]:
    """The least and the greatest value of a function in the box. `terms` ends with its constant."""
    low = high = terms[-1]
    for axis in range(len(corners.run)):
        least, greatest = range_of_term(corners, terms, axis)
        low += least
        high += greatest
    return low, high


@compiled
def range_of_term(corners: Corners, terms: Array, axis: int) -> tuple[float, float]:
    if corners.first[axis] == corners.first[axis + 1]:
        return 0.0, 0.0
    least = np.inf
    greatest = -np.inf
    for corner in range(corners.first[axis], corners.first[axis + 1]):
        least = min(least, terms[corner])
        greatest = max(greatest, terms[corner])
    return least, greatest
