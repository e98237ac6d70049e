"""When the cache may answer in the model's place."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from evenhand.errors import ModelError
from evenhand.models.http.cache import Cache

_CONFIRMATIONS = 200


class Memory:
    """Earlier runs' answers are used only once the live model has repeated enough of them.

    The set-up's answers are held back until it has passed. Otherwise they would confirm themselves, and a model
    that answers at random would be blamed on the cache.
    """

    def __init__(self, cache: Cache) -> None:
        self.cache = cache
        self.needed: int | None = None  # confirmations still to come, or None during the set-up
        self._held: dict[bytes, Any] = {}
        self._live: set[bytes] = set()  # asked in this run while the cache was in doubt
        self._confirmed = 0
        self._lock = threading.Lock()

    def end_set_up(self) -> None:
        if self.needed is None:
            self.cache.put(self._held)
            wanted = 0 if self.cache.began_empty else min(_CONFIRMATIONS, len(self._held) or _CONFIRMATIONS)
            self.needed = max(0, wanted - self._confirmed)
            self._held = {}

    def to_confirm(self, keys: list[bytes]) -> list[bytes]:
        """The rows to ask live before the cache may answer these. Keys are digests, so the lowest are a fair sample."""
        return sorted(self.cache.get(keys).keys() - self._live)[: self.needed] if self.needed else []

    def recall(self, keys: list[bytes]) -> dict[bytes, Any]:
        return self.cache.get(keys if self.needed == 0 else [key for key in keys if key in self._live])

    def record(self, answers: dict[bytes, Any]) -> None:
        """Takes one batch of live answers."""
        with self._lock:
            if self.needed != 0:
                self._compare({key: answer for key, answer in answers.items() if key not in self._live})
                self._live.update(answers)
            if self.needed is None:
                self._held.update(answers)
            else:
                self.cache.put(answers)

    def _compare(self, answers: dict[bytes, Any]) -> None:
        stored = self.cache.get(list(answers))
        if changed := sum(not _same(answer, answers[key]) for key, answer in stored.items()):
            raise ModelError(
                f"The model has changed since the cache {self.cache.path} was written: it now answers {changed} of "
                f"{len(stored)} rows differently. Delete that file, or set a new model_version under [http]."
            )
        self._confirmed += len(stored)
        if self.needed is not None:
            self.needed = max(0, self.needed - len(stored))


def _same(old: Any, new: Any) -> bool:
    first = np.asarray(old)
    second = np.asarray(new)
    if first.shape == second.shape and "f" in (kinds := {first.dtype.kind, second.dtype.kind}) and kinds <= {"f", "i"}:
        return bool(np.allclose(first, second, rtol=1e-5, atol=1e-6))  # a batch's size can move the last digits
    return bool(old == new)
