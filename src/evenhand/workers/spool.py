"""A list of table parts that moves to disk once it grows large."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Generic, TypeVar

Part = TypeVar("Part")

_CELLS_IN_MEMORY = 20_000_000


class Spool(Generic[Part]):
    """The spill file has no name, so only this process can write what it reads back."""

    def __init__(self, join: Callable[[list[Part]], Part]) -> None:
        self._join = join
        self._parts: list[Part] = []
        self._spill: IO[bytes] | None = None
        self._starts: list[int] = []
        self._cells = self.count = 0

    def append(self, part: Part, rows: int, width: int) -> None:
        # An empty part is kept only while there is no other, for its columns.
        if rows or not self.count:
            self._parts = [*self._parts, part] if self.count else [part]
        self.count = self.count + rows
        self._cells = self._cells + rows * width
        if self._cells > _CELLS_IN_MEMORY:
            self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
            self._starts.append(self._spill.seek(0, 2))
            pickle.dump(self._held(), self._spill, pickle.HIGHEST_PROTOCOL)
            self._parts = []
            self._cells = 0

    def _held(self) -> Part:
        return self._parts[0] if len(self._parts) == 1 else self._join(self._parts)

    def first(self) -> Part:
        """Some early rows, without joining all that is in memory."""
        return next(iter(self)) if self._starts else self._parts[0]

    def __iter__(self) -> Iterator[Part]:
        for start in self._starts:
            assert self._spill is not None
            self._spill.seek(start)
            yield pickle.load(self._spill)
        if self._parts:
            yield self._held()

    def __del__(self) -> None:
        if self._spill is not None:
            self._spill.close()
