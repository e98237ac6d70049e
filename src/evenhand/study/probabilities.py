"""A protected attribute that is known only as a probability for each group, as surnames and addresses give it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import Setup
from evenhand.domain.one_hot import DROPPED_LEVEL, opposite_of
from evenhand.errors import ConfigError, DataError, listing
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.tables.dataset import Dataset
from evenhand.tables.frames import labels_by_name
from evenhand.values import spelling

_PERCENT = 100
_ROUNDING = 0.0051  # of one probability that is written with two decimals
_HIGH_PERCENTAGE = 10  # numbers that never reach this are more likely a wrong column


@dataclass(frozen=True)
class Probabilities:
    """How one attribute's columns are read. A row in which any of them is missing has no group."""

    name: str
    columns: dict[str, str]  # by group
    whole: float  # what stands for certainty: 1, or 100
    rest: str | None  # the group that has what the columns leave over, if they leave anything
    stands_in: bool  # the data lacks the attribute's own column, so the plan makes one of each row's likeliest group

    @property
    def groups(self) -> list[str]:
        return [*self.columns] if self.rest is None else [*self.columns, self.rest]

    def chances(self, cells: Array) -> Array:
        """From the columns' cells, shape (rows, columns), to shape (rows, groups). NaN for a row without a group."""
        chances = np.clip(cells / self.whole, 0, 1)
        if self.rest is not None:
            chances = np.column_stack([chances, np.maximum(0, 1 - chances.sum(axis=1))])
        chances[~(chances.sum(axis=1) > 0)] = np.nan
        return np.asarray(chances)

    def with_stand_in(self, frame: pd.DataFrame) -> pd.DataFrame:
        labels = labels_by_name(frame)
        cells = frame[[labels[column] for column in self.columns.values()]].to_numpy(dtype=float, na_value=np.nan)
        chances = self.chances(cells)
        codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
        return frame.assign(**{self.name: pd.Categorical.from_codes(codes, pd.Index(self.groups))})


def with_probabilities(dataset: Dataset, setup: Setup) -> tuple[Dataset, dict[str, Probabilities]]:
    """Checks every row's probabilities, and adds the stand-in columns."""
    by_attribute = {}
    for name, spec in setup.groups.items():
        if not spec.probabilities or setup.data is None:
            continue
        columns = {spelling(group): column for group, column in spec.probabilities.items()}
        by_attribute[name] = probabilities = _read(name, columns, dataset)
        if probabilities.stands_in:
            if name in setup.twins and setup.twins[name].one_hot is not None:
                raise ConfigError(f"{name!r} has both one_hot and probabilities. Keep the one that gives its groups.")
            dataset = dataset.adjusted(probabilities.with_stand_in)
    return dataset, by_attribute


def _read(name: str, columns: dict[str, str], dataset: Dataset) -> Probabilities:
    place = f"groups.{name}.probabilities"
    labels = labels_by_name(dataset.frame)
    table = dataset.whole_columns([labels[column] for column in columns.values()])
    try:
        cells = table.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise DataError(f"{place}: {listing(columns.values())} must hold numbers. Correct them.") from None
    filled = cells[~np.isnan(cells).any(axis=1)]
    if not filled.any():
        raise DataError(f"{place}: no row has probabilities in {listing(columns.values())}. Name other columns.")
    highest = filled[filled.any(axis=1)].max(axis=1)
    whole = _PERCENT if np.median(highest) > 1 and highest.max() > _HIGH_PERCENTAGE else 1

    is_outside = (cells / whole < -_ROUNDING) | (cells / whole > 1 + _ROUNDING)
    if is_outside.any():
        row, column = np.argwhere(is_outside)[0]
        raise DataError(
            f"{place}: row {row + 1:,} has {cells[row, column]:g} in column {str(table.columns[column])!r}. Give "
            f"numbers from 0 to {whole}, and leave the cell empty where there is no estimate."
        )
    totals = cells.sum(axis=1) / whole
    slack = _ROUNDING * len(columns)
    if (is_over := totals > 1 + slack).any():
        row = is_over.argmax()
        raise DataError(
            f"{place}: in row {row + 1:,} they add up to {totals[row] * whole:.4g}, which is more than {whole}. "
            "List groups that exclude each other."
        )
    # Where all other rows add up to 1, a row of zeros means that there is no estimate.
    leaves_some = len(columns) == 1 or ((totals > 0) & (totals < 1 - slack)).any()
    own_column = dataset.frame[labels[name]] if name in labels else None
    rest = _name_of_rest(list(columns), own_column) if leaves_some else None
    return Probabilities(name, columns, whole, rest, stands_in=own_column is None)


def _name_of_rest(groups: list[str], own_column: pd.Series[Any] | None) -> str:
    unlisted = set() if own_column is None else set(map(spelling, own_column.dropna().unique())) - set(groups)
    if len(unlisted) == 1:
        return unlisted.pop()
    if len(groups) == 1:
        return opposite_of(groups[0]) or f"not {groups[0]}"
    return DROPPED_LEVEL if DROPPED_LEVEL not in groups else "(unlisted)"


def about_probabilities(probabilities: Probabilities) -> Iterator[Notice]:
    name = probabilities.name
    if probabilities.whole == _PERCENT:
        yield Notice("probabilities", f"The probabilities for {name!r} go above 1, and were read as percentages.")
    if probabilities.rest is not None:
        message = f"What the probabilities for {name!r} leave over counts for one more group, {probabilities.rest!r}."
        yield Notice("probabilities", message)
    if not probabilities.stands_in:
        message = (
            f"{name!r} has both a column and probabilities. Twins change the column, and impact is estimated from the "
            f"probabilities. To use the column for both, remove them from [groups.{name}]."
        )
        yield Notice("probabilities", message)
