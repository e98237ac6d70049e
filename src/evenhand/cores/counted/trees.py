"""The two shapes of tree that go by the answers to numbered questions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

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


class WalkedTrees(NamedTuple):
    """Trees of any shape, with their nodes end to end."""

    starts: Array  # (trees + 1,): each tree's root
    questions: Array  # (nodes,)
    children: Array  # (nodes, 2): for no and for yes
    values: Array  # (outputs, nodes)

    def add_leaves(self, chosen: Array, bits: Array, sums: Array) -> None:
        kernel.add_walked_leaves(self.starts, self.questions, self.children, self.values, chosen, bits, sums)
