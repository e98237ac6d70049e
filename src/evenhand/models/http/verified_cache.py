"""Keeps a cache from answering for a model that has changed since the cache was written."""

from __future__ import annotations

import threading

import numpy as np

from evenhand.errors import ModelError
from evenhand.models.http.cache import AnswersByKey, Cache
from evenhand.summary.basics import Value

_CONFIRMATIONS = 200
# A batch's size can move the last digits of a probability.
_RELATIVE_TOLERANCE = 1e-5
_ABSOLUTE_TOLERANCE = 1e-6


class VerifiedCache:
    """Gives out the answers of earlier runs only once the live model has repeated enough of them.

    During the set-up checks every row is asked live, and its answer is not stored until they have passed. Otherwise
    those answers would confirm themselves, and a model that answers at random would be blamed on the cache.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.in_set_up = True
        self._set_up_answers: AnswersByKey = {}
        self._asked_live: set[bytes] = set()  # in this run, before the cache was trusted
        self._confirmed = 0  # stored answers that the live model has repeated
        self._required = 0  # how many it must repeat; known when the set-up ends
        self._lock = threading.Lock()

    @property
    def _is_trusted(self) -> bool:
        return not self.in_set_up and self._confirmed >= self._required

    def end_set_up(self) -> None:
        if not self.in_set_up:
            return
        self._cache.put(self._set_up_answers)
        if not self._cache.began_empty:
            self._required = min(_CONFIRMATIONS, len(self._set_up_answers) or _CONFIRMATIONS)
        self._set_up_answers = {}
        self.in_set_up = False

    def to_confirm(self, keys: list[bytes]) -> list[bytes]:
        """The rows to ask live before the cache may answer these. Keys are digests, so the lowest are a fair sample."""
        lacking = self._required - self._confirmed
        if lacking <= 0:
            return []
        return sorted(self._cache.get(keys).keys() - self._asked_live)[:lacking]

    def recall(self, keys: list[bytes]) -> AnswersByKey:
        """Until the cache is trusted, only the answers that this run has stored."""
        return self._cache.get(keys if self._is_trusted else [key for key in keys if key in self._asked_live])

    def record(self, answers: AnswersByKey) -> None:
        """Takes one batch of live answers."""
        with self._lock:
            if not self._is_trusted:
                self._confirm({key: answer for key, answer in answers.items() if key not in self._asked_live})
                self._asked_live.update(answers)
            if self.in_set_up:
                self._set_up_answers.update(answers)
            else:
                self._cache.put(answers)

    def close(self) -> None:
        self._cache.close()

    def _confirm(self, answers: AnswersByKey) -> None:
        stored = self._cache.get(list(answers))
        if changed := sum(not _same(answer, answers[key]) for key, answer in stored.items()):
            raise ModelError(
                f"The model has changed since the cache {self._cache.path} was written: it now answers {changed} of "
                f"{len(stored)} rows differently. Delete that file, or set a new model_version under [http]."
            )
        self._confirmed += len(stored)


def _same(old: Value, new: Value) -> bool:
    first = np.asarray(old)
    second = np.asarray(new)
    are_fractions = {first.dtype.kind, second.dtype.kind} in ({"f"}, {"f", "i"})
    if are_fractions and first.shape == second.shape:
        return bool(np.allclose(first, second, rtol=_RELATIVE_TOLERANCE, atol=_ABSOLUTE_TOLERANCE))
    return bool(old == new)
