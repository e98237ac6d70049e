"""Row hashes and a table keyed by them, for finding repeated rows however many columns there are."""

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

# A slot of a `KeyTable` is a pair. No hash is zero, so a key of zero marks an empty slot.
_KEY = 0
_NUMBER = 1
_EMPTY = 0
_NOT_FOUND = -1
_MIN_SLOTS = 1024
_LARGE_TABLE = 2**22  # slots; a smaller table grows twice as far as it must, so that it grows less often


def hash_rows(rows: Rows, columns: Array) -> Array:
    """A 64-bit hash of each row's given columns, shape (rows,).

    Among ten million distinct rows, the chance that any two share a hash is 3 in a million.
    """
    return _hash_bits(np.ascontiguousarray(rows).view(np.uint64), columns)


@compiled
def _hash_value(word: Any, column: int) -> Any:
    """The hash of one 64-bit word in one column. A row's hash is the sum of these."""
    # Small whole floats differ only in their upper half, so that half is folded into the lower one.
    mixed = word ^ (word >> np.uint64(32))
    mixed += (np.uint64(column) + _ONE) * _GOLDEN_GAMMA
    mixed = (mixed ^ (mixed >> np.uint64(30))) * _FIRST_MULTIPLIER
    mixed = (mixed ^ (mixed >> np.uint64(27))) * _SECOND_MULTIPLIER
    return mixed ^ (mixed >> np.uint64(31))


@compiled
def _hash_bits(bits: Array, columns: Array) -> Array:
    hashes = np.empty(len(bits), dtype=np.uint64)
    for row in range(len(bits)):
        total = np.uint64(0)
        for place in range(len(columns)):
            word = bits[row, np.uint64(columns[place])]
            # Zero and NaN each have several bit patterns, which must hash alike: zero becomes 0, and NaN becomes 1.
            # Subtracting one wraps zero round to the largest word, so a single comparison finds both.
            without_sign = word << _ONE
            if without_sign - _ONE >= _INFINITY_WITHOUT_SIGN:
                word = np.uint64(without_sign != 0)
            total += _hash_value(word, columns[place])
        hashes[row] = max(total, _ONE)
    return hashes


@compiled
def hash_cells(rows: Rows, columns: Array, quarters: Array) -> Array:
    """Like `hash_rows`, but a value counts only by the quarter of its range. `quarters` is `Schema.quarters()`."""
    starts = quarters[0]
    widths = quarters[1]
    last_quarters = quarters[2]
    hashes = np.empty(len(rows), dtype=np.uint64)
    for row in range(len(rows)):
        total = np.uint64(0)
        for place in range(len(columns)):
            column = np.uint64(columns[place])
            quarter = (rows[row, column] - starts[column]) * QUARTERS / widths[column]
            # Quarters count from 1, which leaves 0 for a value that is missing or below the range.
            word = np.int64(min(quarter, last_quarters[column])) + 1 if quarter >= 0 else 0
            total += _hash_value(np.uint64(word), columns[place])
        hashes[row] = max(total, _ONE)
    return hashes


class KeyTable:
    """Gives each distinct hash a number, from 0, in order of arrival.

    It is a hash table with linear probing. Its length is a power of two, and it is at most two thirds full. The
    arrays that its methods take and return all have the shape (keys,).
    """

    def __init__(self, expected: int = 0) -> None:
        size = max(_MIN_SLOTS, _power_of_two_above(_slots_needed(expected)))
        self._slots = np.zeros((size, 2), dtype=np.uint64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def find(self, keys: Array) -> Array:
        """Each key's number, or -1 if it was never added."""
        return _find(self._slots, keys)

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's number, and whether this is its first arrival."""
        self._make_room(self._count + len(keys))
        numbers, is_new, self._count = _add(self._slots, keys, self._count)
        return numbers, is_new

    def _make_room(self, key_count: int) -> None:
        needed = _slots_needed(key_count)
        if needed <= len(self._slots):
            return
        size = _power_of_two_above(needed)
        if needed < _LARGE_TABLE:
            size *= 2
        self._slots = _resized(self._slots, size)


def first_of_each(keys: Array) -> Array:
    """Marks the first arrival of each key, shape (keys,)."""
    _, is_new = KeyTable(len(keys)).add(keys)
    return is_new


def _slots_needed(key_count: int) -> int:
    return key_count * 3 // 2


def _power_of_two_above(number: int) -> int:
    return 1 << number.bit_length()


@compiled
def _slot_of(slots: Array, key: Any) -> Any:
    """The slot that holds the key, or else the empty one where it belongs."""
    mask = len(slots) - 1
    slot = np.int64(key >> _ONE) & mask
    while slots[slot, _KEY] != _EMPTY and slots[slot, _KEY] != key:
        slot = (slot + 1) & mask
    return slot


@compiled
def _prefetch(slots: Array, keys: Array) -> Array:
    """Reads each key's first slot to bring it into the processor's cache, and returns an array to overwrite.

    This loop has no branch, so the processor can wait for many slots at once. The result has to be used, or the
    compiler would remove the loop.
    """
    scratch = np.empty(len(keys), dtype=np.int64)
    mask = np.uint64(len(slots) - 1)
    for place in range(len(keys)):
        scratch[place] = slots[(keys[place] >> _ONE) & mask, _KEY]
    return scratch


@compiled
def _find(slots: Array, keys: Array) -> Array:
    numbers = _prefetch(slots, keys)
    for place in range(len(keys)):
        slot = _slot_of(slots, keys[place])
        numbers[place] = _NOT_FOUND if slots[slot, _KEY] == _EMPTY else np.int64(slots[slot, _NUMBER])
    return numbers


@compiled
def _add(slots: Array, keys: Array, count: int) -> tuple[Array, Array, int]:
    numbers = _prefetch(slots, keys)
    is_new = np.zeros(len(keys), dtype=np.bool_)
    for place in range(len(keys)):
        slot = _slot_of(slots, keys[place])
        if slots[slot, _KEY] == _EMPTY:
            slots[slot, _KEY] = keys[place]
            slots[slot, _NUMBER] = count
            is_new[place] = True
            count += 1
        numbers[place] = slots[slot, _NUMBER]
    return numbers, is_new, count


@compiled
def _resized(old_slots: Array, size: int) -> Array:
    slots = np.zeros((size, 2), dtype=np.uint64)
    for old_slot in range(len(old_slots)):
        key = old_slots[old_slot, _KEY]
        if key != _EMPTY:
            slot = _slot_of(slots, key)
            slots[slot, _KEY] = key
            slots[slot, _NUMBER] = old_slots[old_slot, _NUMBER]
    return slots
