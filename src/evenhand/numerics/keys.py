"""A set and a table of row hashes. The arrays that their methods take and return all have the shape (keys,).

Both are hash tables with linear probing, whose length is a power of two, and which are at most two thirds full.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.numerics.prefetch import prefetch

# A slot holds a key and, in a `KeyTable`, its number. No hash is zero, so a key of zero marks an empty slot.
_KEY = 0
_NUMBER = 1
_EMPTY = 0

_ONE = np.uint64(1)  # numba turns a mix of signed and unsigned integers into floats
_MIN_SLOTS = 1024
_LARGE_TABLE = 2**22  # slots; a smaller table grows twice as far as it must, so that it grows less often
_KEYS_AHEAD = 24  # a large table lies outside the processor's cache, so a slot is sent for this many keys early


class KeySet:
    """Remembers hashes. It starts with room for `expected` of them, and grows as it fills."""

    def __init__(self, expected: int = 0) -> None:
        self._slots = _empty_slots(expected, width=1)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def lacks(self, keys: Array) -> Array:
        """Whether each key was never added."""
        _, is_absent = _probe(self._slots, keys, insert=False)
        return is_absent

    def add(self, keys: Array) -> Array:
        """Whether this is each key's first arrival."""
        self._slots = _with_room(self._slots, self._count + len(keys))
        _, is_new = _probe(self._slots, keys, insert=True)
        self._count += int(np.count_nonzero(is_new))
        return is_new


class KeyTable:
    """Gives each distinct hash a number, from 0, in order of arrival. It takes twice the memory of a `KeySet`."""

    def __init__(self, expected: int = 0) -> None:
        self._slots = _empty_slots(expected, width=2)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's number, and whether this is its first arrival."""
        self._slots = _with_room(self._slots, self._count + len(keys))
        numbers, is_new = _probe(self._slots, keys, insert=True, next_number=self._count)
        self._count += int(np.count_nonzero(is_new))
        return numbers, is_new


def first_of_each(keys: Array) -> Array:
    """Marks the first arrival of each key."""
    # In a sparse table few keys collide, which saves more time than clearing it takes.
    return KeySet(2 * len(keys)).add(keys)


def _slots_needed(key_count: int) -> int:
    return key_count * 3 // 2


def _empty_slots(key_count: int, width: int) -> Array:
    power_of_two_above = 1 << _slots_needed(key_count).bit_length()
    # `np.zeros` would fetch memory page by page as keys arrive at random, which is slower than filling it in order.
    return np.full((max(_MIN_SLOTS, power_of_two_above), width), _EMPTY, dtype=np.uint64)


def _with_room(slots: Array, key_count: int) -> Array:
    """These slots if they can hold so many keys, or else more of them with the same contents."""
    needed = _slots_needed(key_count)
    if needed <= len(slots):
        return slots
    grown = _empty_slots(2 * key_count if needed < _LARGE_TABLE else key_count, slots.shape[1])
    filled = slots[slots[:, _KEY] != _EMPTY]
    keys = filled[:, _KEY].copy()
    if slots.shape[1] > _NUMBER:
        # Added in the order of their numbers, the keys get the same numbers again.
        keys[filled[:, _NUMBER]] = filled[:, _KEY]
    _probe(grown, keys, insert=True)
    return grown


def _probe(slots: Array, keys: Array, *, insert: bool, next_number: int = 0) -> tuple[Array, Array]:
    """Each key's number, where the slots hold numbers, and whether the key was absent."""
    numbers = np.empty(len(keys), dtype=np.int64)
    was_absent = np.empty(len(keys), dtype=bool)
    _probe_each(slots, keys, insert, next_number, numbers, was_absent)
    return numbers, was_absent


@compiled
def _probe_each(slots: Array, keys: Array, insert: bool, next_number: int, numbers: Array, was_absent: Array) -> None:
    mask = np.uint64(len(slots) - 1)
    has_numbers = slots.shape[1] > _NUMBER
    for position in range(len(keys)):
        if position + _KEYS_AHEAD < len(keys):
            prefetch(slots, keys[np.uint64(position + _KEYS_AHEAD)] & mask)
        key = keys[position]
        slot = key & mask
        while slots[slot, _KEY] != _EMPTY and slots[slot, _KEY] != key:
            slot = (slot + _ONE) & mask
        is_absent = slots[slot, _KEY] == _EMPTY
        was_absent[position] = is_absent
        if insert:
            slots[slot, _KEY] = key
        if has_numbers:
            if is_absent:
                slots[slot, _NUMBER] = next_number
                next_number += 1
            numbers[position] = slots[slot, _NUMBER]
