"""Walks one tree through a box, down every path that some row in the box can take.

The box narrows on the way down and widens again on the way back, so each path ends with exactly the rows that take it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.cores.splits import LEAF
from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled, inlined
from evenhand.proofs.boxes import NO_AXIS, Layout, weight_of
from evenhand.proofs.forests.questions import AXIS, DEPTH, END, FIRST, LEFT, RIGHT, TELLS_TWINS, Grove

_MOST_STEPS = 200_000  # a few milliseconds. Deep trees that often test a protected number can need billions.

# The columns of the moments of a tree's values.
LOWEST = 0
HIGHEST = 1
MEAN = 2
MEAN_SQUARE = 3


class Scratch(NamedTuple):
    steps: Array  # (room, 6): still to take. The row's node, the twin's, an axis, its two numbers, the trail's length
    chances: Array  # (room,): the share of the box's weight that takes each of those steps
    trail: Array  # (room, 3): an axis and the two numbers that it had, for each narrowing that is to be undone


@compiled
def new_scratch(room: int) -> Scratch:
    return Scratch(np.empty((room, 6), dtype=np.int64), np.empty(room), np.empty((room, 3), dtype=np.int64))


@compiled
def walk_family(
    grove: Grove, layout: Layout, root: int, box: Array, scratch: Scratch, moments: Array
) -> tuple[float, int, int]:
    """Fills in the moments, shape (members + 1, 4). Paths that all members share go into the last row alone.

    Returns a bound on the share of the box in which members part ways, which is negative if they never do; and the axis
    and the cut of the first split that divides the rows.
    """
    nodes = grove.nodes
    steps, chances, trail = scratch
    own = len(box) - 2
    first_member = box[own, 0]
    last_member = box[own, 1]
    members = last_member - first_member + 1
    _clear(moments, members)
    parted = -1.0
    split_axis = NO_AXIS
    split_cut = 0
    _set_step(steps, 0, root, root, own, first_member, last_member, 0)
    chances[0] = 1.0
    count = 1
    length = 0
    while count:
        count -= 1
        node = steps[count, 0]
        chance = chances[count]
        length = _take_step(steps, count, box, trail, length)
        node = _past_settled_splits(grove, layout, box, node)
        axis = nodes[node, AXIS]
        if axis == LEAF:
            if box[own, 0] == first_member and box[own, 1] == last_member:
                _add_leaf(moments, members, grove.values[node], chance)
                continue
            if parted < 0:
                for member in range(members):
                    _clear(moments, member)
            parted = max(parted, 0.0) + chance * (box[own, 0] == first_member)
            for member in range(box[own, 0], box[own, 1] + 1):
                _add_leaf(moments, member - first_member, grove.values[node], chance)
            continue
        added = _add_steps(grove, layout, box, node, axis, steps, count, length)
        whole = weight_of(layout, axis, box[axis, 0], box[axis, 1])
        for step in range(count, count + added):
            part = weight_of(layout, axis, steps[step, 3], steps[step, 4])
            chances[step] = chance if axis == own else chance * part / max(whole, 1e-300)
        if split_axis == NO_AXIS and axis != own:
            split_axis = axis
            split_cut = steps[count, 3] if layout.is_set[axis] else steps[count + (added - 1) // 2, 4]
        count += added
    _undo(box, trail, length, 0)
    return parted, split_axis, split_cut


@compiled
def walk_pair(
    grove: Grove, layout: Layout, root: int, box: Array, scratch: Scratch, best_part: Array
) -> tuple[float, float, float]:
    """The lowest, the second highest and the highest of the row's leaf minus the twin's, over all pairs of paths.

    `best_part` becomes the part of the box that gives the highest. With too many pairs, the three are infinite.
    """
    nodes = grove.nodes
    steps, _, trail = scratch
    own = len(box) - 2
    lowest = np.inf
    second = -np.inf
    highest = -np.inf
    _set_step(steps, 0, root, root, own, box[own, 0], box[own, 1], 0)
    count = 1
    length = 0
    for _ in range(_MOST_STEPS):
        if not count:
            break
        count -= 1
        of_row = steps[count, 0]
        of_twin = steps[count, 1]
        length = _take_step(steps, count, box, trail, length)
        row_is_done = nodes[of_row, AXIS] == LEAF
        twin_is_done = nodes[of_twin, AXIS] == LEAF
        stay_together = of_row == of_twin and not nodes[of_row, TELLS_TWINS]
        if stay_together or (row_is_done and twin_is_done):
            difference = grove.values[of_row] - grove.values[of_twin]
            lowest = min(lowest, difference)
            second = max(second, min(highest, difference))
            if difference > highest:
                highest = difference
                for axis in range(len(box)):
                    best_part[axis, 0] = box[axis, 0]
                    best_part[axis, 1] = box[axis, 1]
            continue
        # The one that is behind moves, so that the two meet again if they go the same way.
        moves_twin = row_is_done or (not twin_is_done and nodes[of_twin, DEPTH] < nodes[of_row, DEPTH])
        node = of_twin if moves_twin else of_row
        axis = nodes[node, AXIS]
        move_together = of_row == of_twin and axis != own
        added = _add_steps(grove, layout, box, node, axis + (moves_twin and axis == own), steps, count, length)
        if not move_together:
            for step in range(count, count + added):
                steps[step, 0 if moves_twin else 1] = of_row if moves_twin else of_twin
        count += added
    _undo(box, trail, length, 0)
    return (-np.inf, -np.inf, np.inf) if count else (lowest, second, highest)


@inlined
def _past_settled_splits(grove: Grove, layout: Layout, box: Array, node: int) -> int:
    """The first node from this one on that is a leaf, or that divides the box."""
    nodes = grove.nodes
    while nodes[node, AXIS] != LEAF:
        axis = nodes[node, AXIS]
        low = box[axis, 0]
        if layout.is_set[axis]:
            left = low & nodes[node, FIRST]
            if left and left != low:
                break
            node = nodes[node, LEFT if left else RIGHT]
            continue
        edge = nodes[node, FIRST]
        while edge < nodes[node, END] and grove.edges[edge] <= low:
            edge += 1
        if edge < nodes[node, END] and grove.edges[edge] <= box[axis, 1]:
            break
        node = nodes[node, LEFT + (edge - nodes[node, FIRST]) % 2]
    return node


@inlined
def _add_steps(
    grove: Grove, layout: Layout, box: Array, node: int, axis: int, steps: Array, count: int, length: int
) -> int:
    """Adds a step for each part into which the node divides the box on that axis, and returns how many."""
    nodes = grove.nodes
    low = box[axis, 0]
    high = box[axis, 1]
    at = count
    if layout.is_set[nodes[node, AXIS]]:
        for side, places in ((LEFT, low & nodes[node, FIRST]), (RIGHT, low & ~nodes[node, FIRST])):
            if places:
                _set_step(steps, at, nodes[node, side], nodes[node, side], axis, places, high, length)
                at += 1
        return at - count
    for edge in range(nodes[node, FIRST], nodes[node, END] + 1):
        last = high if edge == nodes[node, END] else min(high, grove.edges[edge] - 1)
        if low <= last:
            child = nodes[node, LEFT + (edge - nodes[node, FIRST]) % 2]
            _set_step(steps, at, child, child, axis, low, last, length)
            at += 1
            low = last + 1
    return at - count


@inlined
def _set_step(steps: Array, at: int, of_row: int, of_twin: int, axis: int, low: int, high: int, length: int) -> None:
    steps[at, 0] = of_row
    steps[at, 1] = of_twin
    steps[at, 2] = axis
    steps[at, 3] = low
    steps[at, 4] = high
    steps[at, 5] = length


@inlined
def _take_step(steps: Array, at: int, box: Array, trail: Array, length: int) -> int:
    """Puts the box back as it was when the step was added, and narrows it. Returns the trail's new length."""
    kept = int(steps[at, 5])
    _undo(box, trail, length, kept)
    axis = steps[at, 2]
    trail[kept, 0] = axis
    trail[kept, 1] = box[axis, 0]
    trail[kept, 2] = box[axis, 1]
    box[axis, 0] = steps[at, 3]
    box[axis, 1] = steps[at, 4]
    return kept + 1


@inlined
def _undo(box: Array, trail: Array, length: int, kept: int) -> None:
    for at in range(length - 1, kept - 1, -1):
        box[trail[at, 0], 0] = trail[at, 1]
        box[trail[at, 0], 1] = trail[at, 2]


@inlined
def _clear(moments: Array, row: int) -> None:
    moments[row, LOWEST] = np.inf
    moments[row, HIGHEST] = -np.inf
    moments[row, MEAN] = 0.0
    moments[row, MEAN_SQUARE] = 0.0


@inlined
def _add_leaf(moments: Array, row: int, value: float, chance: float) -> None:
    moments[row, LOWEST] = min(moments[row, LOWEST], value)
    moments[row, HIGHEST] = max(moments[row, HIGHEST], value)
    moments[row, MEAN] += chance * value
    moments[row, MEAN_SQUARE] += chance * value * value
