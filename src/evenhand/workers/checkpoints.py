"""Finished shards on disk, so that a killed run can go on. Nothing here is a pickle."""

from __future__ import annotations

import io
import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array

FORMAT = 1


class Checkpoint:
    """A hidden folder beside the result's. A shard is arrays, frames and JSON values, in tuples, lists and dicts.

    A named tuple comes back as a list, for its reader to rebuild.
    """

    def __init__(self, out: Path, identity: dict[str, Any], *, resume: bool) -> None:
        self.folder = out.resolve().with_name(f".{out.resolve().name}.checkpoint")
        self._manifest = {"format": FORMAT, **identity}
        self.resumed = resume and self._matches()
        if not self.resumed:
            self.discard()
            self._write("manifest.json", json.dumps(self._manifest).encode())

    def _matches(self) -> bool:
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
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f"{name}.part").write_bytes(content)
            (self.folder / f"{name}.part").replace(self.folder / name)
        except OSError as error:
            raise ConfigError(
                f"Cannot write in {self.folder}: {error.strerror}. Free some space or use --out."
            ) from error

    def save(self, key: str, shard: Any) -> None:
        arrays: list[Array] = []
        outline = json.dumps(_outline(shard, arrays))
        np.savez(stream := io.BytesIO(), *arrays, outline=np.frombuffer(outline.encode(), np.uint8))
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
        return self.folder / f"{key}.journal"

    @property
    def holds_work(self) -> bool:
        return any(file.stat().st_size for file in self.folder.glob("*-*.*"))

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _outline(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray | pd.DataFrame):
        frame = isinstance(value, pd.DataFrame)
        arrays.append(np.frombuffer(value.to_parquet(), np.uint8) if isinstance(value, pd.DataFrame) else value)
        return {"frame" if frame else "array": len(arrays) - 1}
    if isinstance(value, dict):
        return {"items": [[key, _outline(each, arrays)] for key, each in value.items()]}
    if isinstance(value, list | tuple):
        return [_outline(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _filled(outline: Any, arrays: Any) -> Any:
    if isinstance(outline, list):
        return [_filled(each, arrays) for each in outline]
    if not isinstance(outline, dict):
        return outline
    if "items" in outline:
        return {key: _filled(each, arrays) for key, each in outline["items"]}
    if "array" in outline:
        return arrays[f"arr_{outline['array']}"]
    return pd.read_parquet(io.BytesIO(arrays[f"arr_{outline['frame']}"].tobytes()))
