"""Links: columns that restate a protected one, and so change with it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import TwinSpec
from evenhand.domain.column import Column
from evenhand.errors import ConfigError, DataError, did_you_mean, listing
from evenhand.numerics.arrays import Array
from evenhand.tables.frames import labels_by_name

DROPPED_LEVEL = "(other)"


@dataclass(frozen=True, eq=False)
class ValueMap:
    """Protected value to linked value. A linked value outside the map stays as it is."""

    column: int
    keys: Array  # protected values, sorted
    targets: Array
    members: Array  # every linked value that the map names
    owners: Array  # the protected value that each member is named under

    def allows(self, protected: Array, linked: Array) -> Array:
        """Which rows hold a pair that the map names."""
        return np.isin(protected + 1j * linked, self.owners + 1j * self.members)

    def follow(self, protected: Array, linked: Array) -> Array:
        at = np.minimum(np.searchsorted(self.keys, protected), len(self.keys) - 1)
        return np.where((self.keys[at] == protected) & np.isin(linked, self.members), self.targets[at], linked)


@dataclass(frozen=True, eq=False)
class Bins:
    """A band derived from a protected number. Each edge is the first value of the next band."""

    column: int
    edges: Array
    targets: Array

    def follow(self, protected: Array, linked: Array) -> Array:
        return np.where(np.isnan(protected), linked, self.targets[np.searchsorted(self.edges, protected, "right")])


Link = ValueMap | Bins


def build_link(protected: Column, linked: Column, position: int, spec: dict[Any, Any]) -> Link:
    place = f"twins.{protected.name}.links.{linked.name}"
    if not spec:
        raise ConfigError(f"{place} is empty. Map protected values to linked ones, or give edges and labels.")
    if "edges" in spec or "labels" in spec:
        return _bins(protected, linked, position, spec, place)
    targets = {}
    members = []
    owners = []
    for key, values in spec.items():
        codes = [
            linked.code_of(value, place) for value in (values if values and isinstance(values, list) else [values])
        ]
        owner = protected.code_of(key, place)
        targets[owner] = codes[0]
        owners += [owner] * len(codes)
        members += codes
    if len(set(targets.values())) < 2:
        raise ConfigError(f"{place} would never change anything. Map at least two values, each to its own.")
    keys = sorted(targets)
    return ValueMap(
        position, np.array(keys), np.array([targets[key] for key in keys]), np.array(members), np.array(owners)
    )


def _bins(protected: Column, linked: Column, position: int, spec: dict[Any, Any], place: str) -> Bins:
    for key in spec.keys() - {"edges", "labels"}:
        raise ConfigError(f"Unknown option '{place}.{key}'. {did_you_mean(key, ['edges', 'labels'])}")
    if not protected.numeric:
        raise ConfigError(f'{place}: edges need a numeric column. Declare {protected.name!r} with type = "integer".')
    try:
        edges = np.array(list(spec["edges"]), dtype=float)
        labels = list(spec["labels"])
    except (KeyError, TypeError, ValueError):
        raise ConfigError(f"{place} needs edges (a list of numbers) and labels (a list).") from None
    if len(labels) != len(edges) + 1 or not len(edges) or not (np.diff(edges) > 0).all():
        raise ConfigError(f"{place} needs rising edges and one more label than edges.")
    return Bins(position, edges, np.array([linked.code_of(label, place) for label in labels]))


def link_values(spec: dict[Any, Any]) -> list[Any]:
    """Every linked value that a link names."""
    values = [spec.get("labels", [])] if "edges" in spec else list(spec.values())
    return [each for value in values for each in (value if isinstance(value, list) else [value])]


def indicators_of(name: str, frame: pd.DataFrame) -> list[str]:
    """The 0/1 columns that one-hot encoding would have made of a column with this name."""
    return [
        other
        for other, label in labels_by_name(frame).items()
        if other.startswith((f"{name}_", f"{name}=")) and frame[label].isin([0, 1, False, True]).all()
    ]


@dataclass(frozen=True)
class OneHot:
    """Indicator columns read as one attribute: a column of levels, linked to each indicator."""

    name: str
    indicators: dict[str, str]  # level to column
    dropped: str | None

    @classmethod
    def of(cls, name: str, spec: TwinSpec, frame: pd.DataFrame) -> OneHot:
        given = spec.one_hot or []
        if isinstance(given, dict):
            indicators = {str(level): column for level, column in given.items()}
        else:
            indicators = {column.removeprefix(name).lstrip("_=.:- ") or column: column for column in given}
        labels = labels_by_name(frame)
        if not indicators:
            raise ConfigError(f"twins.{name}.one_hot is empty. List the indicator columns.")
        if len(set(indicators.values())) < len(given) or (spec.dropped is not None and str(spec.dropped) in indicators):
            raise ConfigError(f"twins.{name} names a level or an indicator twice. Give each level one column.")
        if name in labels:
            raise ConfigError(
                f"twins.{name}.one_hot: the data already has a column {name!r}. Name the group otherwise."
            )
        for column in indicators.values():
            if column not in labels:
                raise DataError(f"twins.{name}.one_hot: no column {column!r}. {did_you_mean(column, labels)}")
        group = cls(name, indicators, None if spec.dropped is None else str(spec.dropped))
        if group.dropped is None and not group._flags(frame).any(axis=1).all():
            return cls(name, indicators, DROPPED_LEVEL)
        return group

    def levels(self, frame: pd.DataFrame) -> Array:
        flags = self._flags(frame)
        if (flags.sum(axis=1) > 1).any():
            raise DataError(
                f"twins.{self.name}.one_hot: row {(flags.sum(axis=1) > 1).argmax() + 1} has several of "
                f"{listing(self.indicators.values())} set. List only columns that exclude each other."
            )
        names = np.array([*self.indicators, self.dropped], dtype=object)
        return names[np.where(flags.any(axis=1), flags.argmax(axis=1), -1)]

    def links(self) -> dict[str, dict[Any, Any]]:
        levels = [*self.indicators, *([self.dropped] if self.dropped is not None else [])]
        return {column: {level: int(level == own) for level in levels} for own, column in self.indicators.items()}

    def _flags(self, frame: pd.DataFrame) -> Array:
        labels = labels_by_name(frame)
        cells = frame[[labels[column] for column in self.indicators.values()]]
        if not cells.isin([0, 1, False, True]).all(axis=None):
            raise DataError(f"twins.{self.name}.one_hot: {listing(self.indicators.values())} must hold only 0 and 1.")
        return cells.to_numpy(dtype=bool)
