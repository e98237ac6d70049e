"""Rewrites a forest so that each split asks about the places on one axis, and no longer about a feature."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evenhand.cores.forest import Forest
from evenhand.cores.splits import LEAF, NO_SET, Nodes
from evenhand.numerics.arrays import Array, counting_within
from evenhand.numerics.jit import compiled
from evenhand.proofs.boxes import Domain
from evenhand.proofs.responses import Response

# The columns of `Grove.nodes`.
AXIS = 0  # or LEAF
LEFT = 1
RIGHT = 2
FIRST = 3  # on an axis of sets, the places that go left; on any other, where the node's edges begin
END = 4  # where they end
DEPTH = 5
TELLS_TWINS = 6  # whether the node, or any below it, asks about the family's member


class Grove(NamedTuple):
    """On an axis of ranges, the first place goes left, and the side changes at each of the node's edges."""

    nodes: Array  # (nodes, 7)
    values: Array  # (nodes,)
    roots: Array  # (trees,)
    spans: Array  # (trees,): the highest leaf minus the lowest
    edges: Array
    base: float
    room: int  # enough for the stack of any walk


def grove_of(forest: Forest, domain: Domain, responses: list[Response], template_features: Array) -> Grove:
    """`responses` has the features that move along each of the domain's axes, as the library reads them."""
    source = forest.nodes
    nodes = np.zeros((len(source.feature), 7), dtype=np.int64)
    nodes[:, AXIS] = np.where(source.feature == LEAF, LEAF, len(domain.axes) - 1)
    nodes[:, LEFT] = source.left
    nodes[:, RIGHT] = source.right
    by_feature = {feature: (axis, values) for axis, own in enumerate(responses) for feature, values in own.by_feature()}
    all_edges = [np.zeros(0, dtype=np.int64)]
    edge_count = 0
    for feature, splits in source.splits_by_feature().items():
        # A split on a feature that never moves has no edges, and so may stand on any axis.
        axis, values = by_feature.get(feature, (len(domain.axes) - 1, template_features[feature, None]))
        nodes[splits, AXIS] = axis
        for some, starts_left, firsts, ends, edges in _answers(source, splits, values):
            turned = some[~starts_left]
            nodes[turned, LEFT], nodes[turned, RIGHT] = source.right[turned], source.left[turned]
            if domain.layout.is_set[axis]:
                nodes[some, FIRST] = _as_sets(firsts, ends, edges)
            else:
                nodes[some, FIRST] = edge_count + firsts
                nodes[some, END] = edge_count + ends
                all_edges.append(edges)
                edge_count += len(edges)
    roots = source.roots[:-1].astype(np.int64)
    nodes[:, TELLS_TWINS] = (nodes[:, AXIS] == len(domain.axes) - 1) & (nodes[:, END] > nodes[:, FIRST])
    _fill_in_structure(nodes, roots)
    most_parts = 2 + int(np.maximum(nodes[:, END] - nodes[:, FIRST], 0)[nodes[:, END] > 0].max(initial=0))
    room = 2 * (int(nodes[:, DEPTH].max()) + 2) * most_parts
    values = np.ascontiguousarray(forest.values[:, 0])
    leaves = np.where(source.feature == LEAF, values, np.nan)
    spans = np.fmax.reduceat(leaves, roots) - np.fmin.reduceat(leaves, roots)
    return Grove(nodes, values, roots, spans, np.concatenate(all_edges), float(forest.base[0]), room)


def _answers(nodes: Nodes, splits: Array, values: Array) -> Iterator[tuple[Array, Array, Array, Array, Array]]:
    """Some of the splits; whether each sends the first value left; and where its edges begin and end in an array."""
    on_sets = nodes.set_number[splits] != NO_SET
    for split in splits[on_sets]:
        is_left = nodes.goes_left(split, values)
        edges = np.flatnonzero(np.diff(is_left)) + 1
        yield np.array([split]), is_left[:1], np.array([0]), np.array([len(edges)]), edges
    for missing_left in (True, False):
        some = splits[~on_sets & (nodes.missing_left[splits] == missing_left)]
        thresholds, rank = np.unique(nodes.threshold[some], return_inverse=True)
        # A value goes right at the thresholds below its bin, so a step between two bins changes sides at those between.
        bins = np.where(np.isnan(values), 0 if missing_left else len(thresholds), np.searchsorted(thresholds, values))
        passed_counts = np.abs(np.diff(bins))
        passed = np.repeat(np.minimum(bins[:-1], bins[1:]), passed_counts) + counting_within(passed_counts)
        edges = np.repeat(np.arange(1, len(values)), passed_counts)[np.argsort(passed, kind="stable")]
        starts = np.append(0, np.cumsum(np.bincount(passed, minlength=len(thresholds))))
        yield some, bins[0] <= rank, starts[rank], starts[rank + 1], edges


def _as_sets(firsts: Array, ends: Array, edges: Array) -> Array:
    """Each edge turns over the bits of all places from it on."""
    turned_so_far = np.bitwise_xor.accumulate(np.append(0, -1 << edges))
    return np.asarray(~(turned_so_far[firsts] ^ turned_so_far[ends]))


@compiled
def _fill_in_structure(nodes: Array, roots: Array) -> None:
    """Sets each node's depth, and passes TELLS_TWINS up to the roots."""
    order = np.empty(len(nodes), dtype=np.int64)  # parents before their children
    order[: len(roots)] = roots
    count = len(roots)
    at = 0
    while at < count:
        node = order[at]
        at += 1
        if nodes[node, AXIS] != LEAF:
            for side in (LEFT, RIGHT):
                nodes[nodes[node, side], DEPTH] = nodes[node, DEPTH] + 1
                order[count] = nodes[node, side]
                count += 1
    for node in order[:count][::-1]:
        if nodes[node, AXIS] != LEAF:
            nodes[node, TELLS_TWINS] |= nodes[nodes[node, LEFT], TELLS_TWINS] | nodes[nodes[node, RIGHT], TELLS_TWINS]
