"""Writes a result folder whole or not at all."""

from __future__ import annotations

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenhand.errors import ConfigError

RESULT_FILE = "result.json"


def check_destination(folder: Path, keep: object = None) -> None:
    """Fails before the work starts, not after it. `keep` is a model that the new result must not replace."""
    if isinstance(keep, str | os.PathLike) and Path(keep).resolve().is_relative_to(folder.resolve()):
        raise ConfigError(f"The output {folder} holds the model {keep}. Name another folder with --out.")
    if folder.exists() and not folder.is_dir():
        raise ConfigError(f"The output {folder} is a file. Name a folder with --out.")
    if folder.is_dir() and Path.cwd().is_relative_to(folder.resolve()):
        raise ConfigError(f"The output {folder} holds the working folder. Name a folder of its own with --out.")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / RESULT_FILE).exists():
        raise ConfigError(f"The folder {folder} holds other files and no result. Name a new folder with --out.")
    ancestor = next(parent for parent in folder.resolve().parents if parent.exists())
    if not ancestor.is_dir() or not os.access(ancestor, os.W_OK):
        raise ConfigError(f"Cannot write in {ancestor}. Name another folder with --out.")


@contextmanager
def replacing(folder: Path, owned: set[str]) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `folder` on success. Files that are not `owned` stay."""
    check_destination(folder)
    folder = folder.resolve()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=f".{folder.name}.", dir=folder.parent))
        try:
            (scratch / "new").mkdir()
            yield scratch / "new"
            with _uninterrupted():
                _swap(scratch / "new", folder, scratch / "old", owned)
        finally:
            holds_the_only_copy = (scratch / "old").exists() and not folder.exists()
            if not holds_the_only_copy:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot write the result to {folder}: {error.strerror}. Free some space or use --out."
        ) from error


def _swap(new: Path, folder: Path, old: Path, owned: set[str]) -> None:
    if folder.exists():
        _copy_users_files(folder, new, owned)
        folder.rename(old)
    try:
        new.rename(folder)
    except OSError:
        if old.exists():
            old.rename(folder)
        raise


def _copy_users_files(folder: Path, new: Path, owned: set[str]) -> None:
    for entry in folder.iterdir():
        copy = new / entry.name
        if entry.name in owned or copy.exists():
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, copy, symlinks=True)
        else:
            shutil.copy2(entry, copy, follow_symlinks=False)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignores Ctrl-C meanwhile. Only the main thread can be interrupted, or set a handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
