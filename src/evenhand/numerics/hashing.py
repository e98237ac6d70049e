"""Row hashes, for finding repeated rows however many columns there are."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled

QUARTERS = 4  # the parts into which `hash_cells` cuts a number's range

# Numba turns a mix of signed and unsigned integers into floats, so constants that meet a hash are unsigned too.
_ONE = np.uint64(1)

# The constants of the SplitMix64 generator, whose last step spreads each input bit over the whole word.
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MULTIPLIER = np.uint64(0x94D049BB133111EB)

_INFINITY_WITHOUT_SIGN = np.uint64(0xFFE0000000000000)  # its bits, shifted left by one; every NaN is larger

# The loops take one column of this many rows at a time, and first copy its values to lie side by side. The processor
# can then hash several with one instruction, and the rows stay in its cache for the next column.
_BLOCK_ROWS = 128


def hash_rows(rows: Rows, columns: Array) -> Array:
    """A 64-bit hash of each row's given columns, shape (rows,). No hash is zero.

    Among ten million distinct rows, the chance that any two share a hash is 3 in a million.
    """
    hashes = np.zeros(len(rows), dtype=np.uint64)
    bits = np.ascontiguousarray(rows).view(np.uint64)
    _sum_hashes_of_bits(bits, columns, hashes, np.empty(_BLOCK_ROWS, dtype=np.uint64))
    return np.maximum(hashes, _ONE, out=hashes)


def hash_cells(rows: Rows, columns: Array, quarters: Array) -> Array:
    """Like `hash_rows`, but a value counts only by the quarter of its range. `quarters` is `Schema.quarters()`."""
    hashes = np.zeros(len(rows), dtype=np.uint64)
    _sum_hashes_of_quarters(np.ascontiguousarray(rows), columns, quarters, hashes, np.empty(_BLOCK_ROWS))
    return np.maximum(hashes, _ONE, out=hashes)


def rehash_changed(keys: Array, cells: Array, columns: Array, old: Array, new: Array, quarters: Array) -> None:
    """Updates the `hash_rows` and `hash_cells` of rows in each of which one hashed column goes from `old` to `new`.

    This takes the same time however wide the rows are. All arrays but `quarters` have the shape (rows,).
    """
    _rehash_keys(keys, columns, old.view(np.uint64), new.view(np.uint64))
    _rehash_cells(cells, columns, old, new, quarters)


@compiled
def _hash_value(word: Any, column: Any) -> Any:
    """The hash of one 64-bit word in one column. A row's hash is the sum of these."""
    # Small whole floats differ only in their upper half, so that half is folded into the lower one.
    mixed = word ^ (word >> np.uint64(32))
    mixed += (column + _ONE) * _GOLDEN_GAMMA
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _FIRST_MULTIPLIER
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _SECOND_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(31))


@compiled
def _hash_bits(bits: Any, column: Any) -> Any:
    # Zero and NaN each have several bit patterns, which must hash alike: zero becomes 0, and NaN becomes 1.
    # Subtracting one wraps zero round to the largest word, so a single comparison finds both.
    without_sign = bits << _ONE
    if without_sign - _ONE >= _INFINITY_WITHOUT_SIGN:
        bits = np.uint64(without_sign != 0)
    return _hash_value(bits, column)


@compiled
def _hash_quarter(value: float, column: Any, low: float, width: float, last_quarter: float) -> Any:
    quarter = (value - low) * QUARTERS / width
    if quarter > last_quarter:
        quarter = last_quarter
    # Quarters count from 1, which leaves 0 for a value that is missing or below the range.
    word = np.int64(quarter) + 1 if quarter >= 0 else 0
    return _hash_value(np.uint64(word), column)


@compiled
def _sum_hashes_of_bits(bits: Array, columns: Array, hashes: Array, words: Array) -> None:
    for start in range(0, len(bits), _BLOCK_ROWS):
        block = bits[start : start + _BLOCK_ROWS]
        totals = hashes[start : start + _BLOCK_ROWS]
        for place in range(len(columns)):
            column = np.uint64(columns[place])
            for row in range(len(block)):
                words[row] = block[row, column]
            for row in range(len(block)):
                totals[row] += _hash_bits(words[row], column)


@compiled
def _sum_hashes_of_quarters(rows: Rows, columns: Array, quarters: Array, hashes: Array, values: Array) -> None:
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        totals = hashes[start : start + _BLOCK_ROWS]
        for place in range(len(columns)):
            column = np.uint64(columns[place])
            low = quarters[0, column]
            width = quarters[1, column]
            last_quarter = quarters[2, column]
            for row in range(len(block)):
                values[row] = block[row, column]
            for row in range(len(block)):
                totals[row] += _hash_quarter(values[row], column, low, width, last_quarter)


@compiled
def _rehash_keys(keys: Array, columns: Array, old_bits: Array, new_bits: Array) -> None:
    for row in range(len(keys)):
        column = np.uint64(columns[row])
        keys[row] += _hash_bits(new_bits[row], column) - _hash_bits(old_bits[row], column)


@compiled
def _rehash_cells(cells: Array, columns: Array, old: Array, new: Array, quarters: Array) -> None:
    for row in range(len(cells)):
        column = np.uint64(columns[row])
        low = quarters[0, column]
        width = quarters[1, column]
        last_quarter = quarters[2, column]
        cells[row] += _hash_quarter(new[row], column, low, width, last_quarter)
        cells[row] -= _hash_quarter(old[row], column, low, width, last_quarter)
