"""Sends rows down one tree. A row and its twins go together, and part only where the tree tests a varied feature.

A traveller is a row, the node that it has reached, and the group of its variants that came that way. All travellers
take one step before any takes the next, so the processor can wait for many nodes at once.

A group is a list of bounds: its variants run from the first bound up to the second, from the third up to the fourth,
and so on. Which variants reach a node is the same for every row, so the rows share their groups.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.cuts import MISSING_BIN
from evenhand.numerics.jit import compiled

# The columns of `nodes`. LEFT is RIGHT - 1, so `RIGHT - goes_left` picks a child without a branch.
PLACE = 0
OFFSET = 1
LEFT = 2
RIGHT = 3

# The columns of a traveller.
ROW = 0
NODE = 1
GROUP = 2

# In `roles`, a varied feature has its column in `variants`. Leaves have the last place, which is no feature's.
STEADY = -1
LEAF = -2

EVERY_VARIANT = 0  # the group that starts at the root
BOUND_COUNT = 0  # the first column of a group; its bounds follow


@compiled
def walk_tree(
    steps: Array,
    tree: tuple[Array, Array, Array, Array],
    root: int,
    roles: Array,
    bins: Array,
    variants: Array,
    work: tuple[Array, Array, Array, Array],
) -> None:
    """Adds each leaf's value to `steps`, shape (rows, variants + 1, outputs), where a run of its group starts, and
    takes it away where the run has ended. Running totals along the variants then give their sums.

    `work` is room for two arrays of travellers, for the groups, and for the left group of each node, which starts as 0.
    """
    nodes, sides, missing_left, values = tree
    moving, stopped, groups, left_groups = work
    group_count = EVERY_VARIANT + 1
    moving_count = len(bins)
    for row in range(moving_count):
        moving[row, ROW] = row
        moving[row, NODE] = root
        moving[row, GROUP] = EVERY_VARIANT

    while moving_count:
        # Each traveller is written to both lists and counted in one, which is faster than a branch.
        still_moving = 0
        stopped_count = 0
        for traveller in range(moving_count):
            row = moving[traveller, ROW]
            node = moving[traveller, NODE]
            group = moving[traveller, GROUP]
            place = nodes[node, PLACE]
            own_bin = bins[row, place]
            goes_left = missing_left[node] if own_bin == MISSING_BIN else sides[nodes[node, OFFSET] + own_bin]
            moving[np.uint64(still_moving), ROW] = row
            moving[np.uint64(still_moving), NODE] = nodes[node, np.uint64(RIGHT - goes_left)]
            moving[np.uint64(still_moving), GROUP] = group
            stopped[np.uint64(stopped_count), ROW] = row
            stopped[np.uint64(stopped_count), NODE] = node
            stopped[np.uint64(stopped_count), GROUP] = group
            still_moving += roles[place] == STEADY
            stopped_count += roles[place] != STEADY
        moving_count = still_moving

        for traveller in range(stopped_count):
            row = stopped[traveller, ROW]
            node = stopped[traveller, NODE]
            group = stopped[traveller, GROUP]
            role = roles[nodes[node, PLACE]]
            if role == LEAF:
                for bound in range(1, groups[group, BOUND_COUNT], 2):
                    for output in range(steps.shape[2]):
                        steps[row, groups[group, bound], output] += values[node, output]
                        steps[row, groups[group, bound + 1], output] -= values[node, output]
                continue
            if not left_groups[node - root]:
                left_groups[node - root] = group_count
                _split_group(groups, group, group_count, variants, role, sides, nodes[node, OFFSET], missing_left[node])
                group_count += 2
            for side in range(2):
                part = left_groups[node - root] + side
                moving[moving_count, ROW] = row
                moving[moving_count, NODE] = nodes[node, LEFT + side]
                moving[moving_count, GROUP] = part
                moving_count += groups[part, BOUND_COUNT] > 0


@compiled
def _split_group(
    groups: Array, group: int, left: int, variants: Array, column: int, sides: Array, offset: int, missing_left: int
) -> None:
    """Fills the group `left`, and the one after it, with the variants of `group` that a split sends each way."""
    groups[left, BOUND_COUNT] = 0
    groups[left + 1, BOUND_COUNT] = 0
    for bound in range(1, groups[group, BOUND_COUNT], 2):
        for variant in range(groups[group, bound], groups[group, bound + 1]):
            own_bin = variants[variant, column]
            goes_left = missing_left if own_bin == MISSING_BIN else sides[offset + own_bin]
            part = left if goes_left else left + 1
            count = groups[part, BOUND_COUNT]
            continues_a_run = count > 0 and groups[part, count] == variant
            if not continues_a_run:
                groups[part, count + 1] = variant
                groups[part, BOUND_COUNT] = count + 2
            groups[part, groups[part, BOUND_COUNT]] = variant + 1
