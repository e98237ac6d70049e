"""Bounds the share of a box that flips under a network, by the volume between the lines around its twins' outputs."""

from __future__ import annotations

import numpy as np

from evenhand.cores.relaxation import lines_around_relu
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled, inlined
from evenhand.proofs.bounding import POSSIBLE
from evenhand.proofs.boxes import OWN, Layout
from evenhand.proofs.networks.corners import Corners, corners_of, extremes
from evenhand.proofs.networks.lines import enclose
from evenhand.proofs.networks.net import Net, weights_of
from evenhand.proofs.networks.splitting import add_merits, best_split
from evenhand.proofs.networks.volumes import share_reaching

_lines_around_relu = compiled(lines_around_relu)

_PIECES = 5  # into which a run of places is cut, so that the lines can sag
_PRECISION = 0.04  # of the distance between the lines: finer counting would gain little
_OUTPUT_HARM = 0.02  # of the output's range: about what the bins lose, which only a narrower box wins back
_MOST_IN_BOTTLENECK = 2
_BOTTLENECK_HARM = 1000.0


@compiled
def bound_flips(net: Net, layout: Layout, cut_offs: Array, boxes: Array, bounds: Array) -> None:
    for number in range(len(boxes)):
        low, high, axis, cut = _bound_box(net, layout, cut_offs, boxes[number])
        bounds[number]["low"] = low
        bounds[number]["high"] = high
        bounds[number]["axis"] = axis
        bounds[number]["cut"] = cut


@inlined
def _bound_box(net: Net, layout: Layout, cut_offs: Array, box: Array) -> tuple[float, float, int, int]:
    corners = corners_of(net, layout, box, _PIECES)
    members = net.at_place[layout.first[-1] + box[OWN, 0] : layout.first[-1] + box[OWN, 1] + 1]
    neurons = len(net.bias)
    # Each member's output, as the model rounds it, is at most its row of `above` and at least minus its row of `under`.
    above = np.empty((len(members), corners.sums.shape[1] + 1))
    under = np.empty_like(above)
    floor = np.empty(len(members))
    ceiling = np.empty(len(members))
    may_be_on = np.zeros(neurons, dtype=np.bool_)
    is_surely_on = np.zeros(neurons, dtype=np.bool_)
    harm = np.zeros(neurons)
    sway = np.zeros((neurons, len(box) - 2))
    for member in range(len(members)):
        found = enclose(net, corners, corners.base + members[member], corners.slack)
        for corner in range(above.shape[1]):
            above[member, corner] = found.above[corner]
            under[member, corner] = found.under[corner]
        above[member, -1] += found.rounding[-1]
        under[member, -1] += found.rounding[-1]
        ceiling[member] = found.high[-1] + found.rounding[-1]
        floor[member] = found.low[-1] - found.rounding[-1]
        found.harm[-1] = _OUTPUT_HARM * (found.high[-1] - found.low[-1])
        for neuron in range(neurons):
            may_be_on[neuron] |= not found.is_off[neuron]
            is_surely_on[neuron] |= found.low[neuron] > 0 or net.leak[neuron] > 0
            harm[neuron] += found.harm[neuron]
        sway += found.sway

    differs = _differing(net, members, may_be_on)
    cut_offs = cut_offs[(cut_offs[:, 0] <= ceiling.max()) & (cut_offs[:, 1] >= floor.min())]
    if not differs[-1] or not len(cut_offs):
        return 0.0, 0.0, 0, 0
    low, high = _flipping_share(corners, above, under, cut_offs)
    if low == high:
        return low, high, 0, 0
    _favour_bottlenecks(net, differs, is_surely_on, harm)
    merits = np.zeros(len(box) - 2)
    add_merits(sway, harm, merits)
    axis, cut = best_split(layout, box, corners, merits, above[0])
    return low, high, axis, cut


@compiled
def _differing(net: Net, members: Array, may_be_on: Array) -> Array:
    """Which neurons may give one member another value than the next. The others do the very same arithmetic."""
    differs = np.zeros(len(net.bias), dtype=np.bool_)
    for neuron in range(members.shape[1]):
        differs[neuron] = may_be_on[neuron] and net.reads_members[neuron] and len(members) > 1
    for layer in range(1, len(net.first_neuron) - 1):
        weights = weights_of(net, net.weights, layer)
        for source in range(len(weights)):
            if differs[net.first_neuron[layer - 1] + source]:
                for own in range(weights.shape[1]):
                    neuron = net.first_neuron[layer] + own
                    differs[neuron] |= may_be_on[neuron] and weights[source, own] != 0
    return differs


@compiled
def _flipping_share(corners: Corners, above: Array, under: Array, cut_offs: Array) -> tuple[float, float]:
    """A row flips if its highest twin is above a cut-off and its lowest below. One of the two is always so."""
    highest, top = _envelope(corners, above)
    lowest, bottom = _envelope(corners, under)
    least_apart, most_apart = extremes(corners.first, highest + lowest)
    precision = _PRECISION * (least_apart + most_apart) / 2
    low = 0.0
    high = 0.0
    for start, end in cut_offs:
        either = share_reaching(corners, highest, start, precision) + share_reaching(corners, lowest, -end, precision)
        high += max(either - 1, POSSIBLE)
        if top != bottom and extremes(corners.first, under[top] + above[bottom])[0] < 0:
            top_is_low = share_reaching(corners, under[top], -end, precision)
            low = max(low, 1 - top_is_low - share_reaching(corners, above[bottom], start, precision))
    return low, min(high, 1.0)


@compiled
def _envelope(corners: Corners, functions: Array) -> tuple[Array, int]:
    """A linear function that none of these exceeds, and which of them is highest in the middle of its range."""
    top = 0
    top_middle = -np.inf
    for number in range(len(functions)):
        low, high = extremes(corners.first, functions[number])
        if low + high > top_middle:
            top = number
            top_middle = low + high
    envelope = functions[top].copy()
    for function in functions:
        # The greater of two is the first plus the ReLU of their difference.
        excess = function - envelope
        low, high = extremes(corners.first, excess)
        slope, intercept, _ = _lines_around_relu(low, high)
        for corner in range(len(envelope)):
            envelope[corner] += slope * excess[corner]
        envelope[-1] += intercept
    return envelope, top


@compiled
def _favour_bottlenecks(net: Net, differs: Array, is_surely_on: Array, harm: Array) -> None:
    """If twins differ only through a neuron or two, then wherever those are off, the box is settled at once."""
    for layer in range(len(net.first_neuron) - 2):
        count = 0
        for neuron in range(net.first_neuron[layer], net.first_neuron[layer + 1]):
            count += differs[neuron] * (1 + _MOST_IN_BOTTLENECK * is_surely_on[neuron])
        for neuron in range(net.first_neuron[layer], net.first_neuron[layer + 1]):
            if count <= _MOST_IN_BOTTLENECK and differs[neuron]:
                harm[neuron] *= _BOTTLENECK_HARM
