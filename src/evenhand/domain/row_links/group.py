"""A map of values onto a column that has been spread over indicators, such as relationship_Husband."""

from __future__ import annotations

import difflib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.indicators import IndicatorGroup
from evenhand.domain.links import LinkSpec, ValueMap, build_link, has_words, link_values, map_mismatch
from evenhand.domain.one_hot import DROPPED_LEVEL
from evenhand.domain.row_links.base import Codes, RowLink
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.values import locate

_LIKE_A_TYPO = 0.8


def as_category(group: IndicatorGroup, dropped: str = DROPPED_LEVEL) -> Column:
    """The column that the indicators were made from. Its codes are the group's levels."""
    levels = pd.Series([*group.levels, dropped] if group.has_dropped else group.levels, dtype=object)
    return Column(group.name, "category", 0, len(levels) - 1, levels.dtype, levels)


class GroupLink(RowLink):
    """Its `columns` are the indicators that the map names, or all of them for bands or the dropped level."""

    def __init__(self, schema: Schema, protected: int, group: IndicatorGroup, spec: LinkSpec, place: str) -> None:
        if not isinstance(spec, Mapping) or has_words(spec):
            raise ConfigError(f"{place}: {group.name!r} is a group of indicators. Map protected values to its levels.")
        self.name = group.name
        self.spec = spec
        self.group = group
        self.category = as_category(group, _name_of_dropped(group, spec))
        self.map = build_link(schema.columns[protected], self.category, int(group.columns[0]), spec)
        named = np.unique(self.map.members if isinstance(self.map, ValueMap) else self.map.targets).astype(int)
        sets_all = group.dropped in named or not isinstance(self.map, ValueMap)
        self.levels = np.arange(group.dropped) if sets_all else named  # one for each of `columns`
        self.columns = tuple(group.columns[self.levels].tolist())
        self.sources = (protected,)

    def follow(self, row: Codes, twin: Codes) -> Codes:
        (source,) = self.sources
        level = self._level(row)
        moved = np.where(differ(row[source], twin[source]), self.map.follow(twin[source], level), level)
        return self._indicators(row, level, moved)

    def fitted(self, row: Codes) -> Codes:
        level = self._level(row)
        protected = row[self.sources[0]]
        return self._indicators(row, level, self.map.follow(protected, level))

    def canonical(self, row: Codes) -> Codes:
        level = self._level(row)
        anchor = self.map.keys[0] if isinstance(self.map, ValueMap) else 0.0
        return self._indicators(row, level, self.map.follow(np.full(level.shape, anchor), level))

    def _level(self, row: Codes) -> Array:
        """Where the map does not name the dropped level, that stands for every other one too."""
        return np.select([row[column] == 1 for column in self.columns], self.levels.tolist(), self.group.dropped)

    def _indicators(self, row: Codes, level: Array, moved: Array) -> Codes:
        pairs = zip(self.columns, self.levels, strict=True)
        return {column: np.where(moved == level, row[column], moved == own) for column, own in pairs}

    def mismatch(self, schema: Schema, rows: Rows, option: str) -> str | None:
        (source,) = self.sources
        columns = (schema.columns[source], self.category)
        return map_mismatch(self.map, columns, rows[:, source], self.group.levels_in(rows), option)


def _name_of_dropped(group: IndicatorGroup, spec: LinkSpec) -> str:
    """The one value of the map that has no indicator, unless it looks like a slip for one that has."""
    unknown = {str(value) for value in link_values(spec) if locate(value, group.levels) is None}
    if len(unknown) != 1:
        return DROPPED_LEVEL
    (name,) = unknown
    is_a_slip = difflib.get_close_matches(name.lower(), [level.lower() for level in group.levels], 1, _LIKE_A_TYPO)
    return DROPPED_LEVEL if is_a_slip else name
