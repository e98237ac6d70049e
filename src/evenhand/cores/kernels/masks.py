"""Adds up the leaves that rows and their twins reach, from masks: see `cores.leaf_masks`."""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled


@compiled
def sum_masked_leaves(
    sums: Array,
    masks: Array,
    values: Array,
    output_starts: Array,
    steady: Array,
    variant_masks: Array,
    left_by_all: Array,
    index: Array,
    work: tuple[Array, Array, Array, Array],
) -> None:
    """Fills `sums`, shape (rows, slots, outputs).

    `steady` names the masks that hold for all of a row's twins. `left_by_all` has the leaves that no variant rules out.

    `work` is room for two arrays of shape (words,), and two of shape (variants,), the last filled with -1. They are
    made outside, since making an array here would double the time that this takes to compile.
    """
    possible, open_words, variant_sums, summed_for = work
    words = masks.shape[1]
    outputs = sums.shape[2]
    for row in range(sums.shape[0]):
        first_mask = steady[row, 0]
        for word in range(words):
            possible[word] = masks[first_mask, word]
        for place in range(1, steady.shape[1]):
            mask = steady[row, place]
            for word in range(words):
                possible[word] &= masks[mask, word]

        for output in range(outputs):
            # In most trees, one leaf is left whatever the twin, and its value is added once for all of them.
            shared = 0.0
            open_count = np.uint64(0)
            for word in range(np.uint64(output_starts[output]), np.uint64(output_starts[output + 1])):
                leaves = possible[word]
                is_open = (leaves & ~left_by_all[word]) != 0
                shared += 0.0 if is_open else values[word, np.uint64(trailing_zeros(leaves))]
                open_words[open_count] = word
                open_count += np.uint64(is_open)

            visit = row * outputs + output
            for slot in range(sums.shape[1]):
                variant = np.uint64(max(index[row, slot], 0))
                if summed_for[variant] != visit:
                    own = 0.0
                    for number in range(open_count):
                        word = open_words[number]
                        leaf = trailing_zeros(possible[word] & variant_masks[variant, word])
                        own += values[word, np.uint64(leaf)]
                    variant_sums[variant] = shared + own
                    summed_for[variant] = visit
                sums[row, slot, output] = variant_sums[variant]
