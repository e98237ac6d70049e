"""Answers yes-or-no questions about a block of rows, and adds up the leaves that those answers lead to.

Each array of the block has its rows on the last axis, so that the inner loops use vector instructions. `bits`, of shape
(questions, rows), holds the answers. `chosen` numbers the questions, counters or trees to work on, and the other
arguments are the fields of the classes in `cores.counted`.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled


@compiled
def ask_counters(
    spans: Array,
    sources: Array,
    factors: Array,
    directory: Array,
    known_keys: Array,
    outcomes: Array,
    chosen: Array,
    hashes: Array,
    bits: Array,
    keys: Array,
    found: Array,
) -> None:
    """`keys` and `found` are room to work in, each of shape (rows,)."""
    for counter in chosen:
        first_source, first_bit_source, end_source, first_home, shift, unseen, first_question, questions = spans[
            counter
        ]
        for row in range(len(keys)):
            keys[row] = 0
        for at in range(first_source, first_bit_source):
            source, factor = np.uint64(sources[at]), factors[at]
            for row in range(len(keys)):
                keys[row] += np.uint64(hashes[source, row]) * factor
        for at in range(first_bit_source, end_source):
            source, factor = np.uint64(sources[at]), factors[at]
            for row in range(len(keys)):
                keys[row] += factor if bits[source, row] else np.uint64(0)
        when_unseen = outcomes[unseen]
        for row in range(len(keys)):
            key = keys[row]
            entry = np.uint64(directory[np.uint64(first_home) + (key >> np.uint64(shift))])
            entry += np.uint64(known_keys[entry] < key)  # the first step without a branch, which is hard to foresee
            while known_keys[entry] < key:
                entry += np.uint64(1)
            outcome = outcomes[entry]
            found[row] = outcome if known_keys[entry] == key else when_unseen
        for bit in range(questions):
            answers = bits[first_question + bit]
            mask = np.uint32(1 << bit)
            for row in range(len(answers)):
                answers[row] = (found[row] & mask) != 0


@compiled
def add_oblivious_leaves(
    starts: Array,
    questions: Array,
    first_leaf: Array,
    values: Array,
    chosen: Array,
    bits: Array,
    leaves: Array,
    sums: Array,
) -> None:
    """Adds to `sums`, shape (outputs, rows). `leaves` is room to work in, of shape (rows,)."""
    for tree in chosen:
        for row in range(len(leaves)):
            leaves[row] = 0
        for at in range(starts[tree + 1] - 1, starts[tree] - 1, -1):
            answers = bits[questions[at]]
            for row in range(len(leaves)):
                leaves[row] = 2 * leaves[row] + answers[row]
        first = np.uint64(first_leaf[tree])
        for output in range(len(sums)):
            of_output = values[output]
            totals = sums[output]
            for row in range(len(leaves)):
                totals[row] += of_output[first + leaves[row]]


@compiled
def add_to_twins(by_pass: Array, pass_of_twin: Array, sums: Array) -> None:
    """From `by_pass`, shape (passes, outputs, rows), to `sums`, shape (rows, slots, outputs)."""
    for output in range(sums.shape[2]):
        for row in range(sums.shape[0]):
            for slot in range(sums.shape[1]):
                sums[row, slot, output] += by_pass[np.uint64(pass_of_twin[row, slot]), output, row]


@compiled
def add_walked_leaves(
    starts: Array, questions: Array, children: Array, values: Array, chosen: Array, bits: Array, sums: Array
) -> None:
    """Adds to `sums`, shape (outputs, rows)."""
    for tree in chosen:
        for row in range(sums.shape[1]):
            node = starts[tree]
            while questions[node] >= 0:
                node = children[node, bits[questions[node], row]]
            for output in range(len(sums)):
                sums[output, row] += values[output, node]
