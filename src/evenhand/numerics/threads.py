"""Spreads work that releases the interpreter over the cores."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # a container may be given fewer cores than the machine has
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_threads(work: Callable[[Item], Done], items: Sequence[Item], threads: int | None) -> list[Done]:
    """The results in the order of the items. Without a number of `threads`, each core gets one."""
    threads = min(threads or cores(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    # Threads that each change and restore Python's filters of warnings, as scikit-learn does, can leave one behind.
    with warnings.catch_warnings(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
