"""Hides the warnings that scikit-learn would give on every batch, about problems that the set-up reports once."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

# Both are a plain UserWarning, so only their text tells them from others that the user should see.
_REPEATED = "X (has|does not have valid) feature names|Found unknown categories"


@contextmanager
def without_repeated_warnings() -> Iterator[None]:
    """Python's filters belong to the whole process, and two threads that each restore them can leave one behind.

    So only the main thread sets them. They then hold for the threads that it waits for too.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _REPEATED, module="sklearn")
        yield
