"""From a path to bytes with random access: unpacked, and in UTF-8 if they are text."""

import bz2
import codecs
import gzip
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate, dropwhile, takewhile
from multiprocessing.util import Finalize
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from evenhand.decoding import WITH_BYTE_ORDER_MARK, encoding_of
from evenhand.errors import DataError, listing, suggestion
from evenhand.tables.files import limits
from evenhand.tables.files.limits import MB, setting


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
        # Byte ranges and column types hold only for the file as it was.
        if not self._path.exists() or self._path.stat().st_size != self._size:
            raise DataError(f"{self.name} has changed since it was opened, or is absent on this machine. Run again.")
        return self._path

    def size(self) -> int:
        return self.path().stat().st_size

    def read(self, start: int, length: int) -> bytes:
        with self.path().open("rb") as file:
            file.seek(start)
            return file.read(length)

    def place(self, offset: int) -> str:
        """The file's name and the line that holds a byte. It rereads the file, so it is for messages only."""
        with self.path().open(encoding="latin-1", newline="") as lines:  # one character for each byte
            ends_above = takewhile(lambda end: end <= offset, accumulate(map(len, lines)))
            return f"{self.name}, line {1 + sum(1 for _ in ends_above)}"


class Derived(Stored):
    """A temporary file that a recipe writes from another. A worker that cannot see it makes its own, once."""

    def __init__(self, origin: Stored, recipe: Callable[[Stored, Path], None]) -> None:
        self.name = origin.name
        self._remake = partial(Derived, origin, recipe)
        with tempfile.NamedTemporaryFile(prefix="evenhand-", delete=False) as empty:
            self._path = Path(empty.name)
        # Unlike weakref.finalize, this does nothing in a forked worker, which must not delete its parent's file.
        Finalize(self, self._path.unlink, kwargs={"missing_ok": True}, exitpriority=0)
        try:
            recipe(origin, self._path)
        except OSError as error:
            raise DataError(
                f"A working copy of {self.name} cannot be written to {self._path.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room."
            ) from None

    def path(self) -> Path:
        if self._path.exists():
            return self._path
        if self._path not in _REMADE:
            _REMADE[self._path] = self._remake()
        return _REMADE[self._path]._path


# Each task unpickles its own copy of a table, so the process, and not the copy, owns a remade file.
_REMADE: dict[Path, Derived] = {}


def _open_zipped_table(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.[^/]*$|__MACOSX/)", name)]
        tables = [name for name in names if re.search(r"(?i)\.(csv|tsv|jsonl|ndjson|parquet|xlsx)$", name)] or names
        if len(tables) != 1:
            raise DataError(f"{path} holds {listing(tables) or 'no files'}. Unpack it and name one table.")
        return archive.open(tables[0])


_OPENERS_BY_SIGNATURE: dict[bytes, Callable[[Path], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd": partial(pa.input_stream, compression="zstd"),
    rb"PK\x03\x04|PK\x05\x06": _open_zipped_table,
}


def open_plain(path: Path) -> Stored:
    """The file's content, unpacked if it is compressed. Workbooks are zip files too, but stay as they are."""
    file = Stored(path)
    for signature in _OPENERS_BY_SIGNATURE:
        if re.match(signature, file.read(0, 16)) and not is_workbook(file):
            return Derived(file, partial(_unpack, signature=signature))
    return file


def is_workbook(file: Stored) -> bool:
    if file.read(0, 2) == b"PK":
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(file.path()) as archive:
            return bool({"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(archive.namelist()))
    return file.read(0, 4) == b"\xd0\xcf\x11\xe0"  # the older .xls


def as_utf8(file: Stored, named: str | None, notes: list[str]) -> Stored:
    """The file, or a copy in UTF-8. A byte-order mark overrides the encoding that the user named."""
    with file.path().open("rb") as stream:
        head = stream.read(limits.ENCODING_BLOCK_BYTES)
        blocks = iter(partial(stream.read, limits.ENCODING_BLOCK_BYTES), b"")
        # Blocks of plain ASCII say nothing about the encoding, and many of them would drown the rest.
        sample = head + next(dropwhile(bytes.isascii, blocks), b"") + stream.read(limits.ENCODING_SAMPLE_BYTES)
    # A table can hold Ctrl-Z, colour codes and the ASCII separators, which chardet counts as signs of a binary file.
    controls_as_spaces = bytes.maketrans(b"\x1a\x1b\x1c\x1d\x1e\x1f", b" " * 6)
    detected = encoding_of(sample.translate(controls_as_spaces))
    encoding = named if named and detected not in WITH_BYTE_ORDER_MARK else detected
    if encoding is None:
        raise DataError(
            f"{file.name} is a binary file, not a table. Save it as CSV, Parquet, Excel or JSON Lines. "
            f"If it is text with control characters, {setting('encoding')}."
        )
    if encoding in ("ascii", "utf-8", "utf-8-sig"):
        _recode(file, Path(os.devnull), "utf-8")  # only to check every line
        return file
    examples = [cell for cell in re.split(r'[,;\t\r\n"]', sample.decode(encoding, "replace")) if not cell.isascii()]
    if examples and not named and not encoding.startswith("utf"):
        notes.append(
            f"The file is not UTF-8 and was read as {encoding}, which gives {examples[0][:40]!r}. "
            f"If that is wrong, {setting('encoding')}."
        )
    return Derived(file, partial(_recode, encoding=encoding))


def _recode(file: Stored, target: Path, encoding: str) -> None:
    with file.path().open("rb") as original, target.open("w", encoding="utf-8", newline="") as copy:
        try:
            copy.writelines(codecs.iterdecode(iter(partial(original.read, MB), b""), encoding))
        except UnicodeError as error:
            offset = 0  # UTF-16 that lacks its byte-order mark fails without a position
            if isinstance(error, UnicodeDecodeError):
                offset = original.tell() - len(error.object) + error.start
            example = 'encoding = "utf-8"' if encoding == "cp1252" else 'encoding = "cp1252"'
            raise DataError(
                f"{file.place(offset)} is not {encoding} text. Save all of the file as UTF-8, "
                f"or name its encoding: for example, {setting(example)}."
            ) from None


def _unpack(file: Stored, target: Path, signature: bytes) -> None:
    allowed = min(limits.UNPACKED_BYTES, max(limits.UNPACK_FREE_BYTES, file.size() * limits.UNPACK_RATIO))
    try:
        with _OPENERS_BY_SIGNATURE[signature](file.path()) as packed, target.open("wb") as plain:
            while block := packed.read(MB):
                if plain.tell() + len(block) > allowed:
                    raise DataError(
                        f"{file.name} unpacks to more than {allowed // MB:,} MB, the limit for a file of its size. "
                        "If it is a real table, unpack it first."
                    )
                plain.write(block)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):
            raise  # the system's error, such as a full disk, and not the archive's
        raise DataError(f"{file.name} cannot be unpacked ({error}). Copy it again, or unpack it first.") from None


def _check_path(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name one table file.")
    if not path.exists():
        near = suggestion(path.name, (entry.name for entry in path.parent.glob("*")))
        remedy = near or f"Check the path; the working folder is {Path.cwd()}."
        raise DataError(f"{path} does not exist. {remedy}")
    if not path.is_file():
        raise DataError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file first.")
