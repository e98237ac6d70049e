"""The three kinds of worker. Each gets a large context once, and then only small tasks."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any, NamedTuple, Protocol, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from evenhand.errors import ConfigError, ModelError, require
from evenhand.workers.settings import ProcessSettings, ThreadSettings

_RESTARTS = 3
_CONNECT_SECONDS = 15
_FIRST_WORKER_SECONDS = 60
_LOCAL_TOKEN = "local"

Run = Callable[[Any, Any], Any]
"""Takes the context and a task."""


class Context(Protocol):
    """What all shards of a run share. In evenhand, that is the study."""

    @property
    def runs_on_threads(self) -> bool:
        """Whether its work releases the interpreter lock."""

    @property
    def must_stay_here(self) -> bool:
        """Whether only the caller's thread may use it."""

    @property
    def own_module(self) -> ModuleType | None:
        """A module of the user's that it needs, which a cluster's workers may not have."""

    def limit_threads(self, threads: int) -> None: ...


class _Shipment(NamedTuple):
    """What another process is sent once."""

    context: Context
    settings: ProcessSettings


class Pool(Protocol):
    size: int  # how many tasks it should be given at a time

    def submit(self, run: Run, task: object) -> Callable[[], Any]:
        """Starts the task, and returns a function that waits for its result."""


class Threads:
    def __init__(self, context: Context, size: int) -> None:
        self._context = context
        self.size = size
        self._settings = ThreadSettings.here()
        self._pool = ThreadPoolExecutor(size)

    def submit(self, run: Run, task: object) -> Callable[[], Any]:
        return self._pool.submit(self._settings.run, run, self._context, task).result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._pool.shutdown(cancel_futures=True)


class Processes:
    """If a worker dies, all are started anew and their shards run again."""

    def __init__(self, context: Context, size: int) -> None:
        self._packed = _pack(context)
        self.size = size
        self._restarts = 0
        self._pool = self._new_pool()

    def _new_pool(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        return ProcessPoolExecutor(self.size, initializer=_start_process, initargs=(self._packed, os.getpid()))

    def submit(self, run: Run, task: object) -> Callable[[], Any]:
        from joblib.externals.loky import BrokenProcessPool

        pool = self._pool
        try:
            future = pool.submit(_run_in_worker, _LOCAL_TOKEN, run, task)
        except BrokenProcessPool:
            return self._resubmit(pool, run, task)

        def wait() -> Any:
            try:
                return future.result()
            except BrokenProcessPool:
                wait_again = self._resubmit(pool, run, task)
                return wait_again()

        return wait

    def _resubmit(self, broken_pool: object, run: Run, task: object) -> Callable[[], Any]:
        # Every task of a broken pool fails, and only the first of them needs to replace it.
        if broken_pool is self._pool:
            self._restarts += 1
            if self._restarts > _RESTARTS:
                raise ModelError("Worker processes keep dying, perhaps for lack of memory. Try --jobs 1.") from None
            self._pool = self._new_pool()
        return self.submit(run, task)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._pool.shutdown(kill_workers=True)


class Cluster:
    """A worker plugin carries the context, so workers that join or restart get it too. Dask reruns a lost shard."""

    def __init__(self, context: Context, address: str) -> None:
        packed = _pack_with_own_module(context)
        self._dask = require("distributed", "--cluster", "dask")
        try:
            self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot reach a Dask scheduler at {address} ({error}). Check the address.") from None
        self._token = f"evenhand-{uuid.uuid4().hex}"
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
            self._client.register_plugin(_carrier(self._dask, self._token, packed), name=self._token)
        except Exception as error:
            self._client.close()
            raise ConfigError(
                f"The cluster at {address} has no worker that can run evenhand ({error}). Start one."
            ) from None
        self.size = 2 * sum(self._client.nthreads().values())  # so that no thread waits for its next task

    def submit(self, run: Run, task: object) -> Callable[[], Any]:
        # As bytes, since Dask would otherwise look inside the task's tuples for keys of its own.
        future = self._client.submit(_run_packed_in_worker, self._token, cloudpickle.dumps((run, task)), pure=False)

        def wait() -> Any:
            try:
                return future.result()
            except self._dask.KilledWorker:
                raise ModelError("A shard killed several of the cluster's workers. Give them more memory.") from None

        return wait

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        try:
            self._client.unregister_worker_plugin(self._token)
        finally:
            self._client.close()


def _carrier(dask: Any, token: str, packed: bytes) -> object:
    """The class is made here because its base exists only where Dask is installed."""

    class Carrier(dask.WorkerPlugin):  # type: ignore[misc]
        def setup(self, worker: object) -> None:
            _hold(token, packed)

        def teardown(self, worker: object) -> None:
            _release(token)

    return Carrier()


def _pack(context: Context) -> bytes:
    try:
        return bytes(cloudpickle.dumps(_Shipment(context, ProcessSettings.here())))
    except Exception as error:
        raise ConfigError(
            f"The model cannot be sent to other processes ({error}). Run without --jobs and --cluster."
        ) from error


def _pack_with_own_module(context: Context) -> bytes:
    """A lone module's code is packed too. A module within a package is expected to be installed on the workers."""
    module = context.own_module
    if module is None or module.__package__ not in (None, "", module.__name__):
        return _pack(context)
    cloudpickle.register_pickle_by_value(module)
    try:
        return _pack(context)
    finally:
        cloudpickle.unregister_pickle_by_value(module)


# The rest runs inside a worker process.

_contexts: dict[str, bytes | _Shipment] = {}  # by the run's token; each stays packed until its first task
_unpacking = threading.Lock()


def _hold(token: str, packed: bytes) -> None:
    _contexts[token] = packed


def _release(token: str) -> None:
    _contexts.pop(token, None)


def _start_process(packed: bytes, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    sys.stdout = sys.stderr  # what a model prints must not mix with --json
    _hold(_LOCAL_TOKEN, packed)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run_in_worker(token: str, run: Run, task: object) -> object:
    with _unpacking:
        shipment = _contexts[token]
        if isinstance(shipment, bytes):
            shipment = _unpack(shipment)
            _contexts[token] = shipment
    return shipment.settings.thread.run(run, shipment.context, task)


def _run_packed_in_worker(token: str, call: bytes) -> object:
    run, task = pickle.loads(call)
    return _run_in_worker(token, run, task)


def _unpack(packed: bytes) -> _Shipment:
    try:
        shipment: _Shipment = pickle.loads(packed)
    except Exception as error:
        raise ModelError(f"A worker cannot load the model ({error}). Install the same packages there.") from None
    # The workers already fill the cores.
    threadpool_limits(1)
    shipment.context.limit_threads(1)
    shipment.settings.adopt()
    return shipment
