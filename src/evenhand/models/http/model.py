"""A model behind a URL."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from evenhand.config.http import HttpSpec
from evenhand.errors import ModelError
from evenhand.models.base import Model
from evenhand.models.http.batches import Batcher
from evenhand.models.http.cache import AnswersByKey, Cache, row_keys
from evenhand.models.http.endpoint import Endpoint, parse_url, public
from evenhand.models.http.open_inference import OpenInference
from evenhand.models.http.protocols import protocol_for
from evenhand.models.http.sender import Sender
from evenhand.models.http.verified_cache import VerifiedCache
from evenhand.models.http.wire import BadReply, answer_array
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

# Answers that were cached under other values of these options are not used.
_CACHE_OPTIONS = {
    "layout",
    "request_key",
    "reply_key",
    "output",
    "classes",
    "missing",
    "extra",
    "headers",
    "model_version",
}


class HttpModel(Model):
    """Asks a server, in batches and with retries. With `cache`, answers are kept in that file.

    `scores` asks for probabilities, where the protocol has a way to.
    """

    remote = True

    def __init__(self, url: str, spec: HttpSpec | None = None, cache: Path | None = None, *, scores: bool = False):
        spec = spec or HttpSpec()
        address = parse_url(url)
        self.url = public(address)
        self.protocol = protocol_for(self.url, spec)
        if isinstance(self.protocol, OpenInference) and spec.output is None and (scores or spec.classes):
            self.protocol = self.protocol.asking_for_scores()
        self.description = f"{self.protocol.name} endpoint"
        self.classes = spec.classes
        self._has_given_fractions = False  # after which a batch of only 0 and 1 is read as probabilities too
        endpoint = Endpoint(address, spec)
        weakref.finalize(self, endpoint.close)
        self._sender = Sender(endpoint, self.protocol)
        self._batcher = Batcher(self._sender, spec)
        self._lock = threading.Lock()
        self._is_live = False
        self._is_probing = False
        self._cache: VerifiedCache | None = None
        if cache is not None:
            self._cache = VerifiedCache(Cache(cache, self._cache_identity(address), spec.cache_hours))
            weakref.finalize(self, self._cache.close)

    def _cache_identity(self, address: httpx.URL) -> str:
        """Part of the cache's stored format: any change to this text orphans the answers in users' files."""
        options = self.protocol.spec.model_dump(include=_CACHE_OPTIONS, exclude_defaults=True)
        return json.dumps([self.url, address.query.decode(), self.protocol.name, options], sort_keys=True, default=str)

    @property
    def resent(self) -> int:
        """Rows that may have reached the model on top of those asked for: failed tries, diagnosis and padding."""
        return self._sender.resent

    def allow_resending(self, rows: int | None) -> None:
        self._sender.most_resent = None if rows is None else self.resent + rows

    def trust_cache(self) -> None:
        if self._cache is not None:
            self._cache.end_set_up()

    @contextmanager
    def asking_live(self) -> Iterator[None]:
        was_live = self._is_live
        self._is_live = True
        try:
            yield
        finally:
            self._is_live = was_live

    @contextmanager
    def probing(self) -> Iterator[None]:
        was_probing = self._is_probing
        self._is_probing = True
        try:
            with self.asking_live():
                yield
        finally:
            self._is_probing = was_probing

    def predict(self, frame: pd.DataFrame) -> Array:
        with self._lock:  # callers take turns, so that `concurrency` holds for them all together
            cache = None if self._is_live else self._cache
            found = self._ask(frame) if cache is None else self._ask_or_recall(frame, cache)
            self.assumptions += tuple(note for note in self._sender.dialects.notes if note not in self.assumptions)
        try:
            answers = answer_array(found, len(frame))
        except BadReply:
            raise ModelError(f"The answers of {self.url} changed form between batches. Was it redeployed?") from None
        if answers.dtype.kind == "f":
            self._has_given_fractions = True
        is_lone_probability = self._has_given_fractions and answers.ndim == 1 and answers.dtype.kind in "fi"
        if is_lone_probability and len(self.classes or []) == 2 and self.output in (None, "probabilities"):
            return np.column_stack([1 - answers, answers])
        return answers

    def _ask(self, frame: pd.DataFrame, keys: list[bytes] | None = None) -> list[Value]:
        """Asks the server. With the rows' `keys`, each batch is cached as it arrives."""
        found: list[Value] = [None] * len(frame)

        def deliver(start: int, answers: Array) -> None:
            place = slice(start, start + len(answers))
            found[place] = answers.tolist()
            if keys is not None and self._cache is not None:
                self._cache.record(dict(zip(keys[place], found[place], strict=True)))

        if self._is_probing:
            self._batcher.probe(frame, deliver)
        else:
            self._batcher.run(frame, deliver)
        return found

    def _ask_or_recall(self, frame: pd.DataFrame, cache: VerifiedCache) -> list[Value]:
        keys = row_keys(frame)
        if cache.in_set_up:
            return self._ask(frame, keys)
        positions = {key: at for at, key in enumerate(keys)}  # equal rows share one key, and are asked once

        def ask_live(wanted: list[bytes]) -> AnswersByKey:
            rows = frame.iloc[[positions[key] for key in wanted]]
            return dict(zip(wanted, self._ask(rows, wanted), strict=True))

        known = ask_live(cache.to_confirm(list(positions)))
        recalled = cache.recall([key for key in positions if key not in known])
        self.reused += len(recalled)
        known |= recalled
        known |= ask_live([key for key in positions if key not in known])
        return [known[key] for key in keys]
