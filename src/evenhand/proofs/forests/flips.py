"""Bounds the share of a box that flips under a forest.

Each tree's lowest value, highest value, mean and spread in a box are known exactly. Whatever the trees have in common,
the sum's spread is at most the sum of theirs, and that limits how much of the box can lie beyond a cut-off.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.bounding import POSSIBLE
from evenhand.proofs.boxes import NO_AXIS, OWN, Layout
from evenhand.proofs.forests.questions import Grove
from evenhand.proofs.forests.walk import HIGHEST, LOWEST, MEAN, MEAN_SQUARE, new_scratch, walk_family

_SPREAD = 3  # a sum's moments have this in place of the mean square: a bound on its standard deviation
_VARIANCE_ROUNDING = 1e-13  # of a mean square
_SHARE_ROUNDING = 1e-9
_FEW_PARTED = 0.5  # of a box; with fewer, it pays to cut away the rest before anything else
_PARTING_CREDIT = 1e6


@compiled
def bound_flips(grove: Grove, layout: Layout, cut_offs: Array, boxes: Array, bounds: Array) -> None:
    """`cut_offs`, shape (cut-offs, 2), already allow for all rounding."""
    scratch = new_scratch(grove.room)
    trees = len(grove.roots)
    split_axes = np.empty(trees, dtype=np.int64)
    split_cuts = np.empty(trees, dtype=np.int64)
    credits = np.empty(trees)
    parted_shares = np.empty(trees)
    for number in range(len(boxes)):
        box = boxes[number].copy()
        members = box[OWN, 1] - box[OWN, 0] + 1
        of_tree = np.empty((members + 1, 4))
        sums = np.zeros((members + 1, 4))
        can_part = False
        for tree in range(trees):
            parted, split_axes[tree], split_cuts[tree] = walk_family(
                grove, layout, grove.roots[tree], box, scratch, of_tree
            )
            credits[tree] = _add_tree(sums, of_tree, parted >= 0)
            matters = parted >= 0 and credits[tree] > 0  # two leaves may have the same value
            parted_shares[tree] = max(parted, POSSIBLE) if matters else 0.0
            can_part |= matters
        for member in range(members):
            for moment in range(4):
                sums[member, moment] += sums[members, moment] + (0.0 if moment == _SPREAD else grove.base)

        low, high = _flipping_share(sums[:members], cut_offs) if can_part else (0.0, 0.0)
        parted = parted_shares.sum() * (1 + _SHARE_ROUNDING)
        if parted < _FEW_PARTED:
            for tree in range(trees):
                credits[tree] += _PARTING_CREDIT * parted_shares[tree] / max(parted, POSSIBLE)
        bounds[number]["low"] = low
        bounds[number]["high"] = high if low == 1 else min(high, parted)
        bounds[number]["axis"], bounds[number]["cut"] = _best_split(len(box), split_axes, split_cuts, credits)


@compiled
def _add_tree(sums: Array, of_tree: Array, is_by_member: bool) -> float:
    """Both have a row for each member, and a last one for what all share. Returns the range of the tree's values."""
    shared = len(sums) - 1
    tree_lowest = np.inf
    tree_highest = -np.inf
    for row in range(0 if is_by_member else shared, shared if is_by_member else shared + 1):
        lowest = min(of_tree[row, LOWEST], of_tree[shared, LOWEST])
        highest = max(of_tree[row, HIGHEST], of_tree[shared, HIGHEST])
        mean = of_tree[row, MEAN] + is_by_member * of_tree[shared, MEAN]
        square = of_tree[row, MEAN_SQUARE] + is_by_member * of_tree[shared, MEAN_SQUARE]
        sums[row, LOWEST] += lowest
        sums[row, HIGHEST] += highest
        sums[row, MEAN] += mean
        sums[row, _SPREAD] += np.sqrt(max(square - mean * mean, 0.0) + _VARIANCE_ROUNDING * square)
        tree_lowest = min(tree_lowest, lowest)
        tree_highest = max(tree_highest, highest)
    return tree_highest - tree_lowest


@compiled
def _flipping_share(sums: Array, cut_offs: Array) -> tuple[float, float]:
    low = 0.0
    high = 0.0
    for cut_off in cut_offs:
        # Over the members: bounds on the share that reaches the cut-off, and on the share that falls short of it.
        any_above = any_below = 0.0
        least_above = least_below = 1.0
        for own in sums:
            above = _share_beyond(cut_off[0] - own[MEAN], own[MEAN] - own[LOWEST], own[_SPREAD])
            below = _share_beyond(own[MEAN] - cut_off[1], own[HIGHEST] - own[MEAN], own[_SPREAD])
            above = 0.0 if own[HIGHEST] < cut_off[0] else above
            below = 0.0 if own[LOWEST] > cut_off[1] else below
            any_above += above
            any_below += below
            least_above = min(least_above, above)
            least_below = min(least_below, below)
        high += min(any_above, any_below)
        low = max(low, 1 - least_above - least_below)
    return low, min(high, 1.0)


@compiled
def _share_beyond(distance: float, room_behind: float, spread: float) -> float:
    """A bound on the share that lies this far from the mean to one side, by Markov's and by Cantelli's inequality."""
    if not distance > 0:
        return 1.0
    room_behind = max(room_behind, 0.0)
    return min(room_behind / (room_behind + distance), spread**2 / (spread**2 + distance**2)) + _SHARE_ROUNDING


@compiled
def _best_split(axis_count: int, axes: Array, cuts: Array, credits: Array) -> tuple[int, int]:
    """Each tree backs its first open split. The axis with the most backing wins, at its strongest tree's cut."""
    by_axis = np.zeros(axis_count)
    for tree in range(len(axes)):
        if axes[tree] != NO_AXIS:
            by_axis[axes[tree]] += credits[tree] + POSSIBLE
    best = -1
    for tree in range(len(axes)):
        if axes[tree] != NO_AXIS and (
            best < 0 or (by_axis[axes[tree]], credits[tree]) > (by_axis[axes[best]], credits[best])
        ):
            best = tree
    return (NO_AXIS, 0) if best < 0 else (axes[best], cuts[best])
