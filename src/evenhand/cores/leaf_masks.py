"""Runs a forest of small trees without walking them, as QuickScorer does (Lucchese and others, 2015).

Each leaf is one bit in a word, and a tree has as many words as its leaves need. For each bin of each feature, a mask
holds the leaves that a row in that bin can still reach. The AND of a row's masks leaves one bit in each tree.
"""

from __future__ import annotations

import numpy as np

from evenhand.cores.kernels.masks import MASKS_AT_ONCE, sum_masked_leaves
from evenhand.cores.splits import LEAF, BinnedTwins, Bins, Nodes
from evenhand.numerics.arrays import Array, counting_within

_MOST_LEAVES_A_TREE = 1024  # on average; with more, the ANDs take longer than a walk
_MOST_MASK_BYTES = 2**28
_CELLS_AT_ONCE = 2**21  # splits times bins, which bounds the memory for making the masks
_EVERY_LEAF = 0  # the row of the masks that rules nothing out


class LeafMasks:
    """The words are sorted by the output that they add to. A tree that adds to several has words for each."""

    @staticmethod
    def suits(nodes: Nodes, values: Array, bins: Bins) -> bool:
        leaf_counts = _leaves_by_tree(nodes)
        _, trees = _outputs_and_trees(nodes, values)
        words = np.ceil(leaf_counts[trees] / 64).sum()
        are_small = words * 64 <= _MOST_LEAVES_A_TREE * len(leaf_counts)
        return bool(are_small and words * 8 * bins.counts.sum() <= _MOST_MASK_BYTES)

    def __init__(self, nodes: Nodes, values: Array, bins: Bins) -> None:
        leaf_counts = _leaves_by_tree(nodes)
        self._word_type = np.uint32 if leaf_counts.max() <= 32 else np.uint64
        self._bits = np.iinfo(self._word_type).bits
        self._first_leaf, self._leaf_count = _leaves_below(nodes)
        self._tree_of_node = np.repeat(np.arange(len(leaf_counts)), np.diff(nodes.roots))

        outputs, trees = _outputs_and_trees(nodes, values)
        word_counts = -(-leaf_counts[trees] // self._bits)
        output_of_word = np.repeat(outputs, word_counts)
        self._tree_of_word = np.repeat(trees, word_counts)
        self._first_leaf_of_word = counting_within(word_counts) * self._bits
        self._output_starts = np.searchsorted(output_of_word, np.arange(values.shape[1] + 1))

        # The kernel widens every word to 64 bits. One without a leaf has 64 trailing zeros, which picks a value of 0.
        self._values = np.zeros((len(output_of_word), 64 + 1))
        leaves, words = self._with_their_words(np.flatnonzero(nodes.feature == LEAF))
        bits = self._first_leaf[leaves] - self._first_leaf_of_word[words]
        is_within = (bits >= 0) & (bits < self._bits)
        self._values[words[is_within], bits[is_within]] = values[leaves, output_of_word[words]][is_within]

        self._first_mask = np.cumsum([_EVERY_LEAF + 1, *bins.counts]).astype(np.uint32)  # by place
        every_leaf = self._below(nodes.roots[self._tree_of_word], np.arange(len(output_of_word)))
        self._masks = np.tile(every_leaf, (self._first_mask[-1], 1))
        for place in range(len(bins.features)):
            self._rule_out_leaves(nodes, bins, place)

    def sums(self, twins: BinnedTwins) -> Array:
        """The sum of the leaves that each twin reaches, shape (rows, slots, outputs)."""
        steady = twins.steady + self._first_mask[twins.steady_places]
        steady = np.pad(steady, [(0, 0), (0, -steady.shape[1] % MASKS_AT_ONCE)], constant_values=_EVERY_LEAF)
        variant_masks = np.tile(self._masks[_EVERY_LEAF], (len(twins.variants), 1))
        for place, own_bins in zip(twins.varied_places, twins.variants.T, strict=True):
            variant_masks &= self._masks[self._first_mask[place] + own_bins]
        left_by_any = np.bitwise_or.reduce(variant_masks, axis=0)
        left_by_all = np.bitwise_and.reduce(variant_masks, axis=0)

        words = len(left_by_all)
        variants = len(variant_masks)
        by_word = (np.empty(words, self._word_type), np.empty(words, np.uint64))
        work = (*by_word, np.empty(variants, np.uint64), np.empty(variants), np.full(variants, -1))
        sums = np.empty((*twins.of_twin.shape, len(self._output_starts) - 1))
        forest = (self._masks, self._values, self._output_starts)
        masks_by_word = np.ascontiguousarray(variant_masks.T)
        sum_masked_leaves(sums, *forest, steady, masks_by_word, left_by_any, left_by_all, twins.of_twin, work)
        return sums

    def _rule_out_leaves(self, nodes: Nodes, bins: Bins, place: int) -> None:
        """In the masks of one feature, each of its splits clears the leaves on the side that a bin does not take."""
        own_masks = self._masks[self._first_mask[place] : self._first_mask[place + 1]]  # a view
        all_splits, all_words = self._with_their_words(bins.splits[place])
        at_once = max(1, _CELLS_AT_ONCE // len(own_masks))
        for start in range(0, len(all_splits), at_once):
            splits = all_splits[start : start + at_once]
            words = all_words[start : start + at_once]
            on_left = self._below(nodes.left[splits], words)
            on_right = self._below(nodes.right[splits], words)
            ruled_out = np.where(bins.goes_left(splits, place), on_right[:, None], on_left[:, None])
            distinct_words, starts = np.unique(words, return_index=True)
            own_masks[:, distinct_words] &= ~np.bitwise_or.reduceat(ruled_out, starts).T

    def _with_their_words(self, some_nodes: Array) -> tuple[Array, Array]:
        """Every pair of one of these nodes, which must ascend, and a word of its tree. The pairs are sorted by word."""
        trees = self._tree_of_node[some_nodes]
        starts = np.searchsorted(trees, self._tree_of_word, side="left")
        counts = np.searchsorted(trees, self._tree_of_word, side="right") - starts
        words = np.repeat(np.arange(len(counts)), counts)
        return some_nodes[starts[words] + counting_within(counts)], words

    def _below(self, some_nodes: Array, words: Array) -> Array:
        """For each pair of a node and a word, the word's bits for the leaves below the node."""
        lowest_bits = np.array([2**count - 1 for count in range(self._bits + 1)], dtype=self._word_type)
        first = self._first_leaf[some_nodes] - self._first_leaf_of_word[words]
        end = first + self._leaf_count[some_nodes]
        mask: Array = lowest_bits[np.clip(end, 0, self._bits)] & ~lowest_bits[np.clip(first, 0, self._bits)]
        return mask


def _leaves_by_tree(nodes: Nodes) -> Array:
    return np.add.reduceat(nodes.feature == LEAF, nodes.roots[:-1], dtype=np.int64)


def _outputs_and_trees(nodes: Nodes, values: Array) -> tuple[Array, Array]:
    """Every pair of an output and a tree that adds to it, sorted by output."""
    adds = np.logical_or.reduceat(values != 0, nodes.roots[:-1])
    outputs, trees = np.nonzero(adds.T)
    return outputs, trees


def _leaves_below(nodes: Nodes) -> tuple[Array, Array]:
    """Numbers each tree's leaves from left to right. Returns the first leaf below each node, and how many there are."""
    levels = []
    reached = nodes.roots[:-1]
    while len(splits := reached[nodes.feature[reached] != LEAF]):
        levels.append(splits)
        reached = np.concatenate([nodes.left[splits], nodes.right[splits]])
    counts = np.ones(len(nodes.feature), dtype=np.int64)
    for splits in reversed(levels):
        counts[splits] = counts[nodes.left[splits]] + counts[nodes.right[splits]]
    # Pruning can leave nodes that nothing leads to. With a negative number, they lie in no word.
    first = np.full(len(nodes.feature), -len(nodes.feature))
    first[nodes.roots[:-1]] = 0
    for splits in levels:
        first[nodes.left[splits]] = first[splits]
        first[nodes.right[splits]] = first[splits] + counts[nodes.left[splits]]
    return first, counts
