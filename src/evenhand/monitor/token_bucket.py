"""The limit on how fast twins are asked and alerts are sent."""

from __future__ import annotations

import threading
import time


class TokenBucket:
    """Holds up to `capacity` tokens, starts full, and regains `per_second` of them each second."""

    def __init__(self, per_second: float, capacity: float) -> None:
        self._per_second = per_second
        self._capacity = capacity
        self._tokens = capacity
        self._refilled_at = time.monotonic()
        self._lock = threading.Lock()

    def take(self, wanted: int, price: int = 1, *, all_or_none: bool = False) -> int:
        """How many of the wanted items are granted, at `price` tokens each."""
        with self._lock:
            now = time.monotonic()
            self._tokens = min(self._capacity, self._tokens + (now - self._refilled_at) * self._per_second)
            self._refilled_at = now
            granted = min(wanted, int(self._tokens // price))
            if all_or_none and granted < wanted:
                return 0
            self._tokens -= granted * price
            return granted
