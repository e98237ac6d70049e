"""Finds the columns whose values go with a protected column's values, one by one or in bands."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.indicators import PREFIX_ENDINGS, group_named
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import STRAYS, LinkSpec, has_edges, link_values
from evenhand.domain.row_links.group import as_category
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows, ranked
from evenhand.numerics.hashing import hash_rows
from evenhand.summary.basics import Value

_MAX_LEVELS = 128
_MIN_ROWS_PER_LEVEL = 5
_MAX_ERROR_RATIO = 0.25  # a link's errors, against those of always guessing the commonest linked value
_MIN_COVERAGE = 0.05  # the share of a group that must hold a value for it to count as that group's own
_MAX_CHANCE = 1e-4  # that a value falls to one group by luck
_WELL_SUPPORTED = 100  # rows, for a link that governs only part of the data
_TOO_LONG_FOR_FEW_PEOPLE = 750  # rows
_FIRST_ROWS = 1000  # enough to show that most columns have too many values


@dataclass(frozen=True)
class _Values:
    """A column's values at some codes. Few tables show a link, so a value is looked up only when it is needed."""

    column: Column
    codes: Array

    def __getitem__(self, place: int | np.integer) -> Value:
        return self.column.value_of(self.codes[place])


class _CrossTable(NamedTuple):
    """How many rows hold each pair of a protected value and a value of another column."""

    counts: Array  # (protected values, linked values)
    protected_values: _Values
    linked_values: _Values


class MapFinder:
    """Looks for links of one protected column, whose real rows hold `codes`, shape (rows,)."""

    def __init__(self, protected: Column, codes: Array) -> None:
        self._protected = protected
        is_present = protected.is_filled(codes)
        self._present_rows = slice(None) if is_present.all() else np.flatnonzero(is_present)
        self._groups, self._group_of_row = ranked(codes[self._present_rows])

    def link_to(self, other: Column, codes: Array) -> LinkSpec | None:
        table = self._cross_table(other, codes)
        if table is None:
            return None
        if self._protected.numeric and len(table.counts) > MAX_CODES:
            return _as_bands(table)
        return _as_function(table) or _as_exclusive_values(table)

    def _cross_table(self, other: Column, codes: Array) -> _CrossTable | None:
        """The table over the rows that hold both values, or None if it is too small or too sparse to show a link."""
        codes = codes[self._present_rows]
        most_levels = _MAX_LEVELS + 1  # one may be that of the missing cells
        if other.kind == "carried" or len(np.unique(codes[:_FIRST_ROWS])) > most_levels:
            return None
        levels, level_of_row = ranked(codes)
        if not 2 <= len(levels) <= most_levels:
            return None
        cells = self._group_of_row * len(levels) + level_of_row
        counts = np.bincount(cells, minlength=len(self._groups) * len(levels)).reshape(-1, len(levels))
        is_a_value = other.is_filled(levels)
        levels, counts = levels[is_a_value], counts[:, is_a_value]
        if not 2 <= len(levels) <= min(_MAX_LEVELS, counts.sum() / _MIN_ROWS_PER_LEVEL):
            return None
        occurs = counts.any(axis=1)
        if occurs.sum() < 2:
            return None
        return _CrossTable(counts[occurs], _Values(self._protected, self._groups[occurs]), _Values(other, levels))


def may_be_clustered(column: Column, codes: Array) -> bool:
    """Whether single values of a quantity may go with one group by chance.

    A short table may hold few people, with several rows for each. Then each age belongs to one person, and so to one
    sex, although age says nothing about sex.
    """
    return len(codes) < _TOO_LONG_FOR_FEW_PEOPLE and column.numeric and len(np.unique(codes)) > MAX_CODES


def rests_on_clusters(schema: Schema, rows: Rows, name: str, link: LinkSpec) -> bool:
    if isinstance(link, str) or has_edges(link) or name not in schema.positions:
        return False
    position = schema.positions[name]
    return may_be_clustered(schema.columns[position], rows[:, position])


def weakly_supported(schema: Schema, rows: Rows, links: dict[str, LinkSpec]) -> set[str]:
    """Those of some discovered links that may well be chance. Rows that repeat each other count as one."""
    _, distinct_rows = np.unique(hash_rows(rows, np.flatnonzero(schema.is_usable)), return_index=True)
    weak = {name for name, link in links.items() if rests_on_clusters(schema, rows, name, link)}
    for name, link in links.items():
        if not link_values(link):  # a formula has been tried on every value, and words mean what they say
            continue
        group = None if name in schema.positions else group_named(schema, rows, name)
        column = schema.columns[schema.positions[name]] if group is None else as_category(group)
        codes = rows[:, schema.positions[name]] if group is None else group.levels_in(rows)
        is_governed = np.isin(codes, [column.code_of(value, name) for value in link_values(link)])
        if is_governed.mean() < 1 - STRAYS and is_governed[distinct_rows].sum() < _WELL_SUPPORTED:
            weak.add(name)
    return weak


def _explains(counts: Array, guesses: Array) -> bool:
    """Whether guessing one linked value for each protected value is right for all but a few stray rows.

    A column that is nearly constant is easy to guess anyway, so the guesses must also beat its commonest value.
    """
    total = counts.sum()
    errors = total - counts[np.arange(len(counts)), guesses].sum()
    baseline_errors = total - counts.sum(axis=0).max()
    is_accurate = errors <= STRAYS * total
    beats_baseline = baseline_errors >= _MIN_ROWS_PER_LEVEL and errors <= _MAX_ERROR_RATIO * baseline_errors
    return bool(is_accurate and beats_baseline)


def _as_function(table: _CrossTable) -> LinkSpec | None:
    """A link if the protected value fixes the linked one: a title, a copy under another name, an indicator."""
    if table.counts.sum() < _MIN_ROWS_PER_LEVEL * len(table.counts):
        return None
    commonest = table.counts.argmax(axis=1)
    if not _explains(table.counts, commonest):
        return None
    return {table.protected_values[group]: table.linked_values[level] for group, level in enumerate(commonest)}


def _as_exclusive_values(table: _CrossTable) -> LinkSpec | None:
    """A link if at least two groups have linked values of their own, as men have Husband and women have Wife."""
    counts = table.counts
    level_sizes = counts.sum(axis=0)
    group_sizes = counts.sum(axis=1, keepdims=True)
    is_exclusive = counts >= (1 - STRAYS) * level_sizes
    # By luck, n rows all fall into one group with a chance of that group's share to the power of n.
    log_chance = counts * np.log(group_sizes / counts.sum())
    is_surprising = log_chance < np.log(_MAX_CHANCE)
    is_common = counts >= _MIN_COVERAGE * group_sizes
    owned_counts = counts * (is_exclusive & is_surprising & is_common)

    link = {}
    for group in np.flatnonzero(owned_counts.any(axis=1)):
        commonest_first = np.argsort(-owned_counts[group], kind="stable")
        members = [table.linked_values[level] for level in commonest_first if owned_counts[group, level]]
        link[table.protected_values[group]] = members if len(members) > 1 else members[0]
    return link if len(link) > 1 else None


def _as_bands(table: _CrossTable) -> LinkSpec | None:
    """A link if the linked values are consecutive ranges of a protected number, as age groups are."""
    counts = table.counts
    # rows_below[i, level] counts the level's rows that hold one of the i lowest protected values.
    rows_below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    medians = (rows_below >= rows_below[-1] / 2).argmax(axis=0)
    bands = np.argsort(medians, kind="stable")
    # The best cut between two neighbouring bands has most of the lower one below it, and least of the upper one.
    separation = rows_below[:, bands[:-1]] - rows_below[:, bands[1:]]
    cuts = np.maximum.accumulate(separation.argmax(axis=0))
    guesses = bands[np.searchsorted(cuts, np.arange(len(counts)), side="right")]
    edges = np.flatnonzero(np.diff(guesses)) + 1
    if not len(edges) or not _explains(counts, guesses):
        return None
    return {
        "edges": [table.protected_values[edge] for edge in edges],
        "labels": [table.linked_values[guesses[start]] for start in [0, *edges]],
    }


def indicator_siblings(schema: Schema, rows: Rows, position: int) -> list[str]:
    """The one-hot group that a 0/1 column belongs to, judged by a shared prefix and by never being set together."""
    if not _is_indicator(schema.columns[position]):
        return []
    name = schema.names[position]
    prefixes = [name[: end + 1] for end, letter in enumerate(name) if letter in PREFIX_ENDINGS]
    indicators = [other for other, column in enumerate(schema.columns) if _is_indicator(column)]
    for prefix in prefixes:
        group = [other for other in indicators if schema.names[other].startswith(prefix)]
        if position not in group or len(group) < 2:
            continue
        most_set_together = rows[:, group].sum(axis=1).max()
        if most_set_together == 1:
            return [schema.names[other] for other in group]
    return []


def _is_indicator(column: Column) -> bool:
    return column.kind != "carried" and column.low == 0 and column.high == 1 and set(column.values) <= {0, 1}
