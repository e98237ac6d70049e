"""Bounds the gap between a row's output and its twin's under a network, in two ways, and keeps the tighter.

One subtracts the line below the twin's output from the line above the row's. The other follows the difference itself
through the layers (Paulsen, Wang and Wang, ReluDiff, 2020): a ReLU passes on at most the difference that it is given.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled, inlined
from evenhand.proofs.boxes import NO_AXIS, OWN, TWIN, Layout, halved_members
from evenhand.proofs.networks.corners import Corners, corners_of, extremes
from evenhand.proofs.networks.lines import Enclosure, enclose
from evenhand.proofs.networks.net import Net, weights_of
from evenhand.proofs.networks.splitting import add_merits, best_split


@compiled
def bound_gaps(net: Net, layout: Layout, boxes: Array, bounds: Array) -> None:
    for number in range(len(boxes)):
        box = boxes[number]
        corners = corners_of(net, layout, box, 1)
        own_low, own_high = _range_of_members(net, layout, box[OWN])
        twin_low, twin_high = _range_of_members(net, layout, box[TWIN])
        own = _enclose_members(net, corners, own_low, own_high)
        twin = _enclose_members(net, corners, twin_low, twin_high)
        low, high, harm = _follow_difference(net, own, twin, own_low - twin_high, own_high - twin_low)
        most = own.above + twin.under
        bounds[number]["low"] = max(low, -extremes(corners.first, own.under + twin.above)[1])
        bounds[number]["high"] = min(high, extremes(corners.first, most)[1])
        bounds[number]["rounding"] = own.rounding[-1] + twin.rounding[-1]

        # The lines cannot tell apart several members, so those are parted first.
        axis, cut = halved_members(box)
        if axis == NO_AXIS:
            merits = np.zeros(len(box) - 2)
            add_merits(own.sway + twin.sway, harm, merits)
            axis, cut = best_split(layout, box, corners, merits, most)
        bounds[number]["axis"] = axis
        bounds[number]["cut"] = cut


@compiled
def _range_of_members(net: Net, layout: Layout, members: Array) -> tuple[Array, Array]:
    """The least and the most that they add to each sum of the first layer."""
    first = layout.first[-1] + members[0]
    low = net.at_place[first].copy()
    high = low.copy()
    for row in range(first, layout.first[-1] + members[1] + 1):
        for neuron in range(len(low)):
            low[neuron] = min(low[neuron], net.at_place[row, neuron])
            high[neuron] = max(high[neuron], net.at_place[row, neuron])
    return low, high


@inlined
def _enclose_members(net: Net, corners: Corners, low: Array, high: Array) -> Enclosure:
    base = corners.base.copy()
    slack = corners.slack.copy()
    for neuron in range(len(base)):
        base[neuron] += (low[neuron] + high[neuron]) / 2
        slack[neuron] += (high[neuron] - low[neuron]) / 2
    return enclose(net, corners, base, slack)


@compiled
def _follow_difference(
    net: Net, own: Enclosure, twin: Enclosure, first_low: Array, first_high: Array
) -> tuple[float, float, Array]:
    """Bounds on the difference of the outputs, and how much of their distance each neuron causes."""
    neurons = len(net.bias)
    layers = len(net.first_neuron) - 1
    low = np.zeros(neurons)  # of each neuron's difference: first of its sums, and then of what it passes on
    high = np.zeros(neurons)
    for neuron in range(len(first_low)):
        low[neuron] = first_low[neuron]
        high[neuron] = first_high[neuron]
    for layer in range(1, layers):
        weights = weights_of(net, net.weights, layer)
        for source in range(len(weights)):
            earlier = net.first_neuron[layer - 1] + source
            leak = net.leak[earlier]
            high[earlier] = _most_passed_on(high[earlier], own.high[earlier], twin.low[earlier], leak)
            low[earlier] = -_most_passed_on(-low[earlier], twin.high[earlier], own.low[earlier], leak)
            for place in range(weights.shape[1]):
                ends = (weights[source, place] * low[earlier], weights[source, place] * high[earlier])
                low[net.first_neuron[layer] + place] += min(ends)
                high[net.first_neuron[layer] + place] += max(ends)

    # A neuron that is on for both passes its difference on unchanged. Going back through those keeps what cancels.
    factors = np.zeros(neurons)
    factors[-1] = 1.0
    harm = np.zeros(neurons)
    total_low = total_high = 0.0
    for layer in range(layers - 1, -1, -1):
        for neuron in range(net.first_neuron[layer], net.first_neuron[layer + 1]):
            is_straight = net.leak[neuron] == 1 or min(own.low[neuron], twin.low[neuron]) >= 0
            if layer and is_straight:
                weights = weights_of(net, net.weights, layer)
                for source in range(len(weights)):
                    weight = weights[source, neuron - net.first_neuron[layer]]
                    factors[net.first_neuron[layer - 1] + source] += factors[neuron] * weight
            else:
                ends = (factors[neuron] * low[neuron], factors[neuron] * high[neuron])
                total_low += min(ends)
                total_high += max(ends)
                harm[neuron] = max(ends) - min(ends)
    return total_low, total_high, harm


@compiled
def _most_passed_on(difference: float, first_high: float, second_low: float, leak: float) -> float:
    """The most by which one ReLU's value exceeds another's, if its sum does so by at most `difference`."""
    by_range = max(first_high, 0.0) - max(second_low, 0.0)
    by_difference = difference if difference >= 0 else -min(-difference, max(second_low, 0.0))
    return leak * difference + (1 - leak) * min(by_range, by_difference)
