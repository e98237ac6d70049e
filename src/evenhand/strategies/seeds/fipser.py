"""FIPSER: ranks real rows by how many findings they promise.

Chen et al., "FIPSER: Improving Fairness Testing of DNN by Seed Prioritization", ASE 2024. Where the paper and its code
disagree, this follows the code, except that importance passes activated values on, and a constant column has none.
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
EXACT_OUTLIER_ROWS = 10_000  # above this, distances go to a sample of this size, and time stays linear
_MIN_ENTROPY = 0.05
_MERGE_DISTANCE = 0.015
_MERGE_DECAY = 0.9
_MAX_MERGED_SHARE = 0.15
_SELECTED_SHARE = 0.3
_LEVEL_BASE = 32
_BLOCK = 4096


def rank(subject: Subject, space: Space, rows: Rows, rng: np.random.Generator) -> Array:
    """Positions of the rows, most promising first."""
    network = subject.network
    features = subject.features
    assert network is not None and features is not None
    table = np.empty((len(rows), network.width + sum(len(layer.bias) for layer in network.layers[:-1])), np.float32)
    potentials = np.empty(len(rows))
    for at in _blocks(len(rows)):
        inputs = features(rows[at])
        table[at] = np.hstack([inputs, *network.trace(inputs).summed[:-1]])
        _, gradient = network.gradient(inputs, subject.rule.decide(network.probabilities(inputs)).decisions)
        potentials[at] = potential(space, rows[at], features.to_slots(gradient))
    weights = importance(network, table, table[subsample(len(rows), IMPORTANCE_ROWS, rng)])
    return order(potentials, outlier_scores(process(table, weights), rng))


def _blocks(count: int, size: int = _BLOCK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def importance(network: Network, table: Array, sample: Array) -> Array:
    """Phase 1. `table` holds the inputs and each hidden layer's pre-activations, side by side."""
    ends = np.cumsum([0, network.width, *(len(layer.bias) for layer in network.layers[:-1])])
    found = []
    following = np.ones(network.outputs)
    for depth in reversed(range(len(network.layers))):
        layer = network.layers[depth]
        units = slice(ends[depth], ends[depth + 1])
        passed = network.layers[depth - 1].activate if depth else np.asarray
        last = depth == len(network.layers) - 1
        activate = (sigmoid if network.outputs == 1 else softmax) if last else layer.activate
        low = table[:, units].min(axis=0)
        high = table[:, units].max(axis=0)
        values = passed(sample[:, units])
        summed = values @ layer.weights + layer.bias
        current = np.zeros(len(low))
        for unit in np.flatnonzero(high > low):
            top, bottom = (
                activate(summed + np.outer(passed(end)[unit] - values[:, unit], layer.weights[unit]))
                for end in (high, low)
            )
            current[unit] = (np.abs(top - bottom) @ following).mean() / len(following) / (high[unit] - low[unit])
        found.append(following := current)
    weights = np.concatenate(found[::-1])
    return weights / (weights.mean() or 1)


def potential(space: Space, rows: Rows, gradient: Array) -> Array:
    """Phase 2: how far one step on a protected column can lower the top probability. Several attributes add up."""
    slots = slope_slots(space.schema)
    total = np.zeros(len(rows))
    for attribute in space.twins.attributes:
        column = attribute.column
        own = rows[:, attribute.position]
        slopes = gradient[:, slots[attribute.position] : slots[attribute.position + 1]]
        if column.numeric:
            room = (
                np.where(slopes[:, 0] > 0, own - column.low, column.high - own) / space.schema.step[attribute.position]
            )
            total += np.abs(slopes[:, 0]) * np.clip(room, 0, 1)
        else:
            total += slopes[np.arange(len(rows)), own.astype(int)] - slopes[:, attribute.values.astype(int)].min(axis=1)
    return total


def process(table: Array, weights: Array) -> Array:
    """Phase 3: weights the columns in place, drops the uninformative, merges the alike, and keeps the important."""
    low = table.min(axis=0)
    high = table.max(axis=0)
    table -= low
    table *= (weights / np.where(high > low, high - low, 1)).astype(table.dtype)
    kept = np.array([at for at in range(table.shape[1]) if _entropy(table[:, at]) > _MIN_ENTROPY], dtype=int)
    if not len(kept):
        return np.zeros((len(table), 1))
    products = sum((block := table[at][:, kept].astype(float)).T @ block for at in _blocks(len(table)))
    lengths = np.diagonal(products)
    distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))
    groups = merge_groups(distances, weights[kept], _MERGE_DISTANCE * len(table))
    totals = np.bincount(groups, weights[kept])
    ranked = np.argsort(-totals, kind="stable")
    count = np.searchsorted(np.cumsum(totals[ranked]), _SELECTED_SHARE * totals.sum(), "right") + 1
    members = groups[:, None] == ranked[:count]
    averaging = np.zeros((table.shape[1], members.shape[1]), dtype=table.dtype)
    averaging[kept] = members / members.sum(axis=0)
    return table @ averaging


def _entropy(values: Array) -> float:
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return float(-(shares * np.log2(shares)).sum())


def merge_groups(distances: Array, weights: Array, threshold: float) -> Array:
    """Each column's group. The threshold shrinks until no merged group holds too much of the importance."""
    from scipy.sparse.csgraph import connected_components

    while True:
        groups: Array = connected_components(distances < threshold)[1]
        too_heavy = (np.bincount(groups) > 1) & (np.bincount(groups, weights) > _MAX_MERGED_SHARE * weights.sum())
        if not too_heavy.any() or threshold < 1e-9:  # identical columns can never be parted
            return groups
        threshold *= _MERGE_DECAY


def outlier_scores(points: Array, rng: np.random.Generator) -> Array:
    """Each point's mean distance to all points."""
    points = (points - points.mean(axis=0)).astype(np.float32)
    others = points[subsample(len(points), EXACT_OUTLIER_ROWS, rng)]
    # With these extra columns, one product gives the squared distances.
    right = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)]).astype(np.float32).T
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))]).astype(np.float32)
    scores = np.empty(len(points))
    for at in _blocks(len(points), 64):
        squares = left[at] @ right
        scores[at] = np.sqrt(np.abs(squares, out=squares), out=squares).mean(axis=1)
    return scores


def order(potentials: Array, outliers: Array) -> Array:
    """Phase 4: by level of potential, and within a level by outlier score."""
    with np.errstate(divide="ignore"):
        levels = np.trunc(np.log(potentials) / np.log(_LEVEL_BASE))
    return np.lexsort((-outliers, -levels))
