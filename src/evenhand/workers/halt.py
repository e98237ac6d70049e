"""A signal to stop that reaches shards in other processes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Halt:
    """Tells running shards to stop and return what they have. As a file, it reaches other processes too."""

    path: Path

    def set(self) -> None:
        self.path.touch()
