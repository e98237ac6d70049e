"""A sign of life in the log, by which others can tell a quiet monitor from one that hangs or was killed."""

from __future__ import annotations

import atexit
import logging
import os
import threading
from collections.abc import Callable

_BEAT_SECONDS = 2

logger = logging.getLogger("evenhand.monitor")

# A fork waits for the end of a beat, or the child would inherit locks that nobody is left to release.
_beating = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_beating.acquire, after_in_parent=_beating.release, after_in_child=_beating.release)


class Heartbeat:
    """Calls `beat` every few seconds, from `start` until `stop`, and `at_exit` if the interpreter ends first.

    It is started by the first decision, and so after a server has forked its workers, which no thread survives.
    """

    def __init__(self, beat: Callable[[], None], at_exit: Callable[[], None]) -> None:
        self._beat = beat
        self._at_exit = at_exit
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._process: int | None = None
        self._thread: threading.Thread | None = None

    @property
    def is_beating(self) -> bool:
        return self._process == os.getpid() and not self._stopped.is_set()

    def start(self) -> None:
        if self._process == os.getpid():
            return
        with self._lock:
            if self._process == os.getpid() or self._stopped.is_set():
                return
            self._thread = threading.Thread(target=self._run, name="evenhand-heartbeat", daemon=True)
            try:
                self._thread.start()
            except RuntimeError:  # the interpreter is exiting, or is out of threads
                return
            self._process = os.getpid()
            atexit.register(self._exit)

    def stop(self) -> None:
        self._stopped.set()
        atexit.unregister(self._exit)
        if self._thread is not None and self._thread.is_alive():
            self._thread.join()

    def _exit(self) -> None:
        if self.is_beating:
            self._at_exit()

    def _run(self) -> None:
        while not self._stopped.wait(_BEAT_SECONDS):
            try:
                with _beating:
                    self._beat()
            except Exception:
                logger.exception("The monitor's background work failed.")
