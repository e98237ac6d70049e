"""Runs shards here, on threads, on processes or on a Dask cluster, and hands their results back in order."""

from __future__ import annotations

import itertools
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from evenhand.study.study import Study
from evenhand.workers.checkpoints import Checkpoint
from evenhand.workers.halt import Halt
from evenhand.workers.pools import Cluster, Pool, Processes, Threads, packed

Task = TypeVar("Task")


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
    """Results never depend on where shards run, so the choice is only one of speed.

    A fast path releases the interpreter, and runs on threads. A model's own code, and a search that spends its time
    in Python, go to processes, but only when `jobs` asks for them. A URL is asked from here alone, so that its
    limits on rate and concurrency hold.
    """

    def __init__(self, study: Study, checkpoint: Checkpoint | None = None, *, alone: bool = False) -> None:
        self._study = study
        self.checkpoint = checkpoint
        settings = study.plan.settings
        alone = alone or study.plan.model.remote
        self._jobs = 1 if alone else settings.jobs
        self._address = None if alone else settings.cluster
        self._resources = ExitStack()
        self._workers: Pool | None = None
        self.halt: Halt | None = None
        self.runs_here = True

    def __enter__(self) -> Executor:
        if self._address is not None:
            self._workers = self._resources.enter_context(Cluster(self._address, packed(self._study)))
        elif self._jobs != 1:
            self.halt = Halt(Path(self._resources.enter_context(tempfile.TemporaryDirectory())) / "halt")
        return self

    def __exit__(self, *failure: object) -> None:
        self._resources.close()

    @property
    def local(self) -> bool:
        return self._address is None

    def _pool(self, *, in_python: bool, several: bool) -> Pool | None:
        if self._address is not None:
            return self._workers
        if not several or self._jobs == 1:
            return None
        if self._study.subject.fast and not (in_python and self._jobs):
            return None if in_python else self._resources.enter_context(Threads(self._study, self._jobs or cores()))
        if self._jobs and self._workers is None:
            self._workers = self._resources.enter_context(Processes(packed(self._study), self._jobs))
        return self._workers

    def map(
        self, name: str, work: Callable[[Study, Task], Any], tasks: Iterable[Task], *, in_python: bool = False
    ) -> Iterator[Any]:
        """Results as plain data, which is what a checkpoint can hold: see `checkpoints`."""
        remaining = iter(tasks)
        first = list(itertools.islice(remaining, 2))
        pool = self._pool(in_python=in_python, several=len(first) > 1)
        self.runs_here = pool is None
        # Only a few shards are in flight, which bounds memory and lets the tasks be endless.
        waiting: deque[tuple[str, Callable[[], Any], bool]] = deque()
        try:
            for number, task in enumerate(itertools.chain(first, remaining)):
                waiting.append(self._start(f"{name}-{number}", pool, work, task))
                while len(waiting) > (0 if pool is None else pool.size):
                    yield self._finish(waiting)
            while waiting:
                yield self._finish(waiting)
        except KeyboardInterrupt:
            if self.halt is not None and pool is not None and name == "search":
                self.halt.set()
                yield from (result() for _, result, _ in waiting)
            raise
        finally:
            if waiting and self.halt is not None:
                self.halt.set()

    def _start(self, key: str, pool: Pool | None, work: Any, task: Any) -> tuple[str, Callable[[], Any], bool]:
        saved = None if self.checkpoint is None else self.checkpoint.load(key)
        if saved is not None:
            return key, lambda: saved, False
        return key, (lambda: work(self._study, task)) if pool is None else pool.submit(work, task), True

    def _finish(self, waiting: deque[tuple[str, Callable[[], Any], bool]]) -> Any:
        key, result, fresh = waiting[0]
        done = result()
        waiting.popleft()
        if fresh and self.checkpoint is not None and getattr(done, "interruption", None) is None:
            self.checkpoint.save(key, done)
        return done
