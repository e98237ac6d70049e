"""Cuts rows into batches, sends several at a time, and splits those that the server refuses."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from evenhand.config.http import HttpSpec
from evenhand.errors import ModelError
from evenhand.models.http.refusals import explain_refusal
from evenhand.models.http.sender import MODEL_FAILURES, Abandoned, Refused, Sender
from evenhand.numerics.arrays import Array

_JOIN_SECONDS = 0.1  # waiting for a thread in short steps lets Ctrl-C through

Deliver = Callable[[int, Array], None]
"""Told each batch's first position and its answers, from any thread, as soon as they arrive."""


@dataclass
class _Job:
    """One call of `Batcher.run`, as its threads share it."""

    frame: pd.DataFrame
    deliver: Deliver
    taken: int = 0  # rows that some thread has begun on
    failure: BaseException | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)


class _BadRow(Exception):
    """The server refuses this row even by itself."""

    def __init__(self, position: int, refusal: Refused) -> None:
        self.position = position
        self.refusal = refusal


class Batcher:
    """Starts with batches of `batch_size`, and keeps a smaller size once the server has shown that it needs one."""

    def __init__(self, sender: Sender, spec: HttpSpec) -> None:
        self._sender = sender
        self._spec = spec
        self._size = spec.batch_size
        self._largest_answered = 0
        self._halved_sizes: set[int] = set()
        self._accepted: pd.DataFrame | None = None  # a row to compare a refused one with

    def run(self, frame: pd.DataFrame, deliver: Deliver) -> None:
        """Delivers an answer for every row, or raises."""
        job = _Job(frame, deliver)
        self._sender.dialects.padding.learn(frame)
        if min(self._size, len(frame)) > self._largest_answered:
            # A size is tried alone first, so that a batch that is too large is paid for only once.
            self._in_threads(job, 1, once=True)
        if job.failure is None:
            batches_left = math.ceil((len(frame) - job.taken) / self._size)
            self._in_threads(job, min(self._spec.concurrency, batches_left), once=False)
        if isinstance(job.failure, _BadRow):
            bad = job.failure
            raise ModelError(explain_refusal(self._sender, frame, bad.position, bad.refusal, self._accepted))
        if job.failure is not None:
            raise job.failure

    def probe(self, frame: pd.DataFrame, deliver: Deliver) -> None:
        """For rows that are odd on purpose. A refusal raises at once, and teaches nothing about later batches."""
        # In a size that the server has answered before, only the rows can be the cause of a refusal.
        size = min(self._size, self._largest_answered or self._size)
        for start in range(0, len(frame), size):
            deliver(start, self._sender.probe(frame.iloc[start : start + size]))

    def _in_threads(self, job: _Job, count: int, *, once: bool) -> None:
        # Daemon threads, because a pool would hold up Ctrl-C and the exit until a stalled request timed out.
        threads = [threading.Thread(target=self._work, args=(job, once), daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(_JOIN_SECONDS)
        except BaseException:
            job.stop.set()
            raise

    def _work(self, job: _Job, once: bool) -> None:
        try:
            while True:
                with job.lock:
                    start = job.taken
                    end = min(len(job.frame), start + self._size)
                    job.taken = end
                self._answer(job, start, end, is_half=False)
                if once or end == len(job.frame):
                    return
        except Abandoned:
            pass
        except BaseException as error:
            with job.lock:
                job.failure = job.failure or error
            job.stop.set()

    def _answer(self, job: _Job, start: int, end: int, *, is_half: bool) -> None:
        while start < end:  # more than once if another batch has lowered the size meanwhile
            count = min(self._size, end - start)
            self._answer_batch(job, start, count, is_half=is_half)
            start += count

    def _answer_batch(self, job: _Job, start: int, count: int, *, is_half: bool) -> None:
        rows = job.frame.iloc[start : start + count]
        try:
            answers = self._sender.ask(rows, job.stop, self._retries_of_500(count, is_half))
        except Refused as refusal:
            if count == 1:
                raise _BadRow(start, refusal) from None
            status = refusal.status
        else:
            self._largest_answered = max(self._largest_answered, count)
            self._accepted = rows.iloc[:1].copy()
            job.deliver(start, answers)
            return
        half = math.ceil(count / 2)
        if status == 413:  # too large
            self._size = min(self._size, half)
        self._answer(job, start, start + half, is_half=True)
        self._answer(job, start + half, start + count, is_half=True)
        # Both halves were answered, which points to the size. But a 500 may have passed by itself, so it must recur.
        size_was_the_cause = status not in MODEL_FAILURES or count in self._halved_sizes
        if size_was_the_cause and count > self._largest_answered:
            self._size = min(self._size, half)
        self._halved_sizes.add(count)

    def _retries_of_500(self, count: int, is_half: bool) -> int:
        """Halving a batch is as good a retry as any and costs half, so only a lone row gets every retry."""
        if count == 1:
            return self._spec.retries
        return 0 if is_half else 1
