"""Learns what a model's transformers make of each column, by trying values in one row, the template.

Each feature depends on one column. So all columns can be varied at once, and a few more trials show whose each feature
is. That keeps the work in proportion to the width of the table.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.models.base import NoFastPath, as_matrix
from evenhand.numerics.arrays import Array, Rows, differ

_PROBES = 64  # values of each number that are tried, both evenly spaced and from the sample
_LINEAR_WITHIN = 1e-6
_MANY_LEVELS = 256  # such a category is tried alone, so that the other columns need not take as many rows
_FEATURES_PER_CALL = 4_000_000


@dataclass(frozen=True)
class Transformers:
    """The model's own way from its input columns to its features."""

    schema: Schema
    inputs: list[int]
    transform: Callable[[pd.DataFrame], Array]
    has_narrow_features: bool = False  # see `ModelParts`

    def __call__(self, rows: Rows) -> Array:
        return self.transform(self.schema.decode(rows, self.inputs))

    def in_parts(self, rows: Rows, width: int) -> Iterator[Array]:
        """The features of a few rows at a time, for when all of them might not fit in memory."""
        size = max(1, _FEATURES_PER_CALL // width)
        for start in range(0, len(rows), size):
            yield self(rows[start : start + size])


class Lookup(NamedTuple):
    """A category's features, as changes to the template's. Level k has the changes from `starts[k]` to `starts[k + 1]`.

    A table of levels by features would be quadratic in the levels of a one-hot column.
    """

    starts: Array
    features: Array  # (changes,)
    values: Array  # (changes,)

    @classmethod
    def joined(cls, lookups: list[Lookup]) -> Lookup:
        """One lookup, whose levels are those of all of them in turn."""
        none = np.zeros(0, dtype=int)
        counts = np.concatenate([none, *(np.diff(lookup.starts) for lookup in lookups)])
        features = np.concatenate([none, *(lookup.features for lookup in lookups)])
        values = np.concatenate([np.zeros(0), *(lookup.values for lookup in lookups)])
        return cls(np.append(0, np.cumsum(counts)), features, values)

    @property
    def level_count(self) -> int:
        return len(self.starts) - 1

    @property
    def levels(self) -> Array:
        """Shape (changes,)."""
        return np.repeat(np.arange(self.level_count), np.diff(self.starts))

    def by_level(self, features: Array, template_features: Array) -> Array:
        """Some features, in ascending order, at every level. Shape (levels, features)."""
        table = np.tile(template_features[features], (self.level_count, 1))
        is_wanted = np.isin(self.features, features)
        table[self.levels[is_wanted], np.searchsorted(features, self.features[is_wanted])] = self.values[is_wanted]
        return table


class Line(NamedTuple):
    """The features that are linear in a number. Each array has one entry for each feature."""

    features: Array
    slope: Array
    offset: Array
    when_missing: Array

    @classmethod
    def joined(cls, lines: list[Line]) -> Line:
        none = cls(np.zeros(0, dtype=int), np.zeros(0), np.zeros(0), np.zeros(0))
        return cls(*(np.concatenate(arrays) for arrays in zip(none, *lines, strict=True)))


@dataclass
class Effects:
    """What each column does to the features. The keys of `lookups` and `lines` are columns."""

    template: Array  # (columns,)
    template_features: Array  # (features,)
    lookups: dict[int, Lookup] = field(default_factory=dict)
    lines: dict[int, Line] = field(default_factory=dict)
    copies: dict[int, int] = field(default_factory=dict)  # each feature that equals a column, and that column
    has_curves: bool = False  # some feature of a number is no line, or may not be
    reads_carried: bool = False  # the model reads a column, such as free text, whose values cannot all be tried


def probe(transformers: Transformers, sample: Rows) -> Effects:
    schema = transformers.schema
    effects = Effects(sample[0], transformers(sample[:1])[0], has_curves=transformers.has_narrow_features)
    together = {}
    for position in transformers.inputs:
        column = schema.columns[position]
        if column.kind == "carried":
            effects.reads_carried |= column.read
        elif column.levels is not None and len(column.levels) > _MANY_LEVELS:
            effects.lookups[position] = _probe_alone(transformers, effects, position, len(column.levels))
        else:
            together[position] = _values_to_try(schema, position, sample)
    for position, moved, response in _probe_together(transformers, effects, together):
        if schema.is_category[position]:
            effects.lookups[position] = _lookup([response], moved, effects.template_features)
        elif len(moved):
            _record_number(effects, position, together[position], moved, response)
        elif transformers.transform is as_matrix:
            # A column with one value in the domain shows no effect here, yet a real row may hold another.
            effects.copies[transformers.inputs.index(position)] = position
    return effects


def _values_to_try(schema: Schema, position: int, sample: Rows) -> Array:
    column = schema.columns[position]
    if column.levels is not None:
        return np.arange(len(column.levels), dtype=float)
    # An encoder may single out any one value of a whole number such as an age, so all are tried if they are few.
    has_few_values = column.kind == "integer" and column.high - column.low < 2 * _PROBES
    count = 2 * _PROBES if has_few_values else _PROBES
    spaced = schema.snap(np.linspace(column.low, column.high, count), np.array(position))
    # Zero is special to a sparse matrix, where XGBoost reads it as missing.
    values = np.unique(np.concatenate([[column.low, column.high, 0.0], spaced, sample[:_PROBES, position]]))
    values = values[(values >= column.low) & (values <= column.high)]
    return np.append(values, np.nan) if column.missing else values


def _probe_alone(transformers: Transformers, effects: Effects, position: int, level_count: int) -> Lookup:
    rows = np.tile(effects.template, (level_count, 1))
    rows[:, position] = np.arange(level_count)
    width = len(effects.template_features)
    return _lookup(transformers.in_parts(rows, width), np.arange(width), effects.template_features)


def _probe_together(
    transformers: Transformers, effects: Effects, tried: dict[int, Array]
) -> Iterator[tuple[int, Array, Array]]:
    """Each column, the features that it moves, and their response to its tried values, shape (values, moved).

    The columns are numbered. Trial b varies those whose number has bit b set, so the trials in which a feature moves
    spell the number of its column.
    """
    if not tried:
        return
    positions = np.array(list(tried))
    rows = np.tile(effects.template, (max(map(len, tried.values())), 1))
    for position, values in tried.items():
        rows[: len(values), position] = values
    response = transformers(rows)
    has_moved = differ(response, effects.template_features).any(axis=0)

    owners = np.zeros(response.shape[1], dtype=int)
    for bit in range((len(positions) - 1).bit_length()):
        held = positions[(np.arange(len(positions)) >> bit) & 1 == 0]
        trial = rows.copy()
        trial[:, held] = effects.template[held]
        trial_response = transformers(trial)
        moves = differ(trial_response, effects.template_features).any(axis=0)
        if differ(trial_response[:, moves], response[:, moves]).any():
            raise NoFastPath("One of the model's features depends on more than one column.")
        owners[moves] += 1 << bit

    moved = np.flatnonzero(has_moved)
    moved = moved[np.argsort(owners[moved], kind="stable")]
    by_owner = np.split(moved, np.searchsorted(owners[moved], np.arange(1, len(positions))))
    for (position, values), own in zip(tried.items(), by_owner, strict=True):
        yield position, own, response[: len(values), own]


def _lookup(responses: Iterator[Array] | list[Array], features: Array, template_features: Array) -> Lookup:
    """Each response holds `features` for some consecutive levels."""
    counts = []
    changed = []
    values = []
    for response in responses:
        is_changed = differ(response, template_features[features])
        counts.append(is_changed.sum(axis=1))
        changed.append(features[np.nonzero(is_changed)[1]])
        values.append(response[is_changed])
    starts = np.append(0, np.cumsum(np.concatenate(counts)))
    return Lookup(starts, np.concatenate(changed), np.concatenate(values))


def _record_number(effects: Effects, position: int, values: Array, moved: Array, response: Array) -> None:
    if not differ(response, values[:, None]).any():
        effects.copies |= dict.fromkeys(moved.tolist(), position)
        return
    present = ~np.isnan(values)
    x = values[present]
    y = response[present]
    slope = (y[-1] - y[0]) / (x[-1] - x[0] or 1)
    offset = y[0] - slope * x[0]
    if np.allclose(x[:, None] * slope + offset, y, rtol=_LINEAR_WITHIN, atol=_LINEAR_WITHIN):
        effects.lines[position] = Line(moved, slope, offset, when_missing=response[-1])
    else:
        effects.has_curves = True
