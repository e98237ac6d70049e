"""From a path to plain bytes with random access: checks, unpacking and recoding."""

from __future__ import annotations

import bz2
import contextlib
import difflib
import functools
import gzip
import lzma
import os
import re
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from evenhand.errors import DataError, listing
from evenhand.tables.files import limits

_BLOCK = 1 << 20
_PACKED = re.compile(rb"\x1f\x8b|BZh[1-9](?:1AY&SY|\x17rE8P)|\xfd7zXZ\0|\x28\xb5\x2f\xfd|PK\x03\x04|PK\x05\x06")


class Stored:
    """The user's own file."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        try:
            _check_path(path)
            self._path = path.resolve()
            self._size = path.stat().st_size
            self.read(0, 1)
        except OSError as error:
            raise DataError(f"{path} cannot be opened: {error.strerror}. Check the path and its permissions.") from None

    def path(self) -> Path:
        # Byte ranges and column types were settled for the file as it was.
        if not self._path.exists() or self._path.stat().st_size != self._size:
            raise DataError(f"{self.name} has changed since it was opened, or is absent on this machine. Run again.")
        return self._path

    def size(self) -> int:
        return self.path().stat().st_size

    def read(self, start: int, length: int) -> bytes:
        with self.path().open("rb") as file:
            file.seek(start)
            return file.read(length)

    def blocks(self) -> Iterator[bytes]:
        with self.path().open("rb") as file:
            yield from iter(lambda: file.read(_BLOCK), b"")

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte. It rereads the file, so it is for messages only."""
        line = 1
        last = b""
        for start in range(0, offset, _BLOCK):
            block = self.read(start, min(_BLOCK, offset - start))
            line += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
            last = block[-1:]
        return line


class Derived(Stored):
    """A temporary file made from another. A worker that cannot see it makes its own, once."""

    def __init__(self, origin: Stored, recipe: Callable[..., Iterable[bytes]], *arguments: object) -> None:
        self.name = origin.name
        self._making = (origin, recipe, arguments)
        descriptor, name = tempfile.mkstemp(prefix="evenhand-")
        self._path = Path(name)
        weakref.finalize(self, _remove, self._path, os.getpid())
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(recipe(origin, *arguments))
        except OSError as error:
            raise DataError(
                f"A working copy of {self.name} cannot be written to {self._path.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def path(self) -> Path:
        if self._path.exists():
            return self._path
        if self._path not in _REMADE:
            origin, recipe, arguments = self._making
            _REMADE[self._path] = Derived(origin, recipe, *arguments)
        return _REMADE[self._path]._path


# Each task unpickles its own copy of a table, so the copy cannot own the file.
_REMADE: dict[Path, Derived] = {}


def open_plain(path: Path) -> Stored:
    """The file's content, unpacked if it is compressed. Workbooks are zip files too, but stay as they are."""
    file = Stored(path)
    if _PACKED.match(file.read(0, 16)) and not is_workbook(file):
        return Derived(file, _unpack)
    return file


def is_workbook(file: Stored) -> bool:
    start = file.read(0, 4)
    if start.startswith(b"PK"):
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(file.path()) as archive:
            return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))
    return start == b"\xd0\xcf\x11\xe0"


def _unpack(file: Stored) -> Iterator[bytes]:
    allowed = min(limits.UNPACKED_BYTES, max(limits.UNPACK_FREE_BYTES, file.size() * limits.UNPACK_RATIO))
    total = 0
    try:
        with contextlib.ExitStack() as stack:
            stream = stack.enter_context(_open_packed(file, stack))
            for block in iter(functools.partial(stream.read, _BLOCK), b""):
                total += len(block)
                if total > allowed:
                    raise DataError(
                        f"{file.name} unpacks to more than {allowed >> 20:,} MB, the limit for a file of its size. "
                        "If it is a real table, unpack it first."
                    )
                yield block
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise DataError(f"{file.name} cannot be unpacked ({error}). Copy it again, or unpack it first.") from None


def _open_packed(file: Stored, stack: contextlib.ExitStack) -> Any:
    import pyarrow as pa

    path = file.path()
    first = file.read(0, 1)
    openers: dict[bytes, Callable[[Path], Any]] = {b"\x1f": gzip.open, b"B": bz2.open, b"\xfd": lzma.open}
    if first in openers:
        return openers[first](path)
    if first != b"P":
        return pa.input_stream(str(path), compression="zstd")
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.[^/]*$|__MACOSX/)", name)]
    tables = [name for name in names if re.search(r"(?i)\.(csv|tsv|jsonl|ndjson|parquet|xlsx)$", name)] or names
    if len(tables) != 1:
        raise DataError(f"{file.name} holds {listing(tables) or 'no files'}. Unpack it and name one table.")
    return archive.open(tables[0])


def _check_path(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name one table file.")
    if not path.exists():
        names = {entry.name.lower(): entry for entry in path.parent.iterdir()} if path.parent.is_dir() else {}
        near = difflib.get_close_matches(path.name.lower(), names, n=1)
        remedy = f"Did you mean {names[near[0]]}?" if near else f"Check the path; the working folder is {Path.cwd()}."
        raise DataError(f"{path} does not exist. {remedy}")
    if not path.is_file():
        raise DataError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file first.")


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker must not delete its parent's file
        path.unlink(missing_ok=True)
