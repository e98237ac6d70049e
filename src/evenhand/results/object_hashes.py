"""Digests of a model, a function or a table that was passed in memory, and so has no file to hash."""

from __future__ import annotations

import hashlib
import pickle
import sys
import sysconfig
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import pandas as pd

from evenhand.tables.frames import row_hashes

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def frame_hash(frame: pd.DataFrame) -> str:
    """Of the columns' names, and of the rows' values in their order."""
    digest = hashlib.sha256(repr(sorted(map(str, frame))).encode(errors="backslashreplace"))
    digest.update(row_hashes(frame).tobytes())
    return digest.hexdigest()


def object_hash(thing: object) -> str | None:
    """Of the object's state, and of a function's code with all that it refers to. None if that cannot be read."""
    if isinstance(thing, bytes):
        return hashlib.sha256(thing).hexdigest()
    # Noting which parts are shared would tell an object from its own copy, so only one that holds itself is read so.
    for notes_sharing in (False, True):
        digest = hashlib.sha256()
        reader = _StateReader(SimpleNamespace(write=digest.update), protocol=5)
        reader.fast = not notes_sharing
        try:
            reader.dump(thing)
        except Exception:  # the user's object can raise anything, and a finished audit must not be lost over it
            continue
        return digest.hexdigest()
    return None


class _StateReader(pickle.Pickler):
    """Its output is only hashed. Plain pickling gives a function's name alone, and a network's place in memory."""

    def __init__(self, file: Any, protocol: int) -> None:
        super().__init__(file, protocol)
        self._functions_read: set[FunctionType] = set()

    def reducer_override(self, thing: Any) -> Any:
        state = self._state_of(thing)
        return NotImplemented if state is None else (list, (state,))

    def _state_of(self, thing: Any) -> list[object] | None:
        """None leaves the object to ordinary pickling."""
        if isinstance(thing, FunctionType):
            return self._of_function(thing)
        if isinstance(thing, CodeType):
            constants = [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in thing.co_consts]
            return [thing.co_code, constants, thing.co_names]
        if isinstance(thing, ModuleType):
            return [thing.__name__]
        if isinstance(thing, type):
            methods = {name: each for name, each in vars(thing).items() if isinstance(each, FunctionType)}
            return None if _is_a_library(thing.__module__) else [thing.__qualname__, methods]
        if hasattr(type(thing), "detach") and hasattr(type(thing), "numpy"):  # a PyTorch tensor
            return [thing.detach().cpu().numpy()]
        if hasattr(type(thing), "get_weights") and hasattr(type(thing), "to_json"):  # a Keras model
            return [thing.to_json(), thing.get_weights()]
        return None

    def _of_function(self, function: FunctionType) -> list[object]:
        if function in self._functions_read or function.__code__.co_filename.startswith(_LIBRARY_FOLDERS):
            return [function.__qualname__]
        self._functions_read.add(function)
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        names = sorted(_names_in(function.__code__) & function.__globals__.keys())
        referred = [function.__globals__[name] for name in names]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, enclosed, referred]


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_a_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module != "__main__" and (file is None or file.startswith(_LIBRARY_FOLDERS))
