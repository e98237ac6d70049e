"""A model behind a URL."""

from __future__ import annotations

import json
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.http import HttpSpec
from evenhand.errors import ModelError
from evenhand.models.base import Model
from evenhand.models.http.batches import Batcher
from evenhand.models.http.cache import Cache, row_keys
from evenhand.models.http.endpoint import Endpoint, parse_url, public
from evenhand.models.http.memory import Memory
from evenhand.models.http.open_inference import OpenInference
from evenhand.models.http.protocols import protocol_for
from evenhand.models.http.sender import Sender
from evenhand.models.http.wire import BadReply, answer_array
from evenhand.numerics.arrays import Array

_SHAPE_THE_ANSWER = {"layout", "request_key", "reply_key", "output", "classes", "missing", "extra", "headers"}


class HttpModel(Model):
    """`scores` asks for probabilities, where the protocol has a way to."""

    remote = True

    def __init__(self, url: str, spec: HttpSpec | None = None, cache: Path | None = None, *, scores: bool = False):
        spec = spec or HttpSpec()
        address = parse_url(url)
        self.url = public(address)
        self.protocol = protocol_for(self.url, spec)
        if isinstance(self.protocol, OpenInference) and spec.output is None and (scores or spec.classes):
            self.protocol = OpenInference(spec := spec.model_copy(update={"output": "predict_proba"}))
        self.description = f"{self.protocol.name} endpoint"
        self.classes = spec.classes
        self.reused = 0
        """Rows that the cache answered."""
        self._fractions = False
        self._batcher = Batcher(Sender(Endpoint(address, spec), self.protocol), spec)
        self._memory: Memory | None = None
        self._lock = threading.Lock()
        weakref.finalize(self, self._batcher.sender.endpoint.close)
        if cache is not None:
            options = spec.model_dump(include=_SHAPE_THE_ANSWER | {"model_version"}, exclude_defaults=True)
            identity = [self.url, address.query.decode(), self.protocol.name, options]
            self._memory = Memory(Cache(cache, json.dumps(identity, sort_keys=True, default=str), spec.cache_hours))
            weakref.finalize(self, self._memory.cache.close)

    @property
    def resent(self) -> int:
        """Rows that may have reached the model on top of those asked for: failed tries, diagnosis and padding."""
        return self._batcher.sender.wasted

    def allow_resending(self, rows: int | None) -> None:
        self._batcher.sender.most_wasted = None if rows is None else self.resent + rows

    def trust_cache(self) -> None:
        if self._memory is not None:
            self._memory.end_set_up()

    def predict(self, frame: pd.DataFrame) -> Array:
        with self._lock:  # callers take turns, so that `concurrency` holds for them all together
            found = self._ask(frame) if self._memory is None else self._ask_or_recall(frame, self._memory)
        try:
            answers = answer_array(found, len(frame))
        except BadReply:
            raise ModelError(f"The answers of {self.url} changed form between batches. Was it redeployed?") from None
        self._fractions |= answers.dtype.kind == "f"
        if self._fractions and answers.ndim == 1 and answers.dtype.kind in "fi" and len(self.classes or []) == 2:
            return np.column_stack([1 - answers, answers])
        return answers

    def _ask(self, frame: pd.DataFrame, keys: list[bytes] | None = None) -> list[Any]:
        found: list[Any] = [None] * len(frame)

        def deliver(start: int, answers: Array) -> None:
            place = slice(start, start + len(answers))
            found[place] = answers.tolist()
            if keys is not None and self._memory is not None:
                self._memory.record(dict(zip(keys[place], found[place], strict=True)))

        self._batcher.run(frame, deliver)
        return found

    def _ask_or_recall(self, frame: pd.DataFrame, memory: Memory) -> list[Any]:
        keys = row_keys(frame)
        if memory.needed is None:
            return self._ask(frame, keys)
        positions = {key: at for at, key in enumerate(keys)}

        def live(wanted: list[bytes]) -> dict[bytes, Any]:
            return dict(zip(wanted, self._ask(frame.iloc[[positions[key] for key in wanted]], wanted), strict=True))

        fresh = live(memory.to_confirm(list(positions)))
        known = memory.recall([key for key in positions if key not in fresh])
        self.reused += len(known)
        known |= fresh
        known |= live([key for key in positions if key not in known])
        return [known[key] for key in keys]
