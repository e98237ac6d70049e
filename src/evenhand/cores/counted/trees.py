"""The two shapes of tree that go by the answers to numbered questions."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from evenhand.cores.counted.questions import Comparison
from evenhand.cores.forest import LEAF, Tree
from evenhand.cores.kernels import counted as kernel
from evenhand.numerics.arrays import Array

NO_QUESTION = -1
"""At a leaf."""

_BITS_IN_BYTE = 8


class ObliviousTrees(NamedTuple):
    """Each level of such a tree asks one question. The answers are the bits of the leaf's number, lowest first."""

    starts: Array  # (trees + 1,): where each tree's questions begin
    questions: Array
    first_leaf: Array  # (trees,)
    values: Array  # (outputs, leaves)
    most_levels: int

    def add_leaves(self, chosen: Array, bits: Array, sums: Array) -> None:
        # The narrower a leaf's number, the more rows an instruction takes. CatBoost's trees have at most 16 levels.
        room = np.empty(bits.shape[1], dtype=np.uint8 if self.most_levels <= _BITS_IN_BYTE else np.uint16)
        kernel.add_oblivious_leaves(self.starts, self.questions, self.first_leaf, self.values, chosen, bits, room, sums)

    def walked(self) -> WalkedTrees:
        """The same trees with every node written out. Node k of a tree has the children 2k + 1 and 2k + 2."""
        starts = [0]
        questions = []
        children = []
        values = []
        for tree, first_leaf in enumerate(self.first_leaf):
            # With the highest bit asked first, the leaves lie in the order of their numbers.
            asked = self.questions[self.starts[tree] : self.starts[tree + 1]][::-1]
            leaves = 2 ** len(asked)
            questions += [np.repeat(asked, 2 ** np.arange(len(asked))), np.full(leaves, NO_QUESTION)]
            children.append(starts[-1] + 2 * np.arange(2 * leaves - 1)[:, None] + [1, 2])
            values += [np.zeros((len(self.values), leaves - 1)), self.values[:, first_leaf : first_leaf + leaves]]
            starts.append(starts[-1] + 2 * leaves - 1)
        return WalkedTrees(np.array(starts), np.concatenate(questions), np.vstack(children), np.hstack(values))


class WalkedTrees(NamedTuple):
    """Trees of any shape, with their nodes end to end."""

    starts: Array  # (trees + 1,): each tree's root
    questions: Array  # (nodes,)
    children: Array  # (nodes, 2): for no and for yes
    values: Array  # (outputs, nodes)

    def add_leaves(self, chosen: Array, bits: Array, sums: Array) -> None:
        kernel.add_walked_leaves(self.starts, self.questions, self.children, self.values, chosen, bits, sums)

    def plain(self, comparisons: list[Comparison], missing_high: list[int]) -> list[Tree]:
        """For trees whose every question is whether a number lies above a border. The answer no leads left."""
        # The last entry of each is for NO_QUESTION.
        features = np.array([*(each.feature for each in comparisons), LEAF])
        borders = np.array([*(each.value for each in comparisons), 0.0])
        missing_left = ~np.isin(features, missing_high)
        plain = []
        for start, end in itertools.pairwise(self.starts):
            asked = self.questions[start:end]
            left = self.children[start:end, 0] - start
            values = self.values[:, start:end].T
            plain.append(Tree(features[asked], borders[asked], left, left + 1, missing_left[asked], values))
        return plain
