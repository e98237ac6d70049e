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
    left_by_any: Array,
    left_by_all: Array,
    index: Array,
    work: tuple[Array, Array, Array, Array, Array],
) -> None:
    """Fills `sums`, shape (rows, slots, outputs).

    `steady` names the masks that hold for all of a row's twins, a multiple of MASKS_AT_ONCE of them. `left_by_any` has
    the leaves that some variant allows, and `left_by_all` those that every one does.

    `variant_masks` has the shape (words, variants). `work` is room for two arrays of shape (words,) and three of shape
    (variants,), the last filled with -1. Making an array here would double the time that this takes to compile.
    """
    possible, open_words, own_variants, variant_sums, listed_for = work
    words = masks.shape[1]
    for row in range(sums.shape[0]):
        for word in range(words):
            possible[word] = left_by_any[word]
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
            # In most trees, all variants reach the same leaf, and its value is added once for all of them.
            shared = 0.0
            open_count = np.uint64(0)
            for word in range(np.uint64(output_starts[output]), np.uint64(output_starts[output + 1])):
                common_leaf = possible[word] & left_by_all[word]
                shared += values[word, np.uint64(trailing_zeros(common_leaf))]
                # The list grows without a branch, which the processor could not predict.
                open_words[open_count] = word
                open_count += np.uint64(common_leaf != possible[word])

            # Two variants at a time, so that neither sum has to wait for its last addition.
            last = int(np.int64(variant_count)) - 1
            for number in range(0, last + 1, 2):
                one = own_variants[number]
                other = own_variants[min(number + 1, last)]
                sum_of_one = sum_of_other = shared
                for open_number in range(open_count):
                    word = open_words[open_number]
                    leaves = possible[word]
                    sum_of_one += values[word, np.uint64(trailing_zeros(leaves & variant_masks[word, one]))]
                    sum_of_other += values[word, np.uint64(trailing_zeros(leaves & variant_masks[word, other]))]
                variant_sums[one] = sum_of_one
                variant_sums[other] = sum_of_other
            for slot in range(sums.shape[1]):
                sums[row, slot, output] = variant_sums[np.uint64(max(index[row, slot], 0))]
