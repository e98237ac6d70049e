"""Asks the model about the same rows in several readings, within a limit on queries."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.models.base import Model
from evenhand.numerics.arrays import Array
from evenhand.study.answer_checks import ABSOLUTE_NOISE, RELATIVE_NOISE
from evenhand.study.asking import guarded
from evenhand.study.outputs import as_output

Reply = Array | EvenhandError
"""The model's answer to each row, shape (rows, outputs), or how it failed on them."""

AsPandas = frozenset[str | None]
"""The columns that are read as pandas reads them. None stands for the columns' names."""


class Stranger(NamedTuple):
    """A value that no model knows, to stand in every cell of a column. It shows what not responding looks like."""

    column: str | None
    value: str | float


class OutOfQueries(Exception):
    """The next question would pass the limit."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Some rows: all the model's inputs tidied, and those that differ as pandas reads them."""

    tidied: pd.DataFrame
    untidied: pd.DataFrame
    replies: dict[Hashable, tuple[Array, Reply]] = field(default_factory=dict)  # each with its rows' positions

    @property
    def rows(self) -> Array:
        return np.arange(len(self.tidied))


@dataclass
class Asker:
    """`names` are those that the model is known to want, and `names_in_pandas` those that it may."""

    model: Model
    names: dict[str, str]
    names_in_pandas: dict[str, str]
    limit: int
    queries: int = 0

    def ask(self, batch: Batch, rows: Array, as_pandas: AsPandas, stranger: Stranger | None = None) -> Reply:
        """`rows` are sorted positions in the batch."""
        key = (as_pandas, stranger)
        if key in batch.replies:
            asked, reply = batch.replies[key]
            if isinstance(reply, EvenhandError) and np.isin(asked, rows).all():
                return reply
            if not isinstance(reply, EvenhandError) and np.isin(rows, asked).all():
                return reply[asked.searchsorted(rows)]
        reply = self._ask_twice_if_it_fails(self._frame(batch, as_pandas, stranger).iloc[rows])
        batch.replies[key] = (rows, reply)
        return reply

    def _frame(self, batch: Batch, as_pandas: AsPandas, stranger: Stranger | None) -> pd.DataFrame:
        frame = batch.tidied.copy()
        for name in as_pandas - {None}:
            frame[name] = batch.untidied[name]
        names = self.names_in_pandas if None in as_pandas else self.names
        if stranger is not None and stranger.column is not None:
            frame[stranger.column] = stranger.value
        elif stranger is not None:
            names = {name: f"{stranger.value}{at}" for at, name in enumerate(self.names_in_pandas)}
        return frame.rename(columns=names)

    def _ask_twice_if_it_fails(self, frame: pd.DataFrame) -> Reply:
        """Only a failure that comes again is about the cells. Any other is the model's own, and is raised."""
        first = self._ask_once(frame)
        if not isinstance(first, EvenhandError):
            return first
        second = self._ask_once(frame)
        if isinstance(second, EvenhandError) or self.model.remote:  # a server is always allowed another try
            return second
        raise first

    def _ask_once(self, frame: pd.DataFrame) -> Reply:
        if self.queries + len(frame) > self.limit:
            raise OutOfQueries
        self.queries += len(frame)
        call = self.model.scores if self.model.separate_scores else self.model.predict
        try:
            # A warning about cells that the model will never get again would only mislead.
            with self.model.probing(), warnings.catch_warnings(action="ignore"):
                prepared = guarded(self.model.prepare, frame.reset_index(drop=True))
                return as_output(guarded(call, prepared), len(frame)).reshape(len(frame), -1)
        except EvenhandError as error:
            return error


def differing(first: Array, second: Array) -> Array:
    """Where two answers to the same rows differ by more than rounding, shape (rows,)."""
    if first.shape != second.shape:
        return np.ones(len(first), dtype=bool)
    if first.dtype.kind == "f" and second.dtype.kind == "f":
        return np.asarray(~np.isclose(first, second, RELATIVE_NOISE, ABSOLUTE_NOISE).all(axis=1))
    return np.asarray((first.astype(object) != second.astype(object)).any(axis=1))
