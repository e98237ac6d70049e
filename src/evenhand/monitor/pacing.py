"""Work off the request path, and allowances that refill with time."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger("evenhand.monitor")


class Pump:
    """Runs `work` on a thread, `linger` seconds after a `wake`, so that what arrives meanwhile shares one batch.

    `work` returns whether it must be tried again. The thread lives only while there is work: none has to survive a
    server's fork, and the interpreter waits for the last batch at a normal exit.
    """

    def __init__(self, work: Callable[[], bool], linger: float) -> None:
        self._work = work
        self._linger = linger
        self._lock = threading.Lock()
        self._working = threading.RLock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self._due = False

    def wake(self) -> None:
        with self._lock:
            self._due = True
            if self._thread is not None and self._thread.is_alive():
                return
            self._thread = threading.Thread(target=self._run, name="evenhand-monitor", daemon=False)
            try:
                self._thread.start()
                return
            except RuntimeError:  # the interpreter is exiting, or is out of threads
                self._thread = None
        self.drain()

    def drain(self) -> bool:
        """Does the work now, on this thread. Returns whether it succeeded."""
        with self._working:
            try:
                return not self._work()
            except Exception:
                logger.exception("The monitor's background work failed.")
                return False

    def close(self) -> None:
        """Once this returns, nothing is written any more."""
        self._closed.set()
        self.drain()
        if (thread := self._thread) is not None and thread.is_alive() and thread is not threading.current_thread():
            thread.join()

    def _run(self) -> None:
        while True:
            self._closed.wait(self._linger)
            with self._lock:
                if not self._due:
                    self._thread = None
                    return
                self._due = False
            if not self.drain() and threading.main_thread().is_alive() and not self._closed.is_set():
                self._due = True


class Allowance:
    """A token bucket that starts full."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._rate = per_second
        self._burst = burst
        self._left = burst
        self._time = time.monotonic()
        self._lock = threading.Lock()

    def take(self, wanted: int, price: int = 1, *, whole: bool = False) -> int:
        """How many of the wanted items are granted; with `whole`, all or none."""
        with self._lock:
            now = time.monotonic()
            self._left = min(self._burst, self._left + (now - self._time) * self._rate)
            self._time = now
            granted = min(wanted, int(self._left // price))
            granted = 0 if whole and granted < wanted else granted
            self._left -= granted * price
            return granted
