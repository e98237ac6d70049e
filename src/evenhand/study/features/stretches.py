"""Carries thresholds on a model's features back to the raw numbers, through the model's own transformers.

A scaler's rounding and a library's cast to float32 both move a split by a hair. So each split is found by bisection,
down to two neighbouring values, and no formula for the transformers is needed. They only have to keep the order.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.stretches import Stretches
from evenhand.models.base import Bend, Model
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.numerics.bisection import neighbours_at_change
from evenhand.study.features.probing import Transformers

# A sparse matrix does not store its zeros, and XGBoost takes what is not stored as missing. So a debt of 0 may go
# another way than one of 0.01, with no split between them. These two thresholds find where a feature is exactly zero.
_AROUND_ZERO = np.array([np.nextafter(0.0, -1.0), 0.0])


class Ends(NamedTuple):
    """The features that follow a number, and their values at its lowest and its highest. Each has a value for each."""

    features: Array
    at_low: Array
    at_high: Array
    bend: Bend


def ends_of(model: Model, transformers: Transformers, template: Array, positions: list[int]) -> dict[int, Ends]:
    """For the numbers at these positions. Unless the bend's shape is ANY, no other feature follows such a number."""
    if not positions:
        return {}
    schema = transformers.schema
    rows = np.tile(template, (2 * len(positions), 1))
    pairs = 2 * np.arange(len(positions))
    rows[pairs, positions] = schema.low[positions]
    rows[pairs + 1, positions] = schema.high[positions]
    features = transformers(rows)
    ends = {}
    for position, pair, bend in zip(
        positions, pairs, model.bends(schema.decode(rows, transformers.inputs)), strict=True
    ):
        at_low, at_high = features[pair : pair + 2]
        moved = np.flatnonzero(differ(at_low, at_high))
        ends[position] = Ends(moved, at_low[moved], at_high[moved], bend)
    return ends


def stretches_of(
    transformers: Transformers,
    template: Array,
    ends: Mapping[int, Ends],
    thresholds: Mapping[int, Array],
    as_read: Callable[[Array], Array],
) -> dict[int, Stretches]:
    """For each number in `ends`, the stretches within which `as_read(feature) <= threshold` keeps every answer."""
    schema = transformers.schema
    sought = [_crossings(position, own, thresholds, as_read) for position, own in ends.items()]
    crossings = _Crossings(*(np.concatenate(arrays) for arrays in zip(_NO_CROSSINGS, *sought, strict=True)))
    # Each feature depends on one column, so one row serves a crossing of every column.
    rows: Rows = np.tile(template, (crossings.row.max(initial=0) + 1, 1))
    width = transformers(rows[:1]).shape[1]

    def features_at(values: Array) -> Array:
        rows[crossings.row, crossings.column] = values
        reached = np.empty(len(values))
        start = 0
        for features in transformers.in_parts(rows, width):
            here = (start <= crossings.row) & (crossings.row < start + len(features))
            reached[here] = features[crossings.row[here] - start, crossings.feature[here]]
            start += len(features)
        return reached

    def has_crossed(values: Array) -> Array:
        return np.asarray(
            _is_above(features_at(values), crossings.threshold, crossings.is_split, as_read) == crossings.rises
        )

    columns = crossings.column
    before, after = neighbours_at_change(
        has_crossed, schema.low[columns], schema.high[columns], ~schema.is_real[columns]
    )
    # Zero keeps its own stretch only if the model does take it as missing.
    matters = crossings.is_split | np.isnan(features_at(before)) | np.isnan(features_at(after))
    owners = np.where(matters, columns, -1)
    return {at: _between(schema.columns[at], before[owners == at], after[owners == at]) for at in ends}


class _Crossings(NamedTuple):
    """Thresholds that a feature passes somewhere in its column's range. Each array has an entry for each."""

    column: Array
    row: Array
    feature: Array
    threshold: Array
    rises: Array
    is_split: Array  # the others are those around zero


_NO_CROSSINGS = _Crossings(*(np.zeros(0, dtype=dtype) for dtype in (int, int, int, float, bool, bool)))


def _crossings(
    position: int, ends: Ends, thresholds: Mapping[int, Array], as_read: Callable[[Array], Array]
) -> _Crossings:
    found = [_NO_CROSSINGS[2:]]
    for feature, at_low, at_high in zip(ends.features.tolist(), ends.at_low, ends.at_high, strict=True):
        if feature not in thresholds:
            continue
        own = np.append(thresholds[feature], _AROUND_ZERO)
        is_split = np.arange(len(own)) < len(thresholds[feature])
        starts_above = _is_above(np.full(len(own), at_low), own, is_split, as_read)
        ends_above = _is_above(np.full(len(own), at_high), own, is_split, as_read)
        is_passed = starts_above != ends_above
        found.append((np.full(is_passed.sum(), feature), own[is_passed], ends_above[is_passed], is_split[is_passed]))
    features, *others = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    return _Crossings(np.full(len(features), position), np.arange(len(features)), features, *others)


def _is_above(features: Array, thresholds: Array, is_split: Array, as_read: Callable[[Array], Array]) -> Array:
    """A split sees a feature as the library reads it. Whether it is stored is settled before that."""
    features = np.where(np.isnan(features), 0.0, features)  # a sparse matrix's zero keeps its place in the order
    return np.asarray(np.where(is_split, as_read(features), features) > thresholds)


def _between(column: Column, before: Array, after: Array) -> Stretches:
    first = np.append(column.low, np.unique(after))
    last = np.append(np.unique(before), column.high)
    if column.is_float32:  # the bisection has ended between two values that the table can hold
        return Stretches(first.astype(np.float32).astype(float), last.astype(np.float32).astype(float))
    return Stretches(first, last)
