"""Cuts rows into batches, sends several at a time, and splits those that the server refuses."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from evenhand.config.http import HttpSpec
from evenhand.errors import ModelError
from evenhand.models.http.refusals import explain_refusal
from evenhand.models.http.sender import Abandoned, Refused, Sender
from evenhand.numerics.arrays import Array

Deliver = Callable[[int, Array], None]
"""Told each batch's first position and its answers, from any thread, as soon as they arrive."""


@dataclass
class _Job:
    frame: pd.DataFrame
    deliver: Deliver
    taken: int = 0
    failure: BaseException | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)


class _BadRow(Exception):
    def __init__(self, position: int, refusal: Refused) -> None:
        self.position = position
        self.refusal = refusal


class Batcher:
    def __init__(self, sender: Sender, spec: HttpSpec) -> None:
        self.sender = sender
        self._spec = spec
        self.size = spec.batch_size
        self._proven = 0  # the largest batch that was answered
        self._crashed: set[int] = set()  # sizes that had to be halved
        self._accepted: pd.DataFrame | None = None  # a row to compare a refused one with

    def run(self, frame: pd.DataFrame, deliver: Deliver) -> None:
        """Delivers an answer for every row, or raises."""
        job = _Job(frame, deliver)
        self.sender.padding.learn(frame)
        if min(self.size, len(frame)) > self._proven:
            # A size is tried alone first, so that a batch that is too large is paid for only once.
            self._in_threads(job, 1, once=True)
        batches = -(-(len(frame) - job.taken) // self.size)
        if job.failure is None:
            self._in_threads(job, min(self._spec.concurrency, batches), once=False)
        if isinstance(job.failure, _BadRow):
            bad = job.failure
            raise ModelError(explain_refusal(self.sender, frame, bad.position, bad.refusal, self._accepted))
        if job.failure is not None:
            raise job.failure

    def _in_threads(self, job: _Job, count: int, *, once: bool) -> None:
        # Daemon threads, because a pool would hold up Ctrl-C and the exit until a stalled request timed out.
        threads = [threading.Thread(target=self._work, args=(job, once), daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.1)
        except BaseException:
            job.stop.set()
            raise

    def _work(self, job: _Job, once: bool) -> None:
        try:
            while True:
                with job.lock:
                    start = job.taken
                    job.taken = end = min(len(job.frame), start + self.size)
                self._answer(job, start, end, split=False)
                if once or end == len(job.frame):
                    return
        except Abandoned:
            pass
        except BaseException as error:
            with job.lock:
                job.failure = job.failure or error
            job.stop.set()

    def _answer(self, job: _Job, start: int, end: int, *, split: bool) -> None:
        while start < end:
            count = min(self.size, end - start)
            self._answer_batch(job, start, count, split=split)
            start += count

    def _answer_batch(self, job: _Job, start: int, count: int, *, split: bool) -> None:
        rows = job.frame.iloc[start : start + count]
        # Halving is as good a retry of a 500 as any and costs half, so only a lone row gets every retry.
        crashes = self._spec.retries if count == 1 else 0 if split else 1
        try:
            answers = self.sender.ask(rows, job.stop, crashes)
        except Refused as refusal:
            if count == 1:
                raise _BadRow(start, refusal) from None
            status = refusal.status
        else:
            self._proven = max(self._proven, count)
            self._accepted = rows.iloc[:1].copy()
            job.deliver(start, answers)
            return
        half = -(-count // 2)
        if status == 413:
            self.size = min(self.size, half)
        self._answer(job, start, start + half, split=True)
        self._answer(job, start + half, start + count, split=True)
        # Halving cured it. A 500 may have passed by itself, so that takes a second failure at an unproven size.
        if count > self._proven and (status != 500 or count in self._crashed):
            self.size = min(self.size, half)
        self._crashed.add(count)
