"""Runs shards here, on threads, on processes or on a Dask cluster, and hands their results back in order."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

Task = TypeVar("Task")
Done = TypeVar("Done")

Progress = Callable[[str, float, float], None]
"""Told a phase's name, how much of it is done, and how much there is."""

ANNOUNCE = -1
"""As the total: the figure is a plan to show at once, not progress."""


def silent(phase: str, done: float, total: float) -> None:
    """The default Progress."""


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def thread_limit(jobs: int | None, *, fast: bool) -> Iterator[None]:
    """A fast path spreads shards over the cores, so the libraries inside a shard keep to one thread."""
    with ExitStack() as stack:
        if fast or jobs is not None:
            stack.enter_context(threadpool_limits(1 if fast else jobs))
        yield


class Executor:
    """`halt` tells the shards in this process to stop early and return what they have."""

    def __init__(self, shared: Any, jobs: int | None, *, threads: bool) -> None:
        self._shared = shared
        self._workers = (jobs or cores()) if threads else 1
        self.halt = threading.Event()

    def map(self, work: Callable[[Any, Task], Done], tasks: Iterable[Task]) -> Iterator[Done]:
        if self._workers == 1:
            yield from (work(self._shared, task) for task in tasks)
            return
        with ThreadPoolExecutor(self._workers) as pool:
            yield from _in_order(lambda task: pool.submit(work, self._shared, task), tasks, self._workers + 1)


def _in_order(submit: Callable[[Task], Any], tasks: Iterable[Task], ahead: int) -> Iterator[Any]:
    """Keeps only a few shards in flight, which bounds memory and lets the tasks be endless."""
    waiting: deque[Any] = deque()
    try:
        for task in tasks:
            waiting.append(submit(task))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
