"""The user's rows: in memory, or a large file that is read a part at a time."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.config import ReadSpec
from evenhand.errors import DataError
from evenhand.numerics.arrays import Array
from evenhand.numerics.randomness import stream
from evenhand.tables.files.base import Tidying
from evenhand.tables.files.table import TableFile, notes_without
from evenhand.tables.frames import MAX_LEVELS, as_frame

SAMPLE_ROWS = 200_000

Adjustment = Callable[[pd.DataFrame], pd.DataFrame]


class Choices(NamedTuple):
    """Where a file can be read in two ways, and only the model can say which is right."""

    untidied: pd.DataFrame  # the tidied columns as pandas reads them, for the dataset's own rows
    tidied: dict[str, Tidying]
    names_in_pandas: dict[str, str]
    strays: dict[str, str]  # for each column of numbers that stray words keep as text, the error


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
    choices: Choices | None = None  # until they have been made
    read: ReadSpec = field(default_factory=ReadSpec)  # reads another file of the same kind as this one was read
    renamed: dict[str, str] = field(default_factory=dict)  # the frame's name for a column, by its tidied name

    def settled(self, as_pandas: Collection[str]) -> Dataset:
        """With these columns as pandas reads them, and the rest tidied."""
        if self.choices is None:
            return self
        changed = [name for name in as_pandas if name in self.choices.tidied]
        frame = self.frame.assign(**{name: self.choices.untidied[name] for name in changed})
        file = None if self.file is None else self.file.reading_as_pandas(changed)
        # Another file may lack the very cells that made these columns text.
        could_be_numbers = [*self.choices.tidied, *self.choices.strays]
        text = [name for name in could_be_numbers if pd.api.types.infer_dtype(frame[name]) == "string"]
        cells = self.read.cells | dict.fromkeys(as_pandas, "pandas")
        read = self.read.changed(cells=cells, text=(*self.read.text, *text))
        return replace(self, frame=frame, file=file, choices=None, read=read, notes=notes_without(self.notes, changed))

    def with_names(self, names: dict[str, str]) -> Dataset:
        """Unlike an adjustment, this is not repeated on other data, which may have either set of names."""
        return replace(self, frame=self.frame.rename(columns=names), renamed=names) if names else self

    def tidied_names(self, names: Iterable[str]) -> list[str]:
        """What a file calls these columns of the frame."""
        tidied = {name: tidied_name for tidied_name, name in self.renamed.items()}
        return [tidied.get(name, name) for name in names]

    def adjusted(self, adjust: Adjustment) -> Dataset:
        return replace(self, frame=adjust(self.frame), adjustments=(*self.adjustments, adjust))

    def whole_columns(self, labels: list[Any]) -> pd.DataFrame:
        """These columns for every row, also of a large file."""
        if self.file is None:
            return self.frame[labels]
        return pd.concat(self.partition(number)[labels] for number in range(self.file.partitions))

    def covering(self, labels: list[Any]) -> Dataset:
        """A large file's sample with the extremes and categories of these columns too, which adjustments have made."""
        if self.file is None or not labels:
            return self
        pieces = [self.frame]
        untidied_pieces = [] if self.choices is None else [self.choices.untidied]
        for number in range(self.file.partitions):
            frame = self.partition(number)
            if not len(frame):
                continue
            is_lacking = _sample(frame[labels], 0, number) & ~frame.index.isin(self.positions)
            pieces.append(frame[is_lacking])
            if self.choices is not None:
                untidied = self.file.read_untidied(number) if self.file.tidied else frame[[]]
                untidied_pieces.append(untidied.set_axis(frame.index)[is_lacking])
        frame = pd.concat(pieces).sort_index()
        choices = self.choices and self.choices._replace(untidied=pd.concat(untidied_pieces).sort_index())
        return replace(self, frame=frame, positions=frame.index.to_numpy(), choices=choices)

    def partition(self, number: int) -> pd.DataFrame:
        if self.file is None:
            return self.frame
        frame = self.file.read(number).rename(columns=self.renamed)
        frame.index = pd.RangeIndex(self.starts[number], self.starts[number] + len(frame))
        for adjust in self.adjustments:
            frame = adjust(frame)
        return frame


def open_dataset(
    data: Any,
    read: ReadSpec,
    expect: Collection[str] = (),
    *,
    whole: bool = False,
    strict: Collection[str] | None = None,
) -> Dataset:
    """`TableFile` explains `expect` and `strict`."""
    if not isinstance(data, str | os.PathLike):
        frame = _with_index_levels(as_frame(data), expect)
        if frame.empty:
            raise DataError("The data is empty. Pass a table with at least one row and the model's columns.")
        return Dataset(frame, len(frame), np.arange(len(frame)), read=read)
    path = Path(data)
    file = TableFile(path, read, expect, strict)
    streamed = not whole and file.partitions > 1
    pieces = []
    untidied_pieces = []
    starts = [0]
    for number in range(file.partitions):
        frame = file.read(number)
        untidied = file.read_untidied(number) if file.tidied else frame[[]]
        frame.index = untidied.index = pd.RangeIndex(starts[-1], starts[-1] + len(frame))
        starts.append(starts[-1] + len(frame))
        if streamed and len(frame):
            keep = _sample(pd.concat([frame, untidied], axis=1), SAMPLE_ROWS // file.partitions, number)
            frame = frame[keep]
            untidied = untidied[keep]
        pieces.append(frame)
        untidied_pieces.append(untidied)
    frame = as_frame(pd.concat(pieces))
    return Dataset(
        frame,
        count=starts[-1],
        positions=frame.index.to_numpy(),
        path=path,
        file=file if streamed else None,
        starts=starts,
        notes=list(file.notes),
        choices=Choices(pd.concat(untidied_pieces), file.tidied, file.names_in_pandas, file.strays),
        read=read,
    )


def _with_index_levels(frame: pd.DataFrame, expect: Collection[str]) -> pd.DataFrame:
    """A level of the index that the options name, such as the id, becomes a column."""
    levels = [name for name in frame.index.names if name in expect and name not in frame.columns]
    return frame.reset_index(levels)[[*frame.columns, *levels]] if levels else frame


def _sample(frame: pd.DataFrame, most: int, number: int) -> Array:
    """A mask of random rows, and of those without which the sample would give another schema than the whole."""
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
    return keep
