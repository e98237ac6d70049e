"""FIPSER: ranks real rows by how many findings they promise.

Chen et al., "FIPSER: Improving Fairness Testing of DNN by Seed Prioritization", ASE 2024. A row ranks high if a
change to a protected column moves its output much, and if it is unlike the other rows as the network sees them.

A *unit* is one of the network's inputs or hidden neurons. The *table* (rows, units) holds each row's inputs, and
then each hidden layer's values before the activation.

Where the paper and its code disagree, this follows the code, with two deviations: importance passes activated values
on, and a constant unit has no importance.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from evenhand.cores.layers import sigmoid, softmax
from evenhand.cores.network import Network
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample
from evenhand.study.features import slope_slots
from evenhand.study.subject import Subject

IMPORTANCE_ROWS = 3_000
EXACT_OUTLIER_ROWS = 10_000  # above this, distances go to a sample of this size, so that the time stays linear

_MIN_ENTROPY = 0.05  # in bits; a unit with less says nothing about a row
_MERGE_DISTANCE = 0.015  # for each row of the table; units closer than this are merged
_MERGE_DECAY = 0.9
_LEAST_MERGE_DISTANCE = 1e-9  # identical units stay merged at any distance, so the decay has to end
_MAX_MERGED_SHARE = 0.15  # of all importance, in one merged group
_SELECTED_SHARE = 0.3  # of all importance, in the groups that are kept
_LEVEL_BASE = 32  # each level of potential spans this factor

# Rows handled at once, to bound the memory.
_BLOCK = 4096
_DISTANCE_BLOCK = 64


def rank(subject: Subject, space: Space, rows: Rows, rng: np.random.Generator) -> Array:
    """(rows,): the positions of the rows, most promising first."""
    network = subject.network
    features = subject.features
    assert network is not None and features is not None
    table = np.empty((len(rows), sum(_layer_widths(network))), np.float32)
    potentials = np.empty(len(rows))
    for block in _blocks(len(rows)):
        inputs = features(rows[block])
        table[block] = np.hstack([inputs, *network.trace(inputs).summed[:-1]])
        decisions = subject.rule.decide(network.probabilities(inputs)).decisions
        _, gradient = network.gradient(inputs, subject.rule.classes_behind(decisions))
        potentials[block] = potential(space, rows[block], features.to_slots(gradient))
    sample = table[subsample(len(rows), IMPORTANCE_ROWS, rng)]
    points = process(table, importance(network, table, sample))
    return order(potentials, outlier_scores(points, rng))


def importance(network: Network, table: Array, sample: Array) -> Array:
    """Phase 1. (units,): how much each unit moves the output, with a mean of 1.

    The whole `table` gives each unit's range, and the effects are averaged over a `sample` of its rows.
    """
    starts = np.cumsum([0, *_layer_widths(network)])
    by_layer = [np.ones(network.outputs)]
    for depth in reversed(range(len(network.layers))):
        units = slice(starts[depth], starts[depth + 1])
        by_layer.insert(0, _layer_importance(network, depth, table[:, units], sample[:, units], by_layer[0]))
    weights = np.concatenate(by_layer[:-1])
    return weights / (weights.mean() or 1)


def _layer_importance(network: Network, depth: int, table: Array, sample: Array, next_importance: Array) -> Array:
    """For each unit that feeds layer `depth`: the change in that layer as the unit crosses its range, per unit of it.

    `table` and `sample` hold only those units. The layer's neurons count by their own `next_importance`.
    """
    layer = network.layers[depth]

    def incoming(values: Array) -> Array:
        return network.layers[depth - 1].activate(values) if depth else values

    def outgoing(summed: Array) -> Array:
        if depth < len(network.layers) - 1:
            return layer.activate(summed)
        return sigmoid(summed) if network.outputs == 1 else softmax(summed)

    low = table.min(axis=0)
    high = table.max(axis=0)
    values = incoming(sample)
    summed = values @ layer.weights + layer.bias

    def layer_with(unit: int, extremes: Array) -> Array:
        shifts = incoming(extremes)[unit] - values[:, unit]
        return outgoing(summed + np.outer(shifts, layer.weights[unit]))

    found = np.zeros(len(low))
    for unit in np.flatnonzero(high > low).tolist():
        changes = np.abs(layer_with(unit, high) - layer_with(unit, low))
        mean_change = (changes @ next_importance).mean() / len(next_importance)
        found[unit] = mean_change / (high[unit] - low[unit])
    return found


def potential(space: Space, rows: Rows, gradient: Array) -> Array:
    """Phase 2. (rows,): how far one step on a protected column can lower the top probability.

    `gradient` (rows, slots) is that probability's. Several attributes add up.
    """
    slots = slope_slots(space.schema)
    total = np.zeros(len(rows))
    for attribute in space.twins.attributes:
        column = attribute.column
        position = attribute.position
        own = rows[:, position]
        slopes = gradient[:, slots[position] : slots[position + 1]]
        if column.numeric:
            slope = slopes[:, 0]
            room_downhill = np.where(slope > 0, own - column.low, column.high - own)
            total += np.abs(slope) * np.clip(room_downhill / space.schema.step[position], 0, 1)
        else:
            at_own_level = slopes[np.arange(len(rows)), own.astype(int)]
            at_lowest_level = slopes[:, attribute.values.astype(int)].min(axis=1)
            total += at_own_level - at_lowest_level
    return total


def process(table: Array, weights: Array) -> Array:
    """Phase 3. (rows, groups): the table reduced to a few important columns. It overwrites `table`.

    Each unit is scaled to its weight. The uninformative are dropped, the alike are merged into groups, and each of
    the heaviest groups gives one column, its mean.
    """
    low = table.min(axis=0)
    high = table.max(axis=0)
    table -= low
    table *= (weights / np.where(high > low, high - low, 1)).astype(table.dtype)
    kept = np.flatnonzero([_entropy(values) > _MIN_ENTROPY for values in table.T])
    if not len(kept):
        return np.zeros((len(table), 1))
    groups = merge_groups(_unit_distances(table, kept), weights[kept], _MERGE_DISTANCE * len(table))
    is_member = groups[:, None] == _heaviest_groups(groups, weights[kept])
    averaging = np.zeros((table.shape[1], is_member.shape[1]), dtype=table.dtype)
    averaging[kept] = is_member / is_member.sum(axis=0)
    return table @ averaging


def _entropy(values: Array) -> float:
    _, counts = np.unique(values, return_counts=True)
    shares = counts / len(values)
    return float(-(shares * np.log2(shares)).sum())


def _unit_distances(table: Array, units: Array) -> Array:
    """(units, units): the Euclidean distances between these columns of the table."""
    products = np.zeros((len(units), len(units)))
    for block in _blocks(len(table)):
        values = table[block][:, units].astype(float)
        products += values.T @ values
    squared_lengths = np.diagonal(products)
    distances: Array = np.sqrt(np.maximum(squared_lengths[:, None] + squared_lengths - 2 * products, 0))
    return distances


def merge_groups(distances: Array, weights: Array, threshold: float) -> Array:
    """(units,): each unit's group. The threshold shrinks until no merged group holds too much of the importance."""
    from scipy.sparse.csgraph import connected_components

    while True:
        groups: Array = connected_components(distances < threshold)[1]
        is_merged = np.bincount(groups) > 1
        is_heavy = np.bincount(groups, weights) > _MAX_MERGED_SHARE * weights.sum()
        if not (is_merged & is_heavy).any() or threshold < _LEAST_MERGE_DISTANCE:
            return groups
        threshold *= _MERGE_DECAY


def _heaviest_groups(groups: Array, weights: Array) -> Array:
    """The fewest groups that together pass the selected share of the importance, heaviest first."""
    totals = np.bincount(groups, weights)
    heaviest_first = np.argsort(-totals, kind="stable")
    within_share = np.searchsorted(np.cumsum(totals[heaviest_first]), _SELECTED_SHARE * totals.sum(), "right")
    return heaviest_first[: within_share + 1]


def outlier_scores(points: Array, rng: np.random.Generator) -> Array:
    """(points,): the mean distance from each of the `points` (points, dimensions) to all of them."""
    points = (points - points.mean(axis=0)).astype(np.float32)
    others = points[subsample(len(points), EXACT_OUTLIER_ROWS, rng)]
    # |p - o|^2 = -2 p.o + |p|^2 + |o|^2, so with two more columns one matrix product gives the squared distances.
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))]).astype(np.float32)
    right = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)]).astype(np.float32).T
    scores = np.empty(len(points))
    for block in _blocks(len(points), _DISTANCE_BLOCK):
        squares = left[block] @ right
        np.abs(squares, out=squares)  # rounding can leave a square just below zero
        distances = np.sqrt(squares, out=squares)
        scores[block] = distances.mean(axis=1)
    return scores


def order(potentials: Array, outliers: Array) -> Array:
    """Phase 4. (rows,): the rows' positions by falling level of potential, and within a level by outlier score."""
    with np.errstate(divide="ignore"):
        levels = np.trunc(np.log(potentials) / np.log(_LEVEL_BASE))
    return np.lexsort((-outliers, -levels))


def _layer_widths(network: Network) -> list[int]:
    """The number of inputs, and then that of each hidden layer's neurons."""
    return [network.width, *(len(layer.bias) for layer in network.layers[:-1])]


def _blocks(count: int, size: int = _BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
