"""Encloses a network's output in a box between two sums of terms, and bounds its rounding there.

Going back from a neuron layer by layer, each ReLU is replaced by whichever of the lines around it can only raise the
result, or only lower it (Zhang and others, CROWN, 2018). What remains is linear in the first layer's sums.

The line above a ReLU touches it only in two opposite corners of the box, and hardly any row lies there. For a sum of
terms, max(a + b, c + d) is at most max(a, c) + max(b, d). So the line can sag towards the middle of each axis, which
about halves its average height, and the bound is still a sum of terms.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.cores.relaxation import lines_around_relu
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.networks.corners import Corners
from evenhand.proofs.networks.net import Net, weights_of
from evenhand.proofs.networks.rounding import bound_rounding, mark_those_off

_lines_around_relu = compiled(lines_around_relu)


class Enclosure(NamedTuple):
    """All but the rounding is in exact arithmetic."""

    above: Array  # (corners + 1,): the terms of a bound that the output never exceeds, and its constant
    under: Array  # the same for minus the output
    low: Array  # (neurons,): bounds on each sum
    high: Array
    rounding: Array  # (neurons,): how far the model's own sum can be from the exact one
    is_off: Array  # (neurons,): whether the model's neuron gives exactly zero in the whole box
    harm: Array  # (neurons,): how far each one's two lines move the two bounds apart
    sway: Array  # (neurons, axes): how far each axis moves each sum


@compiled
def enclose(net: Net, corners: Corners, base: Array, slack: Array) -> Enclosure:
    """`base` and `slack` are the box's own, with what the member adds to each."""
    neurons = len(net.bias)
    width, count = corners.sums.shape
    low = np.empty(neurons)
    high = np.empty(neurons)
    rounding = net.error.copy()
    grain = net.grain.copy()
    is_off = np.zeros(neurons, dtype=np.bool_)
    harm = np.zeros(neurons)
    sway = np.empty((neurons, len(corners.first) - 1))

    # A layer's `terms` bound its sums from above, and then their negatives. Each is a mix of the rows of `parts`:
    # what the corners add to the first layer, and then the sag of each earlier neuron.
    parts = np.zeros((width + neurons, count))
    terms = np.empty((2 * width, count))
    constants = np.empty(2 * width)
    for neuron in range(width):
        constants[neuron] = base[neuron] + slack[neuron]
        constants[width + neuron] = slack[neuron] - base[neuron]
        for corner in range(count):
            parts[neuron, corner] = terms[neuron, corner] = corners.sums[neuron, corner]
            terms[width + neuron, corner] = -corners.sums[neuron, corner]
    for layer in range(len(net.first_neuron) - 1):
        start = net.first_neuron[layer]
        if layer:
            mix, constants = _back_to_first_layer(net, layer, base, slack, low, high, harm)
            terms = np.dot(mix, parts[: width + start])
        _bound_sums(corners.first, terms, constants, low[start:], high[start:], sway[start:], parts[width + start :])
        if layer:
            _settle_by_ranges(net, layer, low, high)
            bound_rounding(net, layer, low, high, is_off, grain, rounding)
        mark_those_off(net, layer, low, high, is_off, grain, rounding)
    outputs = np.empty((2, count + 1))
    for side in range(2):
        outputs[side, count] = constants[side]
        for corner in range(count):
            outputs[side, corner] = terms[side, corner]
    return Enclosure(outputs[0], outputs[1], low, high, rounding, is_off, harm, sway)


@compiled
def _back_to_first_layer(
    net: Net, layer: int, base: Array, slack: Array, low: Array, high: Array, harm: Array
) -> tuple[Array, Array]:
    """For the layer's sums and then their negatives: the mix of parts that bounds each from above, and a constant."""
    weights = weights_of(net, net.weights, layer)
    inputs, width = weights.shape
    factors = np.empty((inputs, 2 * width))
    constants = np.empty(2 * width)
    mix = np.zeros((len(base) + net.first_neuron[layer], 2 * width))
    for neuron in range(width):
        constants[neuron] = net.bias[net.first_neuron[layer] + neuron]
        constants[width + neuron] = -constants[neuron]
        for source in range(inputs):
            factors[source, neuron] = weights[source, neuron]
            factors[source, width + neuron] = -weights[source, neuron]
    for earlier in range(layer - 1, -1, -1):
        for source in range(len(factors)):
            neuron = net.first_neuron[earlier] + source
            leak = net.leak[neuron]
            slope_above, intercept, slope_below = _lines_around_relu(low[neuron], high[neuron])
            slope_above = leak + (1 - leak) * slope_above
            slope_below = leak + (1 - leak) * slope_below
            intercept *= 1 - leak
            sags = (1 - leak) * (intercept > 0)
            harm[neuron] = intercept * (abs(factors[source, 0]) + abs(factors[source, 1]))  # the output's is kept
            offset = net.bias[neuron] if earlier else base[source]
            own_slack = 0.0 if earlier else slack[source]
            for bound in range(2 * width):
                factor = factors[source, bound]
                passed_on = factor * (slope_above if factor > 0 else slope_below)
                constants[bound] += max(factor, 0.0) * intercept + passed_on * offset + abs(passed_on) * own_slack
                mix[len(base) + neuron, bound] = -max(factor, 0.0) * sags
                factors[source, bound] = passed_on
        if earlier:
            factors = np.dot(weights_of(net, net.weights, earlier), factors)
    for source in range(len(base)):
        for bound in range(2 * width):
            mix[source, bound] = factors[source, bound]
    return mix.T, constants


@compiled
def _bound_sums(first: Array, terms: Array, constants: Array, low: Array, high: Array, sway: Array, sag: Array) -> None:
    """Fills in the last four, which begin at this layer's first neuron."""
    width = len(constants) // 2
    short_of_negative = np.empty(terms.shape[1])
    for neuron in range(width):
        negative = width + neuron
        highest = constants[neuron]
        lowest = -constants[negative]
        for axis in range(len(first) - 1):
            most = most_negative = least = least_negative = 0.0
            if first[axis] < first[axis + 1]:
                most = least = terms[neuron, first[axis]]
                most_negative = least_negative = terms[negative, first[axis]]
            for corner in range(np.uint64(first[axis]), np.uint64(first[axis + 1])):
                most = max(most, terms[neuron, corner])
                least = min(least, terms[neuron, corner])
                most_negative = max(most_negative, terms[negative, corner])
                least_negative = min(least_negative, terms[negative, corner])
            highest += most
            lowest -= most_negative
            sway[neuron, axis] = most - least + most_negative - least_negative
            # Kept for the sag: how far each term is from its highest.
            for corner in range(np.uint64(first[axis]), np.uint64(first[axis + 1])):
                sag[neuron, corner] = most - terms[neuron, corner]
                short_of_negative[corner] = most_negative - terms[negative, corner]
        low[neuron] = lowest
        high[neuron] = highest
        slope = _lines_around_relu(lowest, highest)[0]
        for corner in range(sag.shape[1]):
            sag[neuron, corner] = min((1 - slope) * sag[neuron, corner], slope * short_of_negative[corner])


@compiled
def _settle_by_ranges(net: Net, layer: int, low: Array, high: Array) -> None:
    """The line below a ReLU dips under zero, so the plain ranges of the layer before can show a sign that it misses.

    A range that still holds zero stays as it is, since the sag was worked out for it.
    """
    weights = weights_of(net, net.weights, layer)
    start = net.first_neuron[layer]
    width = weights.shape[1]
    lowest = net.bias[start : start + width].copy()
    highest = lowest.copy()
    for source in range(len(weights)):
        earlier = net.first_neuron[layer - 1] + source
        least = max(low[earlier], net.leak[earlier] * low[earlier])
        most = max(high[earlier], net.leak[earlier] * high[earlier])
        for own in range(width):
            lowest[own] += min(weights[source, own] * least, weights[source, own] * most)
            highest[own] += max(weights[source, own] * least, weights[source, own] * most)
    for own in range(width):
        if lowest[own] >= 0 or highest[own] <= 0 or net.leak[start + own] == 1:
            low[start + own] = max(low[start + own], lowest[own])
            high[start + own] = min(high[start + own], highest[own])
