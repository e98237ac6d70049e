"""Encloses a network's output in a box between two linear functions, and bounds its rounding there.

Going back from a neuron layer by layer, each ReLU is replaced by whichever of the lines around it can only raise the
result, or only lower it (Zhang and others, CROWN, 2018). What remains is linear in the first layer's sums.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.cores.relaxation import lines_around_relu
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.networks.corners import Corners
from evenhand.proofs.networks.net import Net

_lines_around_relu = compiled(lines_around_relu)


class Enclosure(NamedTuple):
    """All but the rounding is in exact arithmetic."""

    above: Array  # (corners + 1,): the terms of a function that the output never exceeds, and its constant
    below: Array
    low: Array  # (neurons,): bounds on each sum
    high: Array
    rounding: Array  # (neurons,): how far the model's own sum can be from the exact one
    is_off: Array  # (neurons,): whether the model's neuron gives exactly zero in the whole box
    harm: Array  # (neurons,): how far each one's two lines move the two functions apart
    sway: Array  # (axes, neurons): how far each axis moves each sum


@compiled
def enclose(net: Net, corners: Corners, base: Array, slack: Array) -> Enclosure:
    """`base` and `slack` are the box's own, with what the member adds to each."""
    neurons = net.first_neuron[-1]
    count = len(corners.sums)
    found = Enclosure(
        np.empty(count + 1),
        np.empty(count + 1),
        np.empty(neurons),
        np.empty(neurons),
        np.empty(neurons),
        np.zeros(neurons, dtype=np.bool_),
        np.zeros(neurons),
        np.zeros((len(corners.run), neurons)),
    )
    grain = net.grain.copy()
    width = len(base)
    for neuron in range(width):
        found.low[neuron] = base[neuron] - slack[neuron]
        found.high[neuron] = base[neuron] + slack[neuron]
        found.rounding[neuron] = net.error[neuron]
    _add_extremes(corners, corners.sums, corners.sums, found, 0)
    above = below = corners.sums
    found.above[count] = base[0] + slack[0]
    found.below[count] = base[0] - slack[0]

    for layer in range(1, len(net.first_neuron) - 1):
        _mark_those_off(net, layer - 1, found, grain)
        _bound_rounding(net, layer, found, grain)
        above, below, constants = _back_to_corners(net, layer, corners, base, slack, found)
        start = net.first_neuron[layer]
        width = above.shape[1]
        for neuron in range(width):
            found.high[start + neuron] = constants[neuron]
            found.low[start + neuron] = -constants[width + neuron]
        _add_extremes(corners, below, above, found, start)
        found.above[count] = constants[0]
        found.below[count] = -constants[width]
    for corner in range(count):
        found.above[corner] = above[corner, 0]
        found.below[corner] = below[corner, 0]
    return found


@compiled
def weights_of(net: Net, flat: Array, layer: int) -> Array:
    """A layer's part of `net.weights` or of their grains, shape (inputs, neurons)."""
    inputs = net.first_neuron[layer] - net.first_neuron[layer - 1]
    neurons = net.first_neuron[layer + 1] - net.first_neuron[layer]
    return flat[net.first_weight[layer] : net.first_weight[layer + 1]].reshape(inputs, neurons)


@compiled
def _back_to_corners(
    net: Net, layer: int, corners: Corners, base: Array, slack: Array, found: Enclosure
) -> tuple[Array, Array, Array]:
    """For a layer's sums: the terms above and below, each (corners, neurons), and the constants.

    A bound below is worked out as one above the negative. So the constants are first those above, and then minus those
    below.
    """
    weights = weights_of(net, net.weights, layer)
    inputs, width = weights.shape
    factors = np.empty((inputs, 2 * width))
    constants = np.empty(2 * width)
    for neuron in range(width):
        constants[neuron] = net.bias[net.first_neuron[layer] + neuron]
        constants[width + neuron] = -constants[neuron]
        for source in range(inputs):
            factors[source, neuron] = weights[source, neuron]
            factors[source, width + neuron] = -weights[source, neuron]
    is_output = layer == len(net.first_neuron) - 2
    for earlier in range(layer - 1, -1, -1):
        start = net.first_neuron[earlier]
        for source in range(len(factors)):
            neuron = start + source
            leak = net.leak[neuron]
            slope_above, intercept, slope_below = _lines_around_relu(found.low[neuron], found.high[neuron])
            slope_above = leak + (1 - leak) * slope_above
            slope_below = leak + (1 - leak) * slope_below
            intercept *= 1 - leak
            if is_output:
                found.harm[neuron] = intercept * (abs(factors[source, 0]) + abs(factors[source, 1]))
            offset = net.bias[neuron] if earlier else base[source]
            own_slack = 0.0 if earlier else slack[source]
            for bound in range(2 * width):
                factor = factors[source, bound]
                passed_on = factor * (slope_above if factor > 0 else slope_below)
                constants[bound] += max(factor, 0.0) * intercept + passed_on * offset + abs(passed_on) * own_slack
                factors[source, bound] = passed_on
        if earlier:
            factors = np.dot(weights_of(net, net.weights, earlier), factors)
    terms = np.dot(corners.sums, factors)
    above = np.empty((len(terms), width))
    below = np.empty((len(terms), width))
    for corner in range(len(terms)):
        for neuron in range(width):
            above[corner, neuron] = terms[corner, neuron]
            below[corner, neuron] = -terms[corner, width + neuron]
    return above, below, constants


@compiled
def _add_extremes(corners: Corners, below: Array, above: Array, found: Enclosure, start: int) -> None:
    """Adds each axis's lowest term below and its highest above to the bounds on a layer's sums."""
    for axis in range(len(corners.run)):
        first = corners.first[axis]
        end = corners.first[axis + 1]
        for neuron in range(above.shape[1] if first < end else 0):
            least_below = greatest_below = below[first, neuron]
            least_above = greatest_above = above[first, neuron]
            for corner in range(first + 1, end):
                least_below = min(least_below, below[corner, neuron])
                greatest_below = max(greatest_below, below[corner, neuron])
                least_above = min(least_above, above[corner, neuron])
                greatest_above = max(greatest_above, above[corner, neuron])
            found.low[start + neuron] += least_below
            found.high[start + neuron] += greatest_above
            found.sway[axis, start + neuron] = greatest_below - least_below + greatest_above - least_above


@compiled
def _mark_those_off(net: Net, layer: int, found: Enclosure, grain: Array) -> None:
    for neuron in range(net.first_neuron[layer], net.first_neuron[layer + 1]):
        leak = net.leak[neuron]
        if leak == 0 and found.high[neuron] + found.rounding[neuron] <= grain[neuron] / 2:
            found.is_off[neuron] = True
            found.high[neuron] = min(found.high[neuron], 0.0)
            found.low[neuron] = min(found.low[neuron], -1e-100)
        elif 0 < leak < 1:
            grain[neuron] = 0.0


@compiled
def _bound_rounding(net: Net, layer: int, found: Enclosure, grain: Array) -> None:
    """A sum inherits the errors of the neurons that may be on, and adds its own unless its terms share a grain."""
    weights = weights_of(net, net.weights, layer)
    weight_grains = weights_of(net, net.weight_grains, layer)
    start = net.first_neuron[layer]
    width = weights.shape[1]
    sizes = np.abs(net.bias[start : start + width])
    rounding = found.rounding[start : start + width]
    grains = grain[start : start + width]
    rounding[:] = 0.0
    for source in range(len(weights)):
        earlier = net.first_neuron[layer - 1] + source
        if found.is_off[earlier]:
            continue
        error = found.rounding[earlier]
        size = max(found.high[earlier], -net.leak[earlier] * found.low[earlier], 0.0) + error
        for neuron in range(width):
            weight = abs(weights[source, neuron])
            sizes[neuron] += weight * size
            rounding[neuron] += weight * error
            if weight:
                grains[neuron] = min(grains[neuron], weight_grains[source, neuron] * grain[earlier])
    for neuron in range(width):
        if not sizes[neuron] * net.unit < grains[neuron]:
            rounding[neuron] += net.error[start + neuron] * sizes[neuron]
            grains[neuron] = 0.0
