"""The three kinds of worker. Each gets the study once, and then only small tasks."""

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
from typing import Any, Protocol, Self

import cloudpickle

from evenhand.errors import ConfigError, ModelError, require
from evenhand.models.adapters.function import FunctionModel
from evenhand.study.study import Study

_RESTARTS = 3
_CONNECT_SECONDS = 15

# In a worker: each running study by its token, as bytes until its first task.
_studies: dict[str, Any] = {}
_opening = threading.Lock()


class Pool(Protocol):
    size: int

    def submit(self, work: Any, task: Any) -> Callable[[], Any]:
        """Starts the work, and returns what waits for its result."""


def packed(study: Study) -> bytes:
    model = study.plan.model
    # A function named as module:function travels with its code, which a cluster's workers may not have.
    module = (
        sys.modules.get(model.function.__module__)
        if isinstance(model, FunctionModel) and study.plan.loaded.source
        else None
    )
    travels = module is not None and study.plan.settings.cluster is not None and "." not in module.__name__
    try:
        if travels:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(study))
    except Exception as error:
        raise ConfigError(
            f"The model cannot be sent to other processes ({error}). Run without --jobs and --cluster."
        ) from error
    finally:
        if travels:
            cloudpickle.unregister_pickle_by_value(module)


def _work(token: str, work: Any, task: Any) -> Any:
    with _opening:
        if isinstance(_studies[token], bytes):
            from threadpoolctl import threadpool_limits

            try:
                _studies[token] = pickle.loads(_studies[token])
            except Exception as error:
                raise ModelError(
                    f"A worker cannot load the model ({error}). Install the same packages there."
                ) from None
            threadpool_limits(1)
            _studies[token].plan.model.limit_threads(1)
    return work(_studies[token], task)


class Threads:
    def __init__(self, study: Study, size: int) -> None:
        self._study = study
        self.size = size
        self._pool = ThreadPoolExecutor(size)

    def submit(self, work: Any, task: Any) -> Callable[[], Any]:
        return self._pool.submit(work, self._study, task).result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._pool.shutdown(cancel_futures=True)


def _start_process(payload: bytes, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    sys.stdout = sys.stderr
    _studies["local"] = payload

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


class Processes:
    """If a worker dies, all are started anew and their shards run again."""

    def __init__(self, payload: bytes, size: int) -> None:
        self._payload = payload
        self.size = size
        self._restarts = 0
        self._pool = self._started()

    def _started(self) -> Any:
        from joblib.externals.loky import ProcessPoolExecutor

        return ProcessPoolExecutor(self.size, initializer=_start_process, initargs=(self._payload, os.getpid()))

    def submit(self, work: Any, task: Any) -> Callable[[], Any]:
        from joblib.externals.loky import BrokenProcessPool

        pool = self._pool

        def again() -> Callable[[], Any]:
            if pool is self._pool:
                self._restarts += 1
                if self._restarts > _RESTARTS:
                    raise ModelError("Worker processes keep dying, perhaps for lack of memory. Try --jobs 1.") from None
                self._pool = self._started()
            return self.submit(work, task)

        def result() -> Any:
            try:
                return future.result()
            except BrokenProcessPool:
                return again()()

        try:
            future = pool.submit(_work, "local", work, task)
        except BrokenProcessPool:
            return again()
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._pool.shutdown(kill_workers=True)


def _hold(token: str, payload: bytes | None) -> None:
    if payload is None:
        _studies.pop(token, None)
    else:
        _studies[token] = payload


class Cluster:
    """A worker plugin carries the study, so workers that join or restart get it too. Dask reruns a lost shard."""

    def __init__(self, address: str, payload: bytes) -> None:
        self._dask = distributed = require("distributed", "--cluster", "dask")
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot reach a Dask scheduler at {address} ({error}). Check the address.") from None
        self._token = token = f"evenhand-{uuid.uuid4().hex}"

        class Carrier(distributed.WorkerPlugin):  # type: ignore[misc,name-defined]
            def setup(self, worker: Any) -> None:
                _hold(token, payload)

            def teardown(self, worker: Any) -> None:
                _hold(token, None)

        try:
            self._client.wait_for_workers(1, timeout=4 * _CONNECT_SECONDS)
            self._client.register_plugin(Carrier(), name=token)
        except Exception as error:
            self._client.close()
            raise ConfigError(
                f"The cluster at {address} has no worker that can run evenhand ({error}). Start one."
            ) from None
        self.size = 2 * sum(self._client.nthreads().values())

    def submit(self, work: Any, task: Any) -> Callable[[], Any]:
        # As bytes, since Dask would otherwise look inside the task's tuples for keys of its own.
        future = self._client.submit(_work_packed, self._token, cloudpickle.dumps((work, task)), pure=False)

        def result() -> Any:
            try:
                return future.result()
            except self._dask.KilledWorker:
                raise ModelError("A shard killed several of the cluster's workers. Give them more memory.") from None

        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        try:
            self._client.unregister_worker_plugin(self._token)
        finally:
            self._client.close()


def _work_packed(token: str, call: bytes) -> Any:
    return _work(token, *pickle.loads(call))
