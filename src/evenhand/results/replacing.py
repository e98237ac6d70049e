"""Writes a result folder whole or not at all."""

from __future__ import annotations

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evenhand.errors import ConfigError


@contextmanager
def replacing(folder: Path, owned: set[str]) -> Iterator[Path]:
    """Yields an empty folder that takes the place of `folder` on success. Files that are not `owned` stay."""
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
        if entry.name in owned:
            continue
        if copy.exists():
            raise ConfigError(f"The result would replace your file {entry}. Move it, or use --out.")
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
