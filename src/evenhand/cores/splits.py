"""The nodes of a forest, and the bins into which its splits cut each feature."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.cuts import MISSING_BIN, Cuts

LEAF = -1  # in place of a feature
NO_SET = -1  # in place of the number of a set


class Nodes(NamedTuple):
    """The nodes of all trees, end to end. Each array but `roots` has the shape (nodes,).

    A row goes left if its feature is at most the threshold or, at a node with a set, is a code that the set holds.
    """

    feature: Array
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    set_number: Array  # a position in `sets`, or NO_SET
    sets: list[Array]  # each says, by code, whether that category goes left; any other code goes right
    roots: Array  # (trees + 1,): each tree's first node, and then the number of nodes

    def splits_by_feature(self) -> dict[int, Array]:
        """The nodes that test each feature, in ascending order."""
        splits = np.flatnonzero(self.feature != LEAF)
        splits = splits[np.argsort(self.feature[splits], kind="stable")]
        features, starts = np.unique(self.feature[splits], return_index=True)
        return dict(zip(features.tolist(), np.split(splits, starts)[1:], strict=True))

    def goes_left(self, split: int, values: Array) -> Array:
        """Which of some values of its feature one split sends left."""
        if self.set_number[split] == NO_SET:
            is_left = values <= self.threshold[split]
        else:
            is_left = _among(self.sets[self.set_number[split]][None, :], values)[0]
        return np.asarray(np.where(np.isnan(values), self.missing_left[split], is_left))


class Bins:
    """Cuts each feature that a forest tests into bins, within which every split goes the same way.

    A feature's place is its position in `features`. A split sends a bin left if `sides[offset[node] + bin]` is true,
    so thresholds and sets of categories are tested alike. Only the bin of missing values goes by `missing_left`.
    """

    def __init__(self, nodes: Nodes) -> None:
        by_feature = nodes.splits_by_feature()
        self.features = np.array(list(by_feature), dtype=np.int64)
        self.splits = list(by_feature.values())  # by place
        self.missing_left = nodes.missing_left
        edges = [_edges(nodes, splits) for splits in self.splits]
        self.edges = edges  # by place
        self.cuts = Cuts(edges)
        self.counts = self.cuts.counts

        # All thresholds share one run of "left" that is followed by one of "right". The offset places that step.
        step = int(self.counts.max(initial=0))
        runs = [np.ones(step, dtype=bool), np.zeros(step, dtype=bool)]
        length = 2 * step
        self.offset = np.zeros(len(nodes.feature), dtype=np.int64)
        for splits, own_edges in zip(self.splits, edges, strict=True):
            last_left_bin = np.searchsorted(own_edges, nodes.threshold[splits]) + 1
            self.offset[splits] = step - 1 - last_left_bin
            on_sets = splits[nodes.set_number[splits] != NO_SET]
            if len(on_sets):
                numbers, row_of_split = np.unique(nodes.set_number[on_sets], return_inverse=True)
                value_in_each_bin = np.array([np.nan, *own_edges, np.inf])
                sides = _among(_as_matrix([nodes.sets[number] for number in numbers]), value_in_each_bin)
                self.offset[on_sets] = length + row_of_split * len(value_in_each_bin)
                runs.append(sides.ravel())
                length += sides.size
        self.sides = np.concatenate(runs)

    def goes_left(self, splits: Array, place: int) -> Array:
        """Which bins of the feature at `place` some of its splits send left, shape (splits, bins)."""
        is_left: Array = self.sides[self.offset[splits, None] + np.arange(self.counts[place])]
        is_left[:, MISSING_BIN] = self.missing_left[splits]
        return is_left


class BinnedTwins(NamedTuple):
    """Rows and their twins as bins. Twins that fall into the same bins are one variant, and are run only once."""

    steady_places: Array
    steady: Array  # (rows, steady places)
    varied_places: Array
    variants: Array  # (variants, varied places)
    of_twin: Array  # (rows, slots): each twin's variant, or -1


def _edges(nodes: Nodes, splits: Array) -> Array:
    """The highest value in each bin of the one feature that these splits test."""
    set_numbers = nodes.set_number[splits]
    thresholds = nodes.threshold[splits[set_numbers == NO_SET]]
    set_sizes = [len(nodes.sets[number]) for number in np.unique(set_numbers[set_numbers != NO_SET])]
    codes = np.arange(max(set_sizes, default=-1) + 1, dtype=float)
    just_below_codes = np.nextafter(codes, -np.inf)
    return np.union1d(thresholds, just_below_codes)


def _as_matrix(sets: list[Array]) -> Array:
    matrix = np.zeros((len(sets), max(map(len, sets))), dtype=bool)
    for row, members in zip(matrix, sets, strict=True):
        row[: len(members)] = members
    return matrix


def _among(sets: Array, values: Array) -> Array:
    """Whether each set, of shape (sets, codes), holds each value. Shape (sets, values)."""
    is_code = (values >= 0) & (values < sets.shape[1])
    held = np.zeros((len(sets), len(values)), dtype=bool)
    held[:, is_code] = sets[:, values[is_code].astype(np.intp)]
    return held
