"""Adds up the leaves that rows and their twins reach, from masks: see `cores.leaf_masks`."""

from __future__ import annotations

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled

MASKS_AT_ONCE = 4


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
    work: tuple[Array, Array, Array, Array, Array],
) -> None:
    """Fills `sums`, shape (rows, slots, outputs).

    `steady` names the masks that hold for all of a row's twins, a multiple of MASKS_AT_ONCE of them. Mask 0 has every
    leaf, and `left_by_all` has those that no variant rules out.

    `variant_masks` has the shape (words, variants). `work` is room for two arrays of shape (words,) and three of shape
    (variants,), the last filled with -1. Making an array here would double the time that this takes to compile.
    """
    possible, open_words, own_variants, variant_sums, listed_for = work
    words = masks.shape[1]
    for row in range(sums.shape[0]):
        for word in range(words):
            possible[word] = masks[0, word]
        for place in range(0, steady.shape[1], MASKS_AT_ONCE):
            first, second = steady[row, place], steady[row, place + 1]
            third, fourth = steady[row, place + 2], steady[row, place + 3]
            for word in range(words):
                possible[word] &= masks[first, word] & masks[second, word] & masks[third, word] & masks[fourth, word]

        # Twins that share a variant are run once.
        variant_count = np.uint64(0)
        for slot in range(sums.shape[1]):
            variant = np.uint64(max(index[row, slot], 0))
            if listed_for[variant] != row:
                listed_for[variant] = row
                own_variants[variant_count] = variant
                variant_count += np.uint64(1)

        for output in range(sums.shape[2]):
            # In most trees, one leaf is left whatever the twin, and its value is added once for all of them.
            shared = 0.0
            open_count = np.uint64(0)
            for word in range(np.uint64(output_starts[output]), np.uint64(output_starts[output + 1])):
                leaves = possible[word]
                is_open = (leaves & ~left_by_all[word]) != 0
                # The processor could not predict a branch here.
                shared += values[word, np.uint64(trailing_zeros(leaves))] * np.float64(not is_open)
                open_words[open_count] = word
                open_count += np.uint64(is_open)

            for number in range(variant_count):
                variant_sums[own_variants[number]] = shared
            for open_number in range(open_count):
                word = open_words[open_number]
                leaves = possible[word]
                for number in range(variant_count):
                    variant = own_variants[number]
                    leaf = trailing_zeros(leaves & variant_masks[word, variant])
                    variant_sums[variant] += values[word, np.uint64(leaf)]
            for slot in range(sums.shape[1]):
                sums[row, slot, output] = variant_sums[np.uint64(max(index[row, slot], 0))]
