"""Work that is done off the request path."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable

logger = logging.getLogger("evenhand.monitor")


class BackgroundTask:
    """Runs `work` on a thread, `delay` seconds after `schedule`, so that what arrives meanwhile shares one batch.

    `work` returns whether it succeeded, and is run again if it did not. The thread lives only while there is work, so
    none has to survive a server's fork, and the interpreter waits for the last batch at a normal exit.
    """

    def __init__(self, work: Callable[[], bool], delay: float) -> None:
        self._work = work
        self._delay = delay
        self._lock = threading.Lock()  # guards `_thread` and `_due`
        self._working = threading.RLock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None
        self._due = False

    def schedule(self) -> None:
        with self._lock:
            self._due = True
            if self._thread is not None and self._thread.is_alive():
                return
            self._thread = threading.Thread(target=self._run_while_due, name="evenhand-monitor", daemon=False)
            try:
                self._thread.start()
                return
            except RuntimeError:  # the interpreter is exiting, or is out of threads
                self._thread = None
        self.run_now()

    def run_now(self) -> bool:
        """Does the work on the caller's thread. Returns whether it succeeded."""
        with self._working:
            try:
                return self._work()
            except Exception:
                logger.exception("The monitor's background work failed.")
                return False

    def close(self) -> None:
        """Does what is left, and waits for the thread to end."""
        self._closed.set()
        self.run_now()
        thread = self._thread
        if thread is not None and thread.is_alive() and thread is not threading.current_thread():
            thread.join()

    def _run_while_due(self) -> None:
        while True:
            self._closed.wait(self._delay)
            with self._lock:
                if not self._due:
                    self._thread = None
                    return
                self._due = False
            succeeded = self.run_now()
            is_ending = self._closed.is_set() or not threading.main_thread().is_alive()
            if not succeeded and not is_ending:
                self._due = True
