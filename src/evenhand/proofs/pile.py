"""Open boxes, from which the most doubtful can be taken quickly."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array, lengthened

_FREE = -2.0
_LENT = -1.0


class Pile:
    """A box keeps its slot while it is lent, so that `records` always covers all that is open."""

    def __init__(self, records: Array) -> None:
        self._records = records[:0].copy()
        self._priority = np.zeros(0)
        self.add(records)

    def __len__(self) -> int:
        return int(np.count_nonzero(self._priority > _FREE))

    @property
    def available(self) -> int:
        return int(np.count_nonzero(self._priority > _LENT))

    def records(self) -> Array:
        return self._records.compress(self._priority > _FREE)

    def field(self, name: str) -> Array:
        """One field of `records`, without copying the others."""
        return np.asarray(self._records[name][self._priority > _FREE])

    def add(self, records: Array) -> None:
        free = np.flatnonzero(self._priority == _FREE)
        if len(free) < len(records):
            old_length = len(self._priority)
            length = old_length + max(len(records) - len(free), old_length // 2)
            self._records = lengthened(self._records, length)
            self._priority = np.append(self._priority, np.full(length - old_length, _FREE))
            free = np.append(free, np.arange(old_length, length))
        slots = free[: len(records)]
        self._records.put(slots, records)
        self._priority[slots] = records["doubt"] / records["effort"]

    def lend(self, most: int) -> tuple[Array, Array]:
        """The slots of the boxes with the most doubt for their effort, and their records, the best first."""
        count = min(most, self.available)
        slots = np.argpartition(self._priority, -count)[-count:] if count else np.zeros(0, dtype=int)
        slots = slots[np.argsort(-self._priority[slots])]
        self._priority[slots] = _LENT
        return slots, self._records.take(slots)

    def remove(self, slots: Array) -> None:
        self._priority[slots] = _FREE
