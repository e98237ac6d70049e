"""Bounds the gap between a row's sum and its twin's under a forest.

Only the trees that tell twins apart count. Each has a *best part* of the box, where its own gap is largest. The sum of
those gaps is the bound, and it is reached if the best parts overlap. So a box is split where they disagree most.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.boxes import NO_AXIS, Layout, halved_members
from evenhand.proofs.forests.questions import TELLS_TWINS, Grove
from evenhand.proofs.forests.walk import new_scratch, walk_pair

_MOST_PROPOSERS = 16  # trees whose best parts are tried as splits
_SHARE_OF_RANGE = 0.1  # a tree that loses its best part is likely to lose more than the step to its second best
_TIE_BREAK = 0.01  # of the proposer's stake, for splits at which only one half loses anything


@compiled
def bound_gaps(grove: Grove, layout: Layout, boxes: Array, bounds: Array) -> None:
    scratch = new_scratch(grove.room)
    best_parts = np.empty((len(grove.roots), boxes.shape[1], 2), dtype=np.int64)
    stakes = np.empty(len(grove.roots))
    for number in range(len(boxes)):
        box = boxes[number].copy()
        low = high = 0.0
        open_trees = 0
        is_too_large = False
        for tree, root in enumerate(grove.roots):
            if grove.nodes[root, TELLS_TWINS]:
                lowest, second, highest = walk_pair(grove, layout, root, box, scratch, best_parts[open_trees])
                if highest == np.inf:
                    is_too_large = True
                    lowest = second = -grove.spans[tree]
                    highest = grove.spans[tree]
                low += lowest
                high += highest
                if lowest < highest:
                    stakes[open_trees] = highest - second + _SHARE_OF_RANGE * (highest - lowest)
                    open_trees += 1
        bounds[number]["low"] = low
        bounds[number]["high"] = high
        bounds[number]["axis"], bounds[number]["cut"] = _best_split(layout, box, best_parts, stakes[:open_trees])
        if is_too_large and halved_members(box)[0] != NO_AXIS:
            bounds[number]["axis"], bounds[number]["cut"] = halved_members(box)


@compiled
def _best_split(layout: Layout, box: Array, best_parts: Array, stakes: Array) -> tuple[int, int]:
    """Among the borders of the best parts, the one at which both halves stand to lose most."""
    best_merit = -1.0
    best_axis = NO_AXIS
    best_cut = 0
    for proposer in np.argsort(-stakes)[:_MOST_PROPOSERS]:
        for axis in range(len(box)):
            is_set = axis < len(layout.is_set) and layout.is_set[axis]
            for end in range(1 if is_set else 2):
                if best_parts[proposer, axis, end] == box[axis, end]:
                    continue
                cut = best_parts[proposer, axis, end] - (end == 0 and not is_set)
                first_loses = second_loses = _TIE_BREAK * stakes[proposer]
                for tree in range(len(stakes)):
                    low = best_parts[tree, axis, 0]
                    first_loses += stakes[tree] * (low & cut == 0 if is_set else low > cut)
                    second_loses += stakes[tree] * (low & ~cut == 0 if is_set else best_parts[tree, axis, 1] <= cut)
                if first_loses * second_loses > best_merit:
                    best_merit = first_loses * second_loses
                    best_axis = axis
                    best_cut = cut
    return best_axis, best_cut
