"""Tree ensembles, read from any library into one form that answers for a row and all its twins at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from evenhand.cores.kernels import trees as kernel
from evenhand.cores.layers import sigmoid, softmax
from evenhand.numerics.arrays import Array

LEAF = kernel.LEAF

Link: TypeAlias = Literal["sum", "logits"] | Callable[[Array], Array]
"""How the sums of leaves, with the outputs on the last axis, become answers: as they are, as logits, or by a function.

Such a function must keep NaN, and be fit to pickle.
"""

_SUMS_IN_CACHE = 2**18  # rows times table entries times outputs that are summed at once
_MIN_BLOCK_ROWS = 16
_MAX_SHARED_TABLE = 2**14  # entries; beyond that, each twin goes down the trees alone


class Tree(NamedTuple):
    """One tree, as arrays of shape (nodes,). Node 0 is the root, and a leaf's feature is `LEAF`.

    A row goes left if its feature is at most the threshold or, at a node in `categories`, is one of those listed.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array  # whether a missing value goes left
    value: Array  # (nodes, outputs)
    categories: dict[int, Array] | None = None


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose leaves add up. The nodes of all trees lie end to end, in the form that `kernels.trees` describes."""

    nodes: Array  # (nodes, 4)
    thresholds: Array  # (nodes,)
    values: Array  # (nodes, outputs)
    sets: Array  # (splits on categories, categories): which categories go left
    roots: Array  # (trees + 1,): each tree's first node, and then the number of nodes
    base: Array  # (outputs,): added to the sum of the leaves
    link: Link
    single_precision: bool  # whether the library rounds features to float32 first
    takes_missing: bool

    exact_features = True  # the least error in a feature can carry it across a threshold

    @classmethod
    def of(
        cls,
        trees: list[Tree],
        base: Array,
        link: Link,
        *,
        single_precision: bool,
        takes_missing: bool = True,
    ) -> Forest:
        if link == "logits" and np.size(base) == 2:
            # A softmax over two classes gives the second the sigmoid of their difference.
            trees = [tree._replace(value=np.diff(tree.value)) for tree in trees]
            base = np.diff(np.ravel(base))
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        nodes, sets = _packed(trees, roots)
        return cls(
            nodes=nodes,
            thresholds=np.concatenate([tree.threshold for tree in trees], dtype=float),
            values=np.concatenate([tree.value for tree in trees], dtype=float),
            sets=sets,
            roots=roots,
            base=np.ravel(base).astype(float),
            link=link,
            single_precision=single_precision,
            takes_missing=takes_missing,
        )

    def probabilities(self, features: Array) -> Array:
        """The answers, shape (rows, outputs), for features of shape (rows, features)."""
        features = self._as_library_reads(features)
        sums = kernel.sum_leaves(self.nodes, self.thresholds, self.sets, self.values, self.roots, features)
        return self._answers(sums, features)

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """The answers, shape (rows, slots, outputs). Twin (i, j) is row i with `table[index[i, j]]` in `varied`."""
        features = self._as_library_reads(features)
        table = self._as_library_reads(table)
        if len(table) > _MAX_SHARED_TABLE:
            return self._slot_by_slot(features, varied, table, index)
        table_columns = np.full(features.shape[1], kernel.NOT_VARIED)
        table_columns[varied] = np.arange(len(varied))
        index = np.ascontiguousarray(index)
        forest = (self.nodes, self.thresholds, self.sets, self.values, self.roots)
        block_rows = max(_MIN_BLOCK_ROWS, _SUMS_IN_CACHE // (len(table) * len(self.base)))
        sums = []
        for start in range(0, len(features), block_rows):
            block = slice(start, start + block_rows)
            sums.append(kernel.sum_twin_leaves(*forest, features[block], table_columns, table, index[block]))
        return self._answers(np.concatenate(sums), features)

    def rounding(self, features: Array) -> float:
        """How far rounding can move an answer. A forest adds in float64, so that is too little to count."""
        return 0.0

    def _slot_by_slot(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        twins = features.copy()
        answers = []
        for entries in index.T:
            twins[:, varied] = table[entries]
            answers.append(self.probabilities(twins))
        return np.stack(answers, axis=1)

    def _as_library_reads(self, features: Array) -> Array:
        if self.single_precision:
            features = features.astype(np.float32)
        return np.ascontiguousarray(features, dtype=float)

    def _answers(self, sums: Array, features: Array) -> Array:
        """Turns sums of leaves into answers. A row that the library might refuse gets NaN, so that it is asked."""
        is_doubtful = np.isinf(features) if self.takes_missing else ~np.isfinite(features)
        sums[is_doubtful.any(axis=1)] = np.nan
        sums += self.base
        if callable(self.link):
            return self.link(sums)
        if self.link == "sum":
            return sums
        return sigmoid(sums) if len(self.base) == 1 else softmax(sums)


def _packed(trees: list[Tree], roots: Array) -> tuple[Array, Array]:
    """A forest's `nodes` and `sets`."""
    nodes = np.empty((roots[-1], 4), dtype=np.int32)
    left_categories = []
    for tree, root in zip(trees, roots[:-1], strict=True):
        own_nodes = nodes[root : root + len(tree.feature)]  # a view
        own_nodes[:, kernel.FEATURE] = tree.feature
        own_nodes[:, kernel.LEFT] = tree.left + root
        own_nodes[:, kernel.RIGHT] = tree.right + root
        own_nodes[:, kernel.FLAGS] = tree.missing_left
        for node, categories in (tree.categories or {}).items():
            left_categories.append(categories)
            own_nodes[node, kernel.FLAGS] += kernel.SET_UNIT * len(left_categories)
    highest = max((max(categories, default=0) for categories in left_categories), default=0)
    sets = np.zeros((len(left_categories), highest + 1), dtype=np.bool_)
    for number, categories in enumerate(left_categories):
        sets[number, categories] = True
    return nodes, sets
