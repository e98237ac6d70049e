"""Texts that a model in this process holds, and that may be its own words for a column's values.

These are only guesses for the probes. Nothing follows from one unless the model then answers to it.
"""

from __future__ import annotations

import functools
import re
import sysconfig
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.models.base import Model
from evenhand.summary.basics import Value

_MOST_OBJECTS = 20_000
_LARGEST_COLLECTION = 2000
_LONGEST_WORD = 60
_LIBRARY_FOLDERS = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), str(Path(__file__).parents[1]))


class Vocabulary(NamedTuple):
    levels: list[str]  # from a dummy's name such as sex_MALE, or listed together with one of the data's values
    literals: list[str]  # any other text in the user's own code


def vocabulary(model: Model, name: str, values: list[Value], columns: list[str]) -> Vocabulary:
    """Leaves out the data's own `values`, and the names of its `columns`."""
    dummy = re.compile(rf"(?:.*__)?{re.escape(name)}(?:[_=.:]|\[T\.)(.+?)\]?")
    own = {value for value in values if isinstance(value, str)}
    levels = []
    literals = []
    for texts, is_code in _collections_of_text(model):
        levels += [match[1] for match in map(dummy.fullmatch, texts) if match and match[0] not in columns]
        if is_code:
            literals += texts
        elif own.intersection(texts):
            levels += texts
    uninteresting = {*map(str, values), *columns}
    levels = [text for text in dict.fromkeys(levels) if text not in uninteresting]
    literals = [text for text in dict.fromkeys(literals) if text not in uninteresting and text not in levels]
    return Vocabulary(levels, literals)


def _collections_of_text(model: Model) -> Iterator[tuple[list[str], bool]]:
    """The short texts that each object within the model holds directly, and whether they are literals in code."""
    waiting: deque[tuple[object, bool]] = deque([(model, False)])
    visited: dict[int, object] = {}  # keeps each object alive, so that no other gets its id
    while waiting and len(visited) < _MOST_OBJECTS:
        holder, is_in_code = waiting.popleft()
        if id(holder) in visited:
            continue
        visited[id(holder)] = holder
        held = _held_by(holder)
        texts = [str(each) for each in held if isinstance(each, str) and 0 < len(each) <= _LONGEST_WORD]
        is_code = isinstance(holder, CodeType)
        if texts:
            yield texts, is_code
        if texts and is_in_code and not is_code:  # a tuple or a set among a function's literals is both
            yield texts, True
        waiting.extend((each, is_code) for each in held if not isinstance(each, str | int | float | None))


def _held_by(holder: object) -> list[object]:
    match holder:
        case ModuleType() | type() | pd.DataFrame():
            return []
        case FunctionType():
            return _held_by_function(holder)
        case MethodType():
            return [holder.__self__, holder.__func__]
        case functools.partial():
            return [holder.func, holder.args, holder.keywords]
        case CodeType():
            return list(holder.co_consts)
        case dict() if len(holder) <= _LARGEST_COLLECTION:
            return [tuple(holder), *holder.values()]
        case list() | tuple() | set() | frozenset() if len(holder) <= _LARGEST_COLLECTION:
            return sorted(holder, key=str) if isinstance(holder, set | frozenset) else list(holder)
        case np.ndarray() | pd.Index() if holder.dtype.kind in "OU" and holder.size <= _LARGEST_COLLECTION:
            return list(np.ravel(holder))
    return [*getattr(holder, "__dict__", {}).values(), vars(type(holder)).get("predict")]


def _held_by_function(function: FunctionType) -> list[object]:
    """A library's function is followed only into its closure, which may hold the user's model."""
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            cells.append(cell.cell_contents)
    if function.__code__.co_filename.startswith(_LIBRARY_FOLDERS):
        return cells
    used_globals = [function.__globals__.get(name) for name in function.__code__.co_names]
    return [function.__code__, function.__defaults__, *cells, *used_globals]
