"""Sums the trees for a row and its twins, and runs each tree only as often as the twins can differ in it."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from evenhand.cores.counted.questions import Chosen, Questions
from evenhand.cores.counted.trees import NO_QUESTION, ObliviousTrees, WalkedTrees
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

    columns: Array  # by feature
    hashes: Array  # the same as int64, where the feature is a category
    bits: Array  # by question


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
        entries = self._as_columns(entries).T
        variants = [distinct_rows(entries[:, group.features]) for group in plan.groups]

        sums = np.empty((*index.shape, len(self._base)))
        for start in range(0, len(features), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            block = self._block_of(features[rows])
            steady = np.zeros((len(self._base), block.bits.shape[1]))
            self._questions.ask(plan.asked_once, *block)
            self._trees.add_leaves(plan.steady_trees, block.bits, steady)
            sums[rows] = (steady.T + self._base)[:, None]
            for group, (distinct, variant_of_entry) in zip(plan.groups, variants, strict=True):
                self._add_group(group, block, distinct, variant_of_entry.take(index[rows]), sums[rows])
        sums[self._is_refused(features)] = np.nan
        if is_refused_entry.any():
            sums[is_refused_entry[index]] = np.nan
        return sums

    def rounding(self, features: Array) -> float:
        """The sums are in float64, so rounding is too little to count."""
        return 0.0

    def _add_group(self, group: _Group, block: _Block, variants: Array, of_twin: Array, sums: Array) -> None:
        """Adds to `sums`, shape (rows, slots, outputs). Twin (i, j) has `variants[of_twin[i, j]]` in the group."""
        rows, slots = of_twin.shape
        # Where rows have variants of their own, as with linked columns, a pass for each slot is less work.
        by_slot = len(variants) > slots
        by_pass = np.zeros((min(len(variants), slots), len(self._base), rows))
        for number, of_pass in enumerate(by_pass):
            values = variants[of_twin[:, number]].T if by_slot else variants[number, :, None]
            block.columns[group.features] = values
            block.hashes[group.features] = _as_integers(values)
            self._questions.ask(group.asked, *block)
            self._trees.add_leaves(group.trees, block.bits, of_pass)
        kernel.add_to_twins(by_pass, np.tile(np.arange(slots), (rows, 1)) if by_slot else of_twin, sums)

    def _block_of(self, features: Array) -> _Block:
        columns = self._as_columns(features)
        bits = np.empty((len(self._questions.reads), len(features)), dtype=np.uint8)
        return _Block(columns, _as_integers(columns), bits)

    def _as_columns(self, features: Array) -> Array:
        """From rows by features to features by rows, with the values that the library compares."""
        with np.errstate(over="ignore"):
            columns = features.T.astype(np.float32, order="C").astype(float)
        columns[self._categories] = features.T[self._categories]
        may_be_missing = columns[self._missing_high]
        columns[self._missing_high] = np.where(np.isnan(may_be_missing), np.inf, may_be_missing)
        columns[np.isnan(columns)] = -np.inf  # any other missing value is above no border
        return columns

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


def _as_integers(values: Array) -> Array:
    with np.errstate(invalid="ignore"):  # what becomes of a number that is no hash is never read
        return values.astype(np.int64)
