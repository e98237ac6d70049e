"""Row hashes and a table keyed by them: de-duplication that does not care how wide the domain is."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled


def hash_rows(rows: Rows, columns: Array) -> Array:
    """64 bits per row, over the given columns. Ten million rows collide with a chance of 3 in a million."""
    return _hash(np.ascontiguousarray(rows).view(np.uint64), columns)


@compiled
def _mixed(word: Any, column: int) -> Any:
    mixed = (word ^ (word >> np.uint64(32))) + (np.uint64(column) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@compiled
def _hash(bits: Array, columns: Array) -> Array:
    hashes = np.empty(len(bits), dtype=np.uint64)
    for row in range(len(bits)):
        total = np.uint64(0)
        for at in range(len(columns)):
            word = bits[row, np.uint64(columns[at])]
            size = word << np.uint64(1)
            if size - np.uint64(1) >= np.uint64(0xFFE0000000000000):  # both zeros are one value, and so is every NaN
                word = np.uint64(size != 0)
            total += _mixed(word, columns[at])
        hashes[row] = max(total, np.uint64(1))
    return hashes


@compiled
def hash_cells(rows: Rows, columns: Array, quarters: Array) -> Array:
    """Like `hash_rows`, with each value cut to its quarter: see `Schema.quarters`."""
    hashes = np.empty(len(rows), dtype=np.uint64)
    for row in range(len(rows)):
        total = np.uint64(0)
        for at in range(len(columns)):
            column = np.uint64(columns[at])
            quarter = (rows[row, column] - quarters[0, column]) * 4 / quarters[1, column]
            total += _mixed(
                np.uint64(np.int64(min(quarter, quarters[2, column])) + 1 if quarter >= 0 else 0), columns[at]
            )
        hashes[row] = max(total, np.uint64(1))
    return hashes


class KeyTable:
    """Numbers each distinct hash in order of arrival."""

    def __init__(self, expected: int = 0) -> None:
        self._slots = np.zeros((max(1024, 1 << (expected * 3 // 2).bit_length()), 2), dtype=np.uint64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def find(self, keys: Array) -> Array:
        """Each key's number, or -1."""
        return _find(self._slots, keys)

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's number, and whether this is its first arrival."""
        needed = 3 * (self._count + len(keys)) // 2
        if needed > len(self._slots):
            self._slots = _regrow(self._slots, 2 << needed.bit_length() if needed < 2**22 else 1 << needed.bit_length())
        numbers, fresh, self._count = _add(self._slots, keys, self._count)
        return numbers, fresh


def first_of_each(keys: Array) -> Array:
    """Marks the first arrival of each key."""
    return KeyTable(len(keys)).add(keys)[1]


@compiled
def _slot_of(slots: Array, key: int) -> int:
    mask = len(slots) - 1
    slot = np.int64(key >> np.uint64(1)) & mask
    while slots[slot, 0] != 0 and slots[slot, 0] != key:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@compiled
def _touched(slots: Array, keys: Array) -> Array:
    """Reads each key's first slot. With no branch in the way, the processor fetches many from memory at once."""
    seen = np.empty(len(keys), dtype=np.int64)
    mask = np.uint64(len(slots) - 1)
    for at in range(len(keys)):
        seen[at] = slots[(keys[at] >> np.uint64(1)) & mask, 0]
    return seen


@compiled
def _find(slots: Array, keys: Array) -> Array:
    numbers = _touched(slots, keys)
    for at in range(len(keys)):
        slot = _slot_of(slots, keys[at])
        numbers[at] = np.int64(slots[slot, 1]) if slots[slot, 0] else -1
    return numbers


@compiled
def _add(slots: Array, keys: Array, count: int) -> tuple[Array, Array, int]:
    numbers = _touched(slots, keys)
    fresh = np.zeros(len(keys), dtype=np.bool_)
    for at in range(len(keys)):
        slot = _slot_of(slots, keys[at])
        if slots[slot, 0] == 0:
            slots[slot, 0] = keys[at]
            slots[slot, 1] = count
            fresh[at] = True
            count += 1
        numbers[at] = slots[slot, 1]
    return numbers, fresh, count


@compiled
def _regrow(old: Array, size: int) -> Array:
    slots = np.zeros((size, 2), dtype=np.uint64)
    for at in range(len(old)):
        if old[at, 0]:
            slot = _slot_of(slots, old[at, 0])
            slots[slot, 0] = old[at, 0]
            slots[slot, 1] = old[at, 1]
    return slots
