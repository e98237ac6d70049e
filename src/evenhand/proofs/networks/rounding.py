"""How far a library's own arithmetic can stray from the exact sums, and which neurons are off in spite of that.

Each array has an entry for each neuron. `low` and `high` bound the exact sums. For grains, see `net.py`.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.networks.net import Net, weights_of


@compiled
def bound_rounding(net: Net, layer: int, low: Array, high: Array, is_off: Array, grain: Array, rounding: Array) -> None:
    """A sum inherits the errors of the neurons that may be on, and adds its own unless its terms share a grain."""
    weights = weights_of(net, net.weights, layer)
    weight_grains = weights_of(net, net.weight_grains, layer)
    start = net.first_neuron[layer]
    width = weights.shape[1]
    sizes = np.abs(net.bias[start : start + width])
    errors = rounding[start : start + width]
    grains = grain[start : start + width]
    errors[:] = 0.0
    for source in range(len(weights)):
        earlier = net.first_neuron[layer - 1] + source
        if is_off[earlier]:
            continue
        error = rounding[earlier]
        size = max(high[earlier], -net.leak[earlier] * low[earlier], 0.0) + error
        source_grain = 0.0 if 0 < net.leak[earlier] < 1 else grain[earlier]
        for neuron in range(width):
            weight = abs(weights[source, neuron])
            sizes[neuron] += weight * size
            errors[neuron] += weight * error
            grains[neuron] = min(grains[neuron], weight_grains[source, neuron] * source_grain if weight else np.inf)
    for neuron in range(width):
        if not sizes[neuron] * net.unit < grains[neuron]:
            errors[neuron] += net.error[start + neuron] * sizes[neuron]
            grains[neuron] = 0.0


@compiled
def mark_those_off(net: Net, layer: int, low: Array, high: Array, is_off: Array, grain: Array, rounding: Array) -> None:
    """A multiple of its grain that is at most half of it is at most zero."""
    for neuron in range(net.first_neuron[layer], net.first_neuron[layer + 1]):
        if net.leak[neuron] == 0 and high[neuron] + rounding[neuron] <= grain[neuron] / 2:
            is_off[neuron] = True
            high[neuron] = min(high[neuron], 0.0)
            low[neuron] = min(low[neuron], high[neuron])
