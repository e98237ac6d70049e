"""Finished shards on disk, so that a killed run can go on. Nothing here is a pickle."""

from __future__ import annotations

import io
import json
import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array

FORMAT = 1


class Checkpoint:
    """A hidden folder beside the result's, with one `.npz` file for each finished shard.

    A shard's result is made of arrays, frames and JSON values, in tuples, lists and dicts. A named tuple comes back
    as a plain list, so the order of its fields is part of the stored format.

    A run is resumed only if its `identity` is the stored one. The error names the first key that differs.
    """

    def __init__(self, out: Path, identity: Mapping[str, object], *, resume: bool) -> None:
        self.folder = out.resolve().with_name(f".{out.resolve().name}.checkpoint")
        self._manifest = {"format": FORMAT, **identity}
        self.resumed = resume and self._can_resume()
        if not self.resumed:
            self.discard()
            self._write("manifest.json", json.dumps(self._manifest).encode())

    def _can_resume(self) -> bool:
        try:
            stored = json.loads((self.folder / "manifest.json").read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return False
        if differing := [key for key, value in self._manifest.items() if stored.get(key) != value]:
            raise ConfigError(
                f"The checkpoint in {self.folder} is from a run with another {differing[0]}. "
                "Resume with the same model, data and options, or drop --resume to start anew."
            )
        return True

    def _write(self, name: str, content: bytes | memoryview) -> None:
        """The file gets its name only once it is whole."""
        unfinished = self.folder / f"{name}.part"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(content)
            unfinished.replace(self.folder / name)
        except OSError as error:
            raise ConfigError(
                f"Cannot write in {self.folder}: {error.strerror}. Free some space or use --out."
            ) from error

    def save(self, key: str, shard: object) -> None:
        arrays: list[Array] = []
        outline = json.dumps(_outline(shard, arrays))
        stream = io.BytesIO()
        np.savez(stream, *arrays, outline=np.frombuffer(outline.encode(), np.uint8))
        self._write(f"{key}.npz", stream.getbuffer())
        self.journal(key).unlink(missing_ok=True)

    def load(self, key: str) -> Any:
        """The shard, or None if it is not there or not whole."""
        if not self.resumed:
            return None
        try:
            with np.load(self.folder / f"{key}.npz") as arrays:
                return _filled(json.loads(arrays["outline"].tobytes()), arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def journal(self, key: str) -> Path:
        """Where a shard that is still running may note its progress."""
        return self.folder / f"{key}.journal"

    @property
    def holds_work(self) -> bool:
        shards_and_journals = self.folder.glob("*-*.*")  # as in rows-0.npz
        return any(file.stat().st_size for file in shards_and_journals)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _outline(value: object, arrays: list[Array]) -> object:
    """The value as JSON. Each array or frame in it is appended to `arrays`, and stands there by its position."""
    if isinstance(value, pd.DataFrame):
        arrays.append(np.frombuffer(value.to_parquet(), np.uint8))
        return {"frame": len(arrays) - 1}
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, dict):  # as pairs, since JSON would turn numbers that are keys into text
        return {"items": [[key, _outline(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [_outline(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _filled(outline: object, arrays: Mapping[str, Array]) -> object:
    """The reverse of `_outline`."""
    if isinstance(outline, list):
        return [_filled(item, arrays) for item in outline]
    if not isinstance(outline, dict):
        return outline
    if "items" in outline:
        return {key: _filled(item, arrays) for key, item in outline["items"]}
    if "array" in outline:
        return arrays[f"arr_{outline['array']}"]
    return pd.read_parquet(io.BytesIO(arrays[f"arr_{outline['frame']}"].tobytes()))
