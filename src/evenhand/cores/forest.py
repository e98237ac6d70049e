"""Tree ensembles. A row and all its twins go down each tree together, and part only where it tests a varied feature."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evenhand.cores.layers import sigmoid, softmax
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

LEAF = -1
_SUMS_IN_CACHE = 2**18
_MAX_TABLE = 2**14


class Tree(NamedTuple):
    """Node 0 is the root. A row goes left if its feature is at most the threshold, or is in the node's categories."""

    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    value: Array  # nodes by outputs
    categories: dict[int, Array] | None = None


@dataclass(frozen=True, eq=False)
class Forest:
    nodes: Array  # feature, left, right, and 2 * (row of `sets`, plus one) + whether a missing value goes left
    thresholds: Array
    values: Array
    sets: Array
    roots: Array
    base: Array
    link: Literal["sum", "logits"]
    single_precision: bool  # whether the library rounds features to float32 first
    takes_missing: bool
    exact_features = True

    @classmethod
    def of(
        cls,
        trees: list[Tree],
        base: Array,
        link: Literal["sum", "logits"],
        *,
        single_precision: bool,
        takes_missing: bool = True,
    ) -> Forest:
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees)])
        nodes = np.empty((roots[-1], 4), dtype=np.int32)
        members = []
        for root, tree in zip(roots, trees, strict=False):
            nodes[root : root + len(tree.feature)] = np.array(
                [tree.feature, tree.left + root, tree.right + root, tree.missing_left]
            ).T
            for node, values in (tree.categories or {}).items():
                members.append(values)
                nodes[root + node, 3] += 2 * len(members)
        sets = np.zeros(
            (len(members), 1 + max((max(values, default=0) for values in members), default=0)), dtype=np.bool_
        )
        for row, values in zip(sets, members, strict=True):
            row[values] = True
        thresholds, leaves = (
            np.concatenate([getattr(tree, part) for tree in trees], dtype=float) for part in ("threshold", "value")
        )
        return cls(
            nodes, thresholds, leaves, sets, roots, np.ravel(base).astype(float), link, single_precision, takes_missing
        )

    def probabilities(self, features: Array) -> Array:
        features = self._as_read(features)
        sums = _plain(self.nodes, self.thresholds, self.sets, self.values, self.roots, features)
        sums[self._refused(features)] = np.nan
        return self._squash(sums)

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        features = self._as_read(features)
        table = self._as_read(table)
        if len(table) > _MAX_TABLE:
            slots = features.copy()
            answers = []
            for entries in index.T:
                slots[:, varied] = table[entries]
                answers.append(self.probabilities(slots))
            return np.stack(answers, axis=1)
        places = np.full(features.shape[1], -1)
        places[varied] = np.arange(len(varied))
        forest = self.nodes, self.thresholds, self.sets, self.values, self.roots
        size = max(16, _SUMS_IN_CACHE // (len(table) * len(self.base)))
        index = np.ascontiguousarray(index)
        blocks = range(0, len(features), size)
        sums = np.concatenate(
            [_shared(*forest, features[at : at + size], places, table, index[at : at + size]) for at in blocks]
        )
        sums[self._refused(features)] = np.nan
        return self._squash(sums)

    def rounding(self, features: Array) -> float:
        return 0.0

    def _as_read(self, features: Array) -> Array:
        return np.ascontiguousarray(features.astype(np.float32) if self.single_precision else features, dtype=float)

    def _refused(self, features: Array) -> Array:
        """Rows that the library might refuse. NaN hands them to it."""
        return np.asarray((np.isinf(features) if self.takes_missing else ~np.isfinite(features)).any(axis=1))

    def _squash(self, sums: Array) -> Array:
        sums += self.base
        return sums if self.link == "sum" else sigmoid(sums) if len(self.base) == 1 else softmax(sums)


@compiled
def _goes_left(value: float, threshold: float, flags: int, sets: Array) -> bool:
    if np.isnan(value):
        return flags & 1 == 1
    if flags < 2:
        return value <= threshold
    return bool(0 <= value < sets.shape[1] and sets[flags // 2 - 1, int(value)])


@compiled
def _plain(nodes: Array, thresholds: Array, sets: Array, values: Array, roots: Array, features: Array) -> Array:
    sums = np.zeros((len(features), values.shape[1]))
    for root in roots[:-1]:
        for row in range(len(features)):
            node = np.uint64(root)
            while nodes[node, 0] != LEAF:
                value = features[row, np.uint64(nodes[node, 0])]
                flags = nodes[node, 3]
                left = value <= thresholds[node]
                if flags > 1 or np.isnan(value):
                    left = _goes_left(value, thresholds[node], flags, sets)
                node = np.uint64(nodes[node, np.uint64(2 - left)])
            for output in range(values.shape[1]):
                sums[row, output] += values[node, output]
    return sums


@compiled
def _shared(
    nodes: Array,
    thresholds: Array,
    sets: Array,
    values: Array,
    roots: Array,
    features: Array,
    places: Array,
    table: Array,
    index: Array,
) -> Array:
    """Twins are bits in a mask over the table. A leaf adds its value to each run of bits, as two differences."""
    count = len(features)
    outputs = values.shape[1]
    words = len(table) // 64 + 1
    one = np.uint64(1)
    wanted = np.zeros((count, words), dtype=np.uint64)
    for row in range(count):
        for entry in index[row]:
            if entry >= 0:
                wanted[row, entry >> 6] |= one << np.uint64(entry & 63)
    largest = np.diff(roots).max()
    lefts = np.empty((largest, words), dtype=np.uint64)
    known = np.zeros(largest, dtype=np.bool_)
    waiting = np.empty(len(table) + 2, dtype=np.uint64)
    masks = np.empty((len(table) + 2, words), dtype=np.uint64)
    steps = np.zeros((count, 64 * words, outputs))
    for root in roots[:-1]:
        known[:] = False
        for row in range(count):
            node = np.uint64(root)
            top = np.uint64(0)
            parted = False
            for word in range(words):
                masks[0, word] = wanted[row, word]
            while True:
                while nodes[node, 0] != LEAF:
                    feature = np.uint64(nodes[node, 0])
                    flags = nodes[node, 3]
                    if places[feature] < 0:
                        value = features[row, feature]
                        left = value <= thresholds[node]
                        if flags > 1 or np.isnan(value):
                            left = _goes_left(value, thresholds[node], flags, sets)
                        node = np.uint64(nodes[node, np.uint64(2 - left)])
                        continue
                    local = np.uint64(node - np.uint64(root))
                    if not known[local]:
                        known[local] = True
                        _fill_mask(lefts[local], table[:, places[feature]], thresholds[node], flags, sets)
                    some_left = np.uint64(0)
                    some_right = np.uint64(0)
                    for word in range(words):
                        some_left |= masks[top, word] & lefts[local, word]
                        some_right |= masks[top, word] & ~lefts[local, word]
                    if some_left and some_right:
                        for word in range(words):
                            masks[top + one, word] = masks[top, word] & lefts[local, word]
                            masks[top, word] &= ~lefts[local, word]
                        waiting[top] = nodes[node, 2]
                        top = top + one
                        parted = True
                    node = np.uint64(nodes[node, 1] if some_left else nodes[node, 2])
                if not parted:
                    for output in range(outputs):
                        steps[row, 0, output] += values[node, output]
                    break
                carry = np.uint64(0)
                for word in range(words):
                    mask = masks[top, word]
                    edges = mask ^ (mask << one | carry)
                    carry = mask >> np.uint64(63)
                    while edges:
                        bit = np.uint64(trailing_zeros(edges))
                        sign = 1.0 if mask >> bit & one else -1.0
                        for output in range(outputs):
                            steps[row, np.uint64(64 * word) + bit, output] += sign * values[node, output]
                        edges &= edges - one
                if not top:
                    break
                top -= one
                node = waiting[top]
    return _running_sums(steps, index)


@compiled
def _fill_mask(mask: Array, values: Array, threshold: float, flags: int, sets: Array) -> None:
    mask[:] = 0
    for entry in range(len(values)):
        value = values[entry]
        left = _goes_left(value, threshold, flags, sets) if flags > 1 or np.isnan(value) else value <= threshold
        mask[entry >> 6] |= np.uint64(left) << np.uint64(entry & 63)


@compiled
def _running_sums(steps: Array, index: Array) -> Array:
    sums = np.empty((*index.shape, steps.shape[2]))
    for row in range(len(steps)):
        for output in range(steps.shape[2]):
            for entry in range(1, steps.shape[1]):
                steps[row, entry, output] += steps[row, entry - 1, output]
            for slot in range(index.shape[1]):
                sums[row, slot, output] = steps[row, max(index[row, slot], 0), output]
    return sums
