"""Sums the trees for a row and its twins, and runs each tree only as often as the twins can differ in it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from evenhand.cores.counted.questions import Chosen, Questions
from evenhand.cores.counted.trees import NO_QUESTION, ObliviousTrees, WalkedTrees
from evenhand.cores.forest import Forest
from evenhand.cores.kernels import counted as kernel
from evenhand.numerics.arrays import Array, distinct_rows

_BLOCK_ROWS = 4096  # whose answers stay in the processor's cache


class _Group(NamedTuple):
    """The trees that read the same varied features."""

    features: list[int]  # those varied features
    trees: Array
    asked: Chosen  # what must be asked again when those features change


class _Plan(NamedTuple):
    """The work for one choice of varied features."""

    asked_once: Chosen
    steady_trees: Array  # which read no varied feature
    groups: list[_Group]


class _Block(NamedTuple):
    """Some rows, as they stand for the twins in hand. Each array has the rows on its last axis."""

    numbers: Array  # by feature, as float32; what it holds for a category is never read
    hashes: Array  # by feature, as int64; only those of categories are filled in
    bits: Array  # by question


class _Variants(NamedTuple):
    """The distinct values that twins hold in a group's features. The first two are as in a `_Block`, by variant."""

    numbers: Array
    hashes: Array
    of_entry: Array  # the variant for each entry of the twins' table

    @property
    def size(self) -> int:
        return int(self.numbers.shape[1])


class CountedEnsemble:
    """A core whose answers are the sums of the leaves.

    The features in `categories` hold the hash of a value, or NaN for a value that the library refuses. The others are
    rounded to float32, and those in `missing_high` take a missing value to be above every other.
    """

    exact_features = True

    def __init__(
        self,
        questions: Questions,
        trees: ObliviousTrees | WalkedTrees,
        base: Array,
        categories: list[int],
        missing_high: list[int],
    ) -> None:
        self._questions = questions
        self._trees = trees
        self._base = base
        self._categories = categories
        self._missing_high = missing_high
        self._asked_by = [own[own != NO_QUESTION] for own in np.split(trees.questions, trees.starts[1:-1])]  # by tree
        self._plans: dict[frozenset[int], _Plan] = {}

    def as_forest(self) -> Forest | None:
        """The same sums as plain trees, or None if some question is about a category."""
        if self._categories:
            return None
        trees = self._trees.walked() if isinstance(self._trees, ObliviousTrees) else self._trees
        plain = trees.plain(self._questions.comparisons, self._missing_high)
        return Forest.of(plain, self._base, "sum", single_precision=True)

    def thresholds(self) -> dict[int, Array]:
        """For each number that is tested, the sorted values above which some question has another answer."""
        borders = defaultdict(list)
        for comparison in self._questions.comparisons:
            if not comparison.is_category:
                borders[comparison.feature].append(comparison.value)
        return {feature: np.unique(self.as_library_reads(np.array(values))) for feature, values in borders.items()}

    def as_library_reads(self, features: Array) -> Array:
        return features.astype(np.float32).astype(float)

    def probabilities(self, features: Array) -> Array:
        """Shape (rows, outputs)."""
        nothing_varied = np.empty(0, dtype=int)
        only_twin = np.zeros((len(features), 1), dtype=int)
        return self.twin_probabilities(features, nothing_varied, np.empty((1, 0)), only_twin)[:, 0]

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Shape (rows, slots, outputs). Twin (i, j) is row i with `table[index[i, j]]` in the `varied` features."""
        plan = self._plan_for(frozenset(varied.tolist()))
        entries = np.zeros((len(table), features.shape[1]))
        entries[:, varied] = table
        is_refused_entry = self._is_refused(entries)
        variants = [self._variants_of(group, entries) for group in plan.groups]

        sums = np.empty((*index.shape, len(self._base)))
        for start in range(0, len(features), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            sums[rows] = self._sums_of_block(plan, self._block_of(features[rows]), variants, index[rows])
        sums[self._is_refused(features)] = np.nan
        if is_refused_entry.any():
            sums[is_refused_entry[index]] = np.nan
        return sums

    def rounding(self, features: Array) -> float:
        """The sums are in float64, so rounding is too little to count."""
        return 0.0

    def _variants_of(self, group: _Group, entries: Array) -> _Variants:
        numbers, hashes = (by_feature[group.features] for by_feature in self._as_read(entries))
        is_category = np.isin(group.features, self._categories)
        distinct, of_entry = distinct_rows(np.where(is_category, hashes.T, numbers.T))
        examples = np.zeros(len(distinct), dtype=np.intp)
        examples[of_entry] = np.arange(len(of_entry))
        return _Variants(numbers[:, examples], hashes[:, examples], of_entry)

    def _sums_of_block(self, plan: _Plan, block: _Block, variants: list[_Variants], index: Array) -> Array:
        """Shape (rows, slots, outputs). `variants` has an item for each of the plan's groups."""
        rows, slots = index.shape
        steady = np.repeat(self._base[:, None], rows, axis=1)
        self._questions.ask(plan.asked_once, *block)
        self._trees.add_leaves(plan.steady_trees, block.bits, steady)
        sums = np.repeat(steady.T[:, None], slots, axis=1)

        entry_count = len(variants[0].of_entry) if variants else 0
        if 0 < entry_count <= slots:
            # All rows draw on the same few entries, so the groups can be added up before the twins are sorted out.
            by_entry = np.zeros((entry_count, *steady.shape))
            for group, own in zip(plan.groups, variants, strict=True):
                by_variant = self._passes(group, block, own, np.arange(own.size)[:, None])
                for entry, variant in enumerate(own.of_entry):
                    by_entry[entry] += by_variant[variant]
            kernel.add_to_twins(by_entry, np.maximum(index, 0).astype(np.intp), sums)
            return sums

        for group, own in zip(plan.groups, variants, strict=True):
            of_twin = own.of_entry.take(index)
            if own.size <= slots:
                kernel.add_to_twins(self._passes(group, block, own, np.arange(own.size)[:, None]), of_twin, sums)
            else:  # rows have variants of their own, as with linked columns, so a pass for each slot is less work
                sums += self._passes(group, block, own, of_twin.T).transpose(2, 0, 1)
        return sums

    def _passes(self, group: _Group, block: _Block, variants: _Variants, chosen: Array) -> Array:
        """The group's sums, shape (passes, outputs, rows). `chosen` has each pass's variant, for all rows or by row."""
        by_pass = np.zeros((len(chosen), len(self._base), block.bits.shape[1]))
        for in_pass, sums in zip(chosen, by_pass, strict=True):
            block.numbers[group.features] = variants.numbers[:, in_pass]
            block.hashes[group.features] = variants.hashes[:, in_pass]
            self._questions.ask(group.asked, *block)
            self._trees.add_leaves(group.trees, block.bits, sums)
        return by_pass

    def _block_of(self, features: Array) -> _Block:
        bits = np.empty((len(self._questions.reads), len(features)), dtype=np.uint8)
        return _Block(*self._as_read(features), bits)

    def _as_read(self, features: Array) -> tuple[Array, Array]:
        """From rows by features to the `numbers` and `hashes` of a `_Block`, which are what the library compares."""
        hashes = np.empty(features.shape[::-1], dtype=np.int64)
        with np.errstate(over="ignore", invalid="ignore"):  # a refused category's hash is never used
            numbers = np.ascontiguousarray(features.astype(np.float32).T)
            hashes[self._categories] = features.T[self._categories]
        if (is_missing := np.isnan(numbers)).any():
            stand_ins = np.full((len(numbers), 1), -np.inf, dtype=np.float32)  # above no border
            stand_ins[self._missing_high] = np.inf
            numbers = np.where(is_missing, stand_ins, numbers)
        return numbers, hashes

    def _is_refused(self, features: Array) -> Array:
        return np.asarray(np.isnan(features[:, self._categories]).any(axis=1))

    def _plan_for(self, varied: frozenset[int]) -> _Plan:
        if varied not in self._plans:
            self._plans[varied] = self._new_plan(varied)
        return self._plans[varied]

    def _new_plan(self, varied: frozenset[int]) -> _Plan:
        reads = [features & varied for features in self._questions.reads]
        is_steady = np.array([not features for features in reads], dtype=bool)
        trees_by_features = defaultdict(list)
        for tree, asked in enumerate(self._asked_by):
            trees_by_features[frozenset().union(*(reads[question] for question in asked.tolist()))].append(tree)
        steady_trees = np.array(trees_by_features.pop(frozenset(), []), dtype=np.int64)
        groups = []
        for features, trees in trees_by_features.items():
            asked = np.concatenate([self._asked_by[tree] for tree in trees])
            needed = self._questions.needed_for(asked[~is_steady[asked]])
            asked_again = Chosen(sorted(features.intersection(needed.features)), needed.counters)
            groups.append(_Group(sorted(features), np.array(trees, dtype=np.int64), asked_again))
        return _Plan(self._questions.needed_for(np.flatnonzero(is_steady)), steady_trees, groups)
