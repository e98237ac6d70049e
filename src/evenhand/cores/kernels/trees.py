"""Sends rows down a forest. A row and its twins go together, and part only where a tree tests a varied feature.

The arguments are the fields of `Forest`. The step from a node to its child is written out in each loop, and
`_goes_left` is called only for the rare cases, because a call that passes an array costs more than the step.
"""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

# The columns of `nodes`. LEFT is RIGHT - 1, so `RIGHT - goes_left` picks a child without a branch.
FEATURE = 0
LEFT = 1
RIGHT = 2
FLAGS = 3

# A node's flags are the sum of MISSING_LEFT, if a missing value goes left, and of SET_UNIT times the number of its
# row in `sets`, counted from 1, if it splits on categories.
MISSING_LEFT = 1
SET_UNIT = 2

LEAF = -1  # in place of a feature
NOT_VARIED = -1  # in place of a column of the table

# A mask is a set of table entries, with one bit for each, in words of 64 bits.
_WORD_BITS = 64
_WORD_SHIFT = 6  # `entry >> _WORD_SHIFT` is the entry's word
_LAST_BIT = 63  # `entry & _LAST_BIT` is its bit in that word
_ONE = np.uint64(1)


@compiled
def _goes_left(value: float, threshold: float, flags: int, sets: Array) -> bool:
    if np.isnan(value):
        return (flags & MISSING_LEFT) == MISSING_LEFT
    if flags < SET_UNIT:
        return value <= threshold
    return bool(0 <= value < sets.shape[1] and sets[flags // SET_UNIT - 1, int(value)])


@compiled
def sum_leaves(nodes: Array, thresholds: Array, sets: Array, values: Array, roots: Array, features: Array) -> Array:
    """The sum of the leaves that each row reaches, shape (rows, outputs)."""
    sums = np.zeros((len(features), values.shape[1]))
    for root in roots[:-1]:
        for row in range(len(features)):
            node = np.uint64(root)
            while nodes[node, FEATURE] != LEAF:
                value = features[row, np.uint64(nodes[node, FEATURE])]
                flags = nodes[node, FLAGS]
                goes_left = value <= thresholds[node]
                if flags >= SET_UNIT or np.isnan(value):
                    goes_left = _goes_left(value, thresholds[node], flags, sets)
                node = np.uint64(nodes[node, np.uint64(RIGHT - goes_left)])
            for output in range(values.shape[1]):
                sums[row, output] += values[node, output]
    return sums


@compiled
def sum_twin_leaves(
    nodes: Array,
    thresholds: Array,
    sets: Array,
    values: Array,
    roots: Array,
    features: Array,
    table_columns: Array,
    table: Array,
    index: Array,
) -> Array:
    """The sum of the leaves that each twin reaches, shape (rows, slots, outputs).

    `table_columns`, shape (features,), gives each varied feature's column in the table. A group of twins that go the
    same way is a mask of table entries. Where a node splits the group, the right half waits on a stack.

    A leaf does not add its value to each twin in its group. For each run of consecutive entries, it adds the value to
    `steps` where the run starts and subtracts it where the run has ended. Running totals then give the sums.
    """
    row_count = len(features)
    outputs = values.shape[1]
    words = len(table) // _WORD_BITS + 1  # leaves a spare bit, at which the last run can end
    twins_of_row = _masks_of_rows(index, words)
    steps = np.zeros((row_count, _WORD_BITS * words, outputs))

    # Which entries a node of the current tree sends left. That is the same for all rows, so it is worked out once.
    largest_tree = np.diff(roots).max()
    left_masks = np.empty((largest_tree, words), dtype=np.uint64)
    has_left_mask = np.zeros(largest_tree, dtype=np.bool_)

    # The stack. `groups[top]` is on its way down; each group below it will go on from its node in `waiting`.
    groups = np.empty((len(table) + 2, words), dtype=np.uint64)
    waiting = np.empty(len(table) + 2, dtype=np.uint64)

    for root in roots[:-1]:
        has_left_mask[:] = False
        for row in range(row_count):
            node = np.uint64(root)
            top = np.uint64(0)
            has_parted = False
            for word in range(words):
                groups[0, word] = twins_of_row[row, word]
            while True:
                # Take the top group down to a leaf.
                while nodes[node, FEATURE] != LEAF:
                    feature = np.uint64(nodes[node, FEATURE])
                    flags = nodes[node, FLAGS]
                    if table_columns[feature] < 0:
                        value = features[row, feature]
                        goes_left = value <= thresholds[node]
                        if flags >= SET_UNIT or np.isnan(value):
                            goes_left = _goes_left(value, thresholds[node], flags, sets)
                        node = np.uint64(nodes[node, np.uint64(RIGHT - goes_left)])
                        continue
                    in_tree = np.uint64(node - np.uint64(root))
                    if not has_left_mask[in_tree]:
                        has_left_mask[in_tree] = True
                        tested = table[:, table_columns[feature]]
                        _fill_left_mask(left_masks[in_tree], tested, thresholds[node], flags, sets)
                    some_left = np.uint64(0)
                    some_right = np.uint64(0)
                    for word in range(words):
                        some_left |= groups[top, word] & left_masks[in_tree, word]
                        some_right |= groups[top, word] & ~left_masks[in_tree, word]
                    if some_left and some_right:
                        for word in range(words):
                            groups[top + _ONE, word] = groups[top, word] & left_masks[in_tree, word]
                            groups[top, word] &= ~left_masks[in_tree, word]
                        waiting[top] = nodes[node, RIGHT]
                        top = top + _ONE
                        has_parted = True
                    node = np.uint64(nodes[node, LEFT] if some_left else nodes[node, RIGHT])

                # If all twins have reached this leaf, one step at the first entry covers them.
                if not has_parted:
                    for output in range(outputs):
                        steps[row, 0, output] += values[node, output]
                    break

                # A run starts or ends at each bit that differs from the bit before it.
                previous_bit = np.uint64(0)
                for word in range(words):
                    mask = groups[top, word]
                    changes = mask ^ ((mask << _ONE) | previous_bit)
                    previous_bit = mask >> np.uint64(_LAST_BIT)
                    while changes:
                        bit = np.uint64(trailing_zeros(changes))
                        sign = 1.0 if (mask >> bit) & _ONE else -1.0
                        entry = np.uint64(_WORD_BITS * word) + bit
                        for output in range(outputs):
                            steps[row, entry, output] += sign * values[node, output]
                        changes &= changes - _ONE  # clears the lowest bit

                if not top:
                    break
                top -= _ONE
                node = waiting[top]
    return _running_totals(steps, index)


@compiled
def _masks_of_rows(index: Array, words: int) -> Array:
    """The table entries that each row's slots name, shape (rows, words)."""
    masks = np.zeros((len(index), words), dtype=np.uint64)
    for row in range(len(index)):
        for entry in index[row]:
            if entry >= 0:
                masks[row, entry >> _WORD_SHIFT] |= _ONE << np.uint64(entry & _LAST_BIT)
    return masks


@compiled
def _fill_left_mask(mask: Array, tested: Array, threshold: float, flags: int, sets: Array) -> None:
    """Sets `mask` to the entries that a node sends left. `tested`, shape (entries,), is the feature that it tests."""
    mask[:] = 0
    for entry in range(len(tested)):
        value = tested[entry]
        is_rare_case = flags >= SET_UNIT or np.isnan(value)
        goes_left = _goes_left(value, threshold, flags, sets) if is_rare_case else value <= threshold
        mask[entry >> _WORD_SHIFT] |= np.uint64(goes_left) << np.uint64(entry & _LAST_BIT)


@compiled
def _running_totals(steps: Array, index: Array) -> Array:
    """Adds up `steps`, shape (rows, entries, outputs), along the entries, and picks the total for each slot."""
    sums = np.empty((*index.shape, steps.shape[2]))
    for row in range(len(steps)):
        for output in range(steps.shape[2]):
            for entry in range(1, steps.shape[1]):
                steps[row, entry, output] += steps[row, entry - 1, output]
            for slot in range(index.shape[1]):
                sums[row, slot, output] = steps[row, max(index[row, slot], 0), output]
    return sums
