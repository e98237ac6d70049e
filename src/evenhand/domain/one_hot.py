"""One-hot groups: several 0/1 columns that together hold one protected attribute."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evenhand.config import TwinSpec
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.tables.frames import labels_by_name

DROPPED_LEVEL = "(other)"  # the level of rows with no indicator set, unless the config names it

_INDICATOR_VALUES = [0, 1, False, True]
_PAIRS = [("male", "female"), ("m", "f"), ("man", "woman"), ("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0")]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_MOST_LEVELS_IN_A_NAME = 2
_SEPARATORS = "_=.:- "  # between the group's name and the level, as in race_Black


def indicators_of(name: str, frame: pd.DataFrame) -> list[str]:
    """The 0/1 columns that one-hot encoding would have made of a column with this name."""
    prefixes = (f"{name}_", f"{name}=")
    return [
        column
        for column, label in labels_by_name(frame).items()
        if column.startswith(prefixes) and frame[label].isin(_INDICATOR_VALUES).all()
    ]


def name_for_dropped(name: str, columns: list[str], frame: pd.DataFrame) -> str | None:
    """What to call the level that has no column, such as Female beside sex_Male. None if every row has one set."""
    labels = labels_by_name(frame)
    if frame[[labels[column] for column in columns]].to_numpy(dtype=bool).any(axis=1).all():
        return None
    levels = list(_columns_by_level(name, columns))
    if len(levels) == 1 and (opposite := opposite_of(levels[0])):
        return opposite
    return f"not {' or '.join(levels)}" if len(levels) <= _MOST_LEVELS_IN_A_NAME else f"any other {name}"


def opposite_of(level: str) -> str | None:
    """The other of a usual pair, such as Female for Male, in the same case."""
    opposite = _OPPOSITES.get(level.lower())
    if opposite is None:
        return None
    return opposite.upper() if level.isupper() else opposite.title() if level.istitle() else opposite


@dataclass(frozen=True)
class OneHot:
    """Indicator columns read as one attribute.

    `levels` gives a new column that names each row's level. That column is the protected one, and `links` makes
    each indicator follow it.
    """

    name: str
    indicators: dict[str, str]  # each level's column
    dropped: str | None  # the level that has no column, if there is one

    @classmethod
    def of(cls, name: str, spec: TwinSpec, frame: pd.DataFrame) -> OneHot:
        """The group that `[twins.NAME]` describes, checked against the data."""
        dropped = None if spec.dropped is None else str(spec.dropped)
        given = spec.one_hot or []
        indicators = _columns_by_level(name, given)
        if not indicators:
            raise ConfigError(f"twins.{name}.one_hot is empty. List the indicator columns.")
        if len(set(indicators.values())) < len(given) or dropped in indicators:
            raise ConfigError(f"twins.{name} names a level or an indicator twice. Give each level one column.")
        group = cls(name, indicators, dropped)
        group._check_columns(frame)
        if dropped is None and not (group._flags(frame).any(axis=1) | group._is_blank(frame)).all():
            return cls(name, indicators, DROPPED_LEVEL)
        return group

    def levels(self, frame: pd.DataFrame) -> Array:
        """The name of each row's level, shape (rows,). It is missing where all of the indicators are."""
        flags = self._flags(frame)
        has_several = flags.sum(axis=1) > 1
        if has_several.any():
            raise DataError(
                f"twins.{self.name}.one_hot: row {has_several.argmax() + 1} has several of "
                f"{listing(self.indicators.values())} set. List only columns that exclude each other."
            )
        names = np.array([*self.indicators, self.dropped], dtype=object)
        dropped_position = len(self.indicators)
        levels = names[np.where(flags.any(axis=1), flags.argmax(axis=1), dropped_position)]
        return np.where(self._is_blank(frame), np.nan, levels)

    def links(self) -> dict[str, dict[Value, Value]]:
        """A link for each indicator, in the config's form: 1 for its own level, and 0 for every other."""
        levels = list(self.indicators)
        if self.dropped is not None:
            levels.append(self.dropped)
        links = {}
        for own_level, column in self.indicators.items():
            links[column] = {level: int(level == own_level) for level in levels}
        return links

    def _check_columns(self, frame: pd.DataFrame) -> None:
        labels = labels_by_name(frame)
        if self.name in labels:
            raise ConfigError(
                f"twins.{self.name}.one_hot: the data already has a column {self.name!r}. Name the group otherwise."
            )
        for column in self.indicators.values():
            if column not in labels:
                raise DataError(f"twins.{self.name}.one_hot: no column {column!r}. {did_you_mean(column, labels)}")

    def _flags(self, frame: pd.DataFrame) -> Array:
        """Which indicators are set, shape (rows, indicators)."""
        cells = self._cells(frame)
        if not (cells.isin(_INDICATOR_VALUES).all(axis=1) | self._is_blank(frame)).all():
            raise DataError(f"twins.{self.name}.one_hot: {listing(self.indicators.values())} must hold only 0 and 1.")
        return cells.isin([1, True]).to_numpy(dtype=bool)

    def _is_blank(self, frame: pd.DataFrame) -> Array:
        """Which rows have no group, as one without a match in the demographics. Shape (rows,)."""
        return self._cells(frame).isna().all(axis=1).to_numpy()

    def _cells(self, frame: pd.DataFrame) -> pd.DataFrame:
        labels = labels_by_name(frame)
        return frame[[labels[column] for column in self.indicators.values()]]


def _columns_by_level(name: str, given: list[str] | dict[Value, str]) -> dict[str, str]:
    """Where the config only lists columns, a level is what follows the group's name in its column's name."""
    if isinstance(given, dict):
        return {str(level): column for level, column in given.items()}
    columns = {}
    for column in given:
        level = column.removeprefix(name).lstrip(_SEPARATORS)
        columns[level or column] = column
    return columns
