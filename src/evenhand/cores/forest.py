"""Tree ensembles, read from any library into one form that answers for a row and all its twins at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from evenhand.cores.layers import sigmoid, softmax
from evenhand.cores.leaf_masks import LeafMasks
from evenhand.cores.splits import LEAF as LEAF
from evenhand.cores.splits import NO_SET, BinnedTwins, Bins, Nodes
from evenhand.cores.walk import Walk
from evenhand.numerics.arrays import Array, distinct_rows

Link: TypeAlias = Literal["sum", "logits"] | Callable[[Array], Array]
"""How the sums of leaves, with the outputs on the last axis, become answers: as they are, as logits, or by a function.

Such a function must keep NaN, and be fit to pickle.
"""

_MOST_VARIANTS = 4096  # at once, so that their masks stay in the cache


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
    """Trees whose leaves add up."""

    nodes: Nodes
    values: Array  # (nodes, outputs)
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
        return cls(
            nodes=_end_to_end(trees),
            values=np.concatenate([tree.value for tree in trees], dtype=float),
            base=np.ravel(base).astype(float),
            link=link,
            single_precision=single_precision,
            takes_missing=takes_missing,
        )

    def probabilities(self, features: Array) -> Array:
        """The answers, shape (rows, outputs), for features of shape (rows, features)."""
        nothing_varied = np.zeros(0, dtype=np.int64)
        only_the_row = np.zeros((len(features), 1), dtype=np.int32)
        return self.twin_probabilities(features, nothing_varied, np.zeros((1, 0)), only_the_row)[:, 0]

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """The answers, shape (rows, slots, outputs). Twin (i, j) is row i with `table[index[i, j]]` in `varied`."""
        features = self.as_library_reads(features)
        table = self.as_library_reads(table)
        parts = _with_few_variants(self._binned(features, varied, table, index))
        sums = np.concatenate([self._runner.sums(part) for part in parts])
        # A row that the library might refuse gets NaN, so that the library is asked.
        sums[self.may_be_refused(features)] = np.nan
        if (refused_entries := self.may_be_refused(table)).any():
            sums[refused_entries[index]] = np.nan
        return self._answers(sums)

    def rounding(self, features: Array) -> float:
        """About how far rounding can move a sum. A walk lets a huge leaf of one twin blur the sums of the others."""
        largest_leaf = max(self.values.max(), -self.values.min())
        return float(np.finfo(float).eps * largest_leaf * len(self.nodes.roots))

    def thresholds(self) -> dict[int, Array]:
        """For each feature that is tested, the sorted values above which some split goes another way."""
        return dict(zip(self._bins.features.tolist(), self._bins.edges, strict=True))

    def as_library_reads(self, features: Array) -> Array:
        if self.single_precision:
            features = features.astype(np.float32)
        return np.ascontiguousarray(features, dtype=float)

    def is_refused(self, values: Array) -> Array:
        """Which of some values of features the library might refuse."""
        return np.asarray(np.isinf(values) if self.takes_missing else ~np.isfinite(values))

    def may_be_refused(self, features: Array) -> Array:
        """Which rows hold such a value, shape (rows,)."""
        is_refused = self.is_refused(features)
        return np.asarray(is_refused.any(axis=1)) if is_refused.any() else np.zeros(len(features), dtype=bool)

    @cached_property
    def _bins(self) -> Bins:
        return Bins(self.nodes)

    @cached_property
    def _runner(self) -> LeafMasks | Walk:
        runner = LeafMasks if LeafMasks.suits(self.nodes, self.values, self._bins) else Walk
        return runner(self.nodes, self.values, self._bins)

    def _binned(self, features: Array, varied: Array, table: Array, index: Array) -> BinnedTwins:
        bins = self._bins
        table_columns = np.full(features.shape[1], -1)
        table_columns[varied] = np.arange(len(varied))
        table_columns = table_columns[bins.features]  # by place
        steady_places = np.flatnonzero(table_columns < 0)
        varied_places = np.flatnonzero(table_columns >= 0)
        # With the finest feature varying fastest, the variants on one side of a split lie in few runs, as a walk likes.
        varied_places = varied_places[np.argsort(-bins.counts[varied_places], kind="stable")]
        steady = bins.cuts.bins(features, bins.features[steady_places], steady_places)
        variants, variant_of_entry = distinct_rows(bins.cuts.bins(table, table_columns[varied_places], varied_places))
        # The index has -1 for a slot without a twin, which picks this last entry.
        variant_index = np.append(variant_of_entry, -1).astype(np.int32).take(index)
        return BinnedTwins(steady_places, steady, varied_places, variants, variant_index)

    def _answers(self, sums: Array) -> Array:
        sums += self.base
        if callable(self.link):
            return self.link(sums)
        if self.link == "sum":
            return sums
        return sigmoid(sums) if len(self.base) == 1 else softmax(sums)


def _end_to_end(trees: list[Tree]) -> Nodes:
    roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])
    root_of_node = np.repeat(roots[:-1], np.diff(roots))
    set_number = np.full(roots[-1], NO_SET)
    sets: list[Array] = []
    for tree, root in zip(trees, roots[:-1], strict=True):
        for node, categories in (tree.categories or {}).items():
            set_number[root + node] = len(sets)
            sets.append(np.bincount(np.asarray(categories, dtype=np.intp)) > 0)
    return Nodes(
        feature=np.concatenate([tree.feature for tree in trees]).astype(np.int64),
        threshold=np.concatenate([tree.threshold for tree in trees], dtype=float),
        left=np.concatenate([tree.left for tree in trees]).astype(np.int64) + root_of_node,
        right=np.concatenate([tree.right for tree in trees]).astype(np.int64) + root_of_node,
        missing_left=np.concatenate([tree.missing_left for tree in trees]).astype(bool),
        set_number=set_number,
        sets=sets,
        roots=roots,
    )


def _with_few_variants(twins: BinnedTwins) -> Iterator[BinnedTwins]:
    """Where rows have variants of their own, as under a window, a few rows at a time bring only those that they use."""
    slots = twins.of_twin.shape[1]
    if len(twins.variants) <= max(_MOST_VARIANTS, slots):
        yield twins
        return
    block_rows = max(1, _MOST_VARIANTS // slots)
    for start in range(0, len(twins.of_twin), block_rows):
        block = slice(start, start + block_rows)
        index = twins.of_twin[block]
        used = np.unique(np.maximum(index, 0))
        renumbered = np.where(index < 0, -1, np.searchsorted(used, index)).astype(np.int32)
        yield twins._replace(steady=twins.steady[block], variants=twins.variants[used], of_twin=renumbered)
