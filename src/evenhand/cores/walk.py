"""Runs a forest of deep trees, whose leaves are too many for masks, by sending the rows down each tree."""

from __future__ import annotations

import numpy as np

from evenhand.cores.kernels import trees as kernel
from evenhand.cores.splits import BinnedTwins, Bins, Nodes
from evenhand.numerics.arrays import Array

_SUMS_IN_CACHE = 2**17  # rows times variants times outputs that are summed at once
_FEWEST_BLOCK_ROWS = 1024  # with fewer, the time would go on splitting groups, which each block does anew
_MOST_BLOCK_ROWS = 8192
_MOST_VARIANTS_A_SLOT = 8


class Walk:
    def __init__(self, nodes: Nodes, values: Array, bins: Bins) -> None:
        self._roots = nodes.roots
        self._outputs = values.shape[1]
        self._leaf_place = len(bins.features)
        packed = np.empty((len(nodes.feature), 4), dtype=np.uint32)
        packed[:, kernel.PLACE] = self._leaf_place
        for place, splits in enumerate(bins.splits):
            packed[splits, kernel.PLACE] = place
        packed[:, kernel.OFFSET] = bins.offset
        packed[:, kernel.LEFT] = nodes.left
        packed[:, kernel.RIGHT] = nodes.right
        self._tree = (packed, bins.sides.view(np.uint8), nodes.missing_left.view(np.uint8), values)
        splits_by_tree = (np.diff(np.searchsorted(splits, nodes.roots)) for splits in bins.splits)
        self._most_splits = np.array([counts.max() for counts in splits_by_tree], dtype=int)  # in a tree, by place

    def sums(self, twins: BinnedTwins) -> Array:
        """The sum of the leaves that each twin reaches, shape (rows, slots, outputs)."""
        rows, slots = twins.of_twin.shape
        index = np.maximum(twins.of_twin, 0)
        bins = np.ones((rows, self._leaf_place + 1), dtype=np.uint32)
        bins[:, twins.steady_places] = twins.steady
        if len(twins.variants) <= _MOST_VARIANTS_A_SLOT * slots:
            by_variant = self._sums_by_variant(bins, twins.varied_places, twins.variants)
            return np.take_along_axis(by_variant, index[:, :, None], axis=1)
        # A walk takes every variant along. Where a row has few of them, its twins are faster as rows of their own.
        whole_twins = np.repeat(bins, slots, axis=0)
        whole_twins[:, twins.varied_places] = twins.variants[index.ravel()]
        sums = self._sums_by_variant(whole_twins, twins.varied_places[:0], np.zeros((1, 0), dtype=np.uint32))
        return sums.reshape(rows, slots, self._outputs)

    def _sums_by_variant(self, bins: Array, varied_places: Array, variants: Array) -> Array:
        """Shape (rows, variants, outputs)."""
        roles = np.full(self._leaf_place + 1, kernel.STEADY)
        roles[varied_places] = np.arange(len(varied_places))
        roles[self._leaf_place] = kernel.LEAF
        block_rows = np.clip(_SUMS_IN_CACHE // (len(variants) * self._outputs), _FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS)

        most_partings = int(self._most_splits[varied_places].sum())
        groups = np.empty((1 + 2 * most_partings, len(variants) + 2), dtype=np.uint32)
        groups[kernel.EVERY_VARIANT, :3] = [2, 0, len(variants)]
        most_travellers = min(block_rows, len(bins)) * min(len(variants), most_partings + 1)
        moving, stopped = np.empty((2, most_travellers + 1, 3), dtype=np.uint32)

        steps = np.zeros((len(bins), len(variants) + 1, self._outputs))
        for start in range(0, len(bins), block_rows):
            block = slice(start, start + block_rows)
            for root, next_root in zip(self._roots[:-1].tolist(), self._roots[1:].tolist(), strict=True):
                work = (moving, stopped, groups, np.zeros(next_root - root if most_partings else 0, dtype=np.uint32))
                kernel.walk_tree(steps[block], self._tree, root, roles, bins[block], variants, work)
        sums: Array = steps.cumsum(axis=1)[:, :-1]
        return sums
