"""Runs shards here, on threads, on processes or on a Dask cluster, and hands their results back in order."""

from __future__ import annotations

import itertools
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from threadpoolctl import threadpool_limits

from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.numerics.threads import cores
from evenhand.workers.checkpoints import Checkpoint
from evenhand.workers.halt import Halt
from evenhand.workers.pools import Cluster, Context, Pool, Processes, Threads

Task = TypeVar("Task")
Done = TypeVar("Done")


@contextmanager
def thread_limit(jobs: int | None, *, fast: bool = False) -> Iterator[None]:
    """Keeps the numerical libraries to `jobs` threads. A fast path spreads shards over the cores, so there it is 1."""
    with ExitStack() as stack:
        if fast or jobs is not None:
            stack.enter_context(threadpool_limits(1 if fast else jobs))
        yield


@dataclass(frozen=True)
class Work(Generic[Task, Done]):
    """One kind of shard, and how to run it."""

    name: str  # a checkpoint files the shards as name-0, name-1 and so on
    run: Callable[[Any, Task], Done]  # takes the context and a task, in any worker
    restore: Callable[[Any], Done]  # rebuilds a result from the plain lists that a checkpoint gives back
    run_here: Callable[[Any, Task], Done] | None = None  # takes the place of `run` in the caller's own thread
    mostly_python: bool = False  # then threads would only wait for each other
    was_cut_short: Callable[[Done], bool] | None = None  # given for shards that can stop early with a partial result


@dataclass(frozen=True)
class _Started(Generic[Done]):
    key: str
    wait: Callable[[], Done]
    from_checkpoint: bool


class Executor:
    """Chooses where shards run. No result depends on that, so the choice is only one of speed.

    Work that releases the interpreter runs on threads. Other work goes to processes, but only when `jobs` asks for
    them. By default, everything runs in the caller's thread.
    """

    def __init__(
        self,
        context: Context,
        *,
        jobs: int | None = 1,
        cluster: str | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._context = context
        self._jobs = 1 if context.must_stay_here else jobs
        self._address = None if context.must_stay_here else cluster
        self._resources = ExitStack()
        self._workers: Pool | None = None  # processes or a cluster, kept from one `map` to the next
        self.checkpoint = checkpoint
        self.halt: Halt | None = None

    def __enter__(self) -> Self:
        if self._address is not None:
            self._workers = self._resources.enter_context(Cluster(self._context, self._address))
        elif self._jobs != 1:
            folder = self._resources.enter_context(tempfile.TemporaryDirectory())
            self.halt = Halt(Path(folder) / "halt")
        return self

    def __exit__(self, *failure: object) -> None:
        self._resources.close()

    @property
    def on_this_machine(self) -> bool:
        return self._address is None

    def map(self, work: Work[Task, Done], tasks: Iterable[Task]) -> Iterator[Done]:
        """Only a few shards run at a time, which bounds the memory and lets the tasks be endless."""
        remaining = iter(tasks)
        first_two = list(itertools.islice(remaining, 2))
        pool = self._pool_for(work, several_tasks=len(first_two) > 1)
        most_waiting = 0 if pool is None else pool.size
        waiting: deque[_Started[Done]] = deque()
        try:
            for number, task in enumerate(itertools.chain(first_two, remaining)):
                waiting.append(self._start(work, number, task, pool))
                while len(waiting) > most_waiting:
                    yield self._finish_oldest(work, waiting)
            while waiting:
                yield self._finish_oldest(work, waiting)
        except KeyboardInterrupt:
            if work.was_cut_short is not None and pool is not None and self.halt is not None:
                self.halt.set()
                yield from (shard.wait() for shard in waiting)
            raise
        finally:
            if waiting and self.halt is not None:
                self.halt.set()

    def _pool_for(self, work: Work[Task, Done], *, several_tasks: bool) -> Pool | None:
        """None means the caller's own thread."""
        if self._address is not None:
            return self._workers
        if self._jobs == 1 or not several_tasks:
            return None
        if self._context.runs_on_threads and not work.mostly_python:
            self._resources.enter_context(without_repeated_warnings())  # which threads cannot do for themselves
            return self._resources.enter_context(Threads(self._context, self._jobs or cores()))
        if self._jobs is not None and self._workers is None:
            self._workers = self._resources.enter_context(Processes(self._context, self._jobs))
        return self._workers

    def _start(self, work: Work[Task, Done], number: int, task: Task, pool: Pool | None) -> _Started[Done]:
        key = f"{work.name}-{number}"
        saved = None if self.checkpoint is None else self.checkpoint.load(key)
        if saved is not None:
            return _Started(key, partial(work.restore, saved), from_checkpoint=True)
        if pool is None:
            return _Started(key, partial(work.run_here or work.run, self._context, task), from_checkpoint=False)
        return _Started(key, pool.submit(work.run, task), from_checkpoint=False)

    def _finish_oldest(self, work: Work[Task, Done], waiting: deque[_Started[Done]]) -> Done:
        # The shard stays in the queue until it is done, so that an interruption can still collect it.
        shard = waiting[0]
        done = shard.wait()
        waiting.popleft()
        cut_short = work.was_cut_short is not None and work.was_cut_short(done)
        if self.checkpoint is not None and not shard.from_checkpoint and not cut_short:
            self.checkpoint.save(shard.key, done)
        return done
