"""A list of table parts that moves to disk once it grows large."""

from __future__ import annotations

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Generic, TypeVar

from evenhand.numerics.arrays import Array

Part = TypeVar("Part")

_CELLS_IN_MEMORY = 20_000_000


class Spool(Generic[Part]):
    """`join` makes one part of several. Pickles are safe here, as the file has no name by which others could write."""

    def __init__(self, join: Callable[[list[Part]], Part]) -> None:
        self._join = join
        self._in_memory: list[Part] = []
        self._cells_in_memory = 0
        self._file: IO[bytes] | None = None
        self._offsets: list[int] = []  # where each part on disk starts
        self.count = 0  # of rows

    def append(self, part: Part, rows: int, width: int) -> None:
        # An empty part is kept only while there is no other, so that an empty table still has its columns.
        if not self.count:
            self._in_memory = [part]
        elif rows:
            self._in_memory.append(part)
        self.count += rows
        self._cells_in_memory += rows * width
        if self._cells_in_memory > _CELLS_IN_MEMORY:
            self._move_to_disk()

    def _move_to_disk(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(self._joined(), self._file, pickle.HIGHEST_PROTOCOL)
        self._in_memory = []
        self._cells_in_memory = 0

    def _joined(self) -> Part:
        return self._in_memory[0] if len(self._in_memory) == 1 else self._join(self._in_memory)

    def first(self) -> Part:
        """Some early rows, without joining all that is in memory."""
        return next(iter(self)) if self._offsets else self._in_memory[0]

    def locate(self, positions: Array, length: Callable[[Part], int]) -> Iterator[tuple[Part, Array]]:
        """Each part, with those of the table's `positions` that lie in it, counted from the part's start."""
        start = 0
        for part in self:
            end = start + length(part)
            yield part, positions[(positions >= start) & (positions < end)] - start
            start = end

    def __iter__(self) -> Iterator[Part]:
        for offset in self._offsets:
            assert self._file is not None
            self._file.seek(offset)
            yield pickle.load(self._file)
        if self._in_memory:
            yield self._joined()

    def __del__(self) -> None:
        if self._file is not None:
            self._file.close()
