"""The user's rows: in memory, or a large file that is read a part at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import ReadSpec
from evenhand.errors import DataError
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.tables.files.table import TableFile
from evenhand.tables.frames import MAX_LEVELS, as_frame

SAMPLE_ROWS = 200_000

Adjustment = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Dataset:
    """`frame` holds every row; for a large file, a sample with each column's extremes and categories."""

    frame: pd.DataFrame
    count: int
    positions: Array  # of the frame's rows among all
    path: Path | None = None
    file: TableFile | None = None
    starts: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    adjustments: tuple[Adjustment, ...] = ()

    def adjusted(self, adjust: Adjustment) -> Dataset:
        return replace(self, frame=adjust(self.frame), adjustments=(*self.adjustments, adjust))

    def partition(self, number: int) -> pd.DataFrame:
        if self.file is None:
            return self.frame
        frame = self.file.read(number)
        frame.index = pd.RangeIndex(self.starts[number], self.starts[number] + len(frame))
        for adjust in self.adjustments:
            frame = adjust(frame)
        return frame


def open_dataset(data: Any, read: ReadSpec, expect: Collection[str] = (), *, whole: bool = False) -> Dataset:
    if not isinstance(data, str | os.PathLike):
        frame = as_frame(data)
        if frame.empty:
            raise DataError("The data is empty. Pass a table with at least one row and the model's columns.")
        return Dataset(frame, len(frame), np.arange(len(frame)))
    path = Path(data)
    file = TableFile(path, read, expect)
    streamed = not whole and file.partitions > 1
    pieces = []
    starts = [0]
    for number in range(file.partitions):
        frame = file.read(number)
        frame.index = pd.RangeIndex(starts[-1], starts[-1] + len(frame))
        starts.append(starts[-1] + len(frame))
        pieces.append(_condense(frame, SAMPLE_ROWS // file.partitions, number) if streamed and len(frame) else frame)
    frame = as_frame(pd.concat(pieces))
    return Dataset(
        frame, starts[-1], frame.index.to_numpy(), path, file if streamed else None, starts, list(file.notes)
    )


def _condense(frame: pd.DataFrame, most: int, number: int) -> pd.DataFrame:
    """A random sample, and the rows without which the sample would give another schema than the whole."""
    keep = np.zeros(len(frame), dtype=bool)
    keep[stream(0, "condense", number).permutation(len(frame))[:most]] = True
    for _, cells in frame.items():
        keep[cells.isna().to_numpy().argmax()] = True
        try:
            firsts = ~cells.duplicated().to_numpy()
        except TypeError:
            continue
        if pd.api.types.is_numeric_dtype(cells) and cells.notna().any():
            values = cells.to_numpy(dtype=float, na_value=np.nan)
            keep[[np.nanargmin(values), np.nanargmax(values), np.nanargmax(np.abs(values - np.rint(values)))]] = True
            keep |= firsts & (firsts.sum() <= 256)
        else:
            keep |= firsts & (firsts.sum() <= MAX_LEVELS)
    return frame[keep]
