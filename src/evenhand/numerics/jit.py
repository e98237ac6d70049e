"""Compiling a loop with numba.

Compiled loops often wrap an index in `np.uint64`. Numba then leaves out its check for a negative index, which would
otherwise keep the loop from using vector instructions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiles the function on first use. It then runs without the interpreter lock, so threads can share the work."""
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:
        # Numba found no writable folder for the machine code, so each process has to compile its own.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inlined(function: Function) -> Function:
    """For a helper in a compiled loop's hottest part. A call would count a reference to each array that it is given."""
    return cast(Function, numba.njit(function, inline="always", error_model="numpy"))
