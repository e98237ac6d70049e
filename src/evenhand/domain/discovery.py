"""Finds columns that restate a protected one, and proposes each as a link in the config's form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.column import Column
from evenhand.domain.inference import MAX_CODES
from evenhand.domain.links import LinkSpec, link_values
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.summary import Value

STRAYS = 0.02  # the share of rows that may contradict a link

_MAX_LEVELS = 128
_MIN_ROWS_PER_LEVEL = 5
_MAX_ERROR_RATIO = 0.25  # a link's errors, against those of always guessing the commonest linked value
_MIN_COVERAGE = 0.05  # the share of a group that must hold a value for it to count as that group's own
_MAX_CHANCE = 1e-4  # that a value falls to one group by luck
_WELL_SUPPORTED = 100  # rows, for a link that governs only part of the data
_TOO_LONG_FOR_FEW_PEOPLE = 750  # rows
_PREFIX_ENDINGS = "_=.:"  # what ends the shared part of the names in a one-hot group


class _CrossTable(NamedTuple):
    """How many rows hold each pair of a protected value and a value of another column."""

    counts: Array  # (protected values, linked values)
    protected_values: list[Value]
    linked_values: list[Value]


def discover_links(schema: Schema, rows: Rows, position: int, taken: set[int]) -> dict[str, LinkSpec]:
    """Links for the protected column at `position`, by column name. Columns in `taken` are not considered."""
    links = {}
    for other_position, other in enumerate(schema.columns):
        if other_position in taken or other_position == position or other.kind == "carried" or not other.read:
            continue
        if link := discover_link(schema, rows, position, other_position):
            links[other.name] = link
    return links


def discover_link(schema: Schema, rows: Rows, position: int, other_position: int) -> LinkSpec | None:
    protected = schema.columns[position]
    table = _cross_table(protected, rows[:, position], schema.columns[other_position], rows[:, other_position])
    if table is None:
        return None
    if protected.numeric and len(table.protected_values) > MAX_CODES:
        return _as_bands(table)
    return _as_function(table) or _as_exclusive_values(table)


def may_be_clustered(column: Column, codes: Array) -> bool:
    """Whether single values of a quantity may go with one group by chance.

    A short table may hold few people, with several rows for each. Then each age belongs to one person, and so to one
    sex, although age says nothing about sex.
    """
    is_a_quantity = column.numeric and len(np.unique(codes)) > MAX_CODES
    return is_a_quantity and len(codes) < _TOO_LONG_FOR_FEW_PEOPLE


def rests_on_clusters(schema: Schema, rows: Rows, name: str, link: LinkSpec) -> bool:
    position = schema.names.index(name)
    return "edges" not in link and may_be_clustered(schema.columns[position], rows[:, position])


def is_weakly_supported(schema: Schema, rows: Rows, name: str, link: LinkSpec) -> bool:
    """Whether a discovered link may well be chance. Rows that repeat each other count as one."""
    if rests_on_clusters(schema, rows, name, link):
        return True
    position = schema.names.index(name)
    column = schema.columns[position]
    distinct_rows = pd.DataFrame(rows[:, schema.is_usable]).drop_duplicates().index
    named = [column.code_of(value, name) for value in link_values(link)]
    is_governed = np.isin(rows[:, position], named)
    governs_nearly_all = is_governed.mean() >= 1 - STRAYS
    return bool(not governs_nearly_all and is_governed[distinct_rows].sum() < _WELL_SUPPORTED)


def _cross_table(protected: Column, protected_codes: Array, other: Column, other_codes: Array) -> _CrossTable | None:
    """The table over the rows that hold both values, or None if it is too small or too sparse to show a link."""
    has_both = _is_present(protected, protected_codes) & _is_present(other, other_codes)
    groups, group_of_row = np.unique(protected_codes[has_both], return_inverse=True)
    levels, level_of_row = np.unique(other_codes[has_both], return_inverse=True)
    most_levels = min(_MAX_LEVELS, has_both.sum() / _MIN_ROWS_PER_LEVEL)
    if len(groups) < 2 or not 2 <= len(levels) <= most_levels:
        return None
    counts = np.bincount(group_of_row * len(levels) + level_of_row, minlength=len(groups) * len(levels))
    return _CrossTable(
        counts.reshape(len(groups), len(levels)),
        [protected.value_of(code) for code in groups],
        [other.value_of(code) for code in levels],
    )


def _is_present(column: Column, codes: Array) -> Array:
    if column.levels is None:
        return np.asarray(~np.isnan(codes))
    return np.asarray(column.levels.notna().to_numpy()[codes.astype(int)])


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
    if table.counts.sum() < _MIN_ROWS_PER_LEVEL * len(table.protected_values):
        return None
    commonest = table.counts.argmax(axis=1)
    if not _explains(table.counts, commonest):
        return None
    return {value: table.linked_values[level] for value, level in zip(table.protected_values, commonest, strict=True)}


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
    name = schema.names[position]
    prefixes = [name[: end + 1] for end, letter in enumerate(name) if letter in _PREFIX_ENDINGS]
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
