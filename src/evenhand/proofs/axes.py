"""The domain as a product of axes. An axis is a column, or a group of indicators, with a list of places on it.

A place is one value, or a stretch of a number. Its weight is in proportion to how often an audit's uniform rows land
there. A place that they never reach, such as a missing number, has no weight, but a proof covers it all the same.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.indicators import IndicatorGroup
from evenhand.domain.schema import Schema
from evenhand.domain.stretches import Stretches
from evenhand.models.base import Shape
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.bisection import neighbours_at_change
from evenhand.proofs.reading import Reading
from evenhand.proofs.refusal import refusal
from evenhand.study.asking import guarded
from evenhand.study.features.stretches import Ends, ends_of
from evenhand.study.study import Study

_LARGEST_WHOLE = 2**53
_FEW_VALUES = 300  # of an integer, so that simply trying each one is quick
_MOST_VALUES = 100_000  # that are tried one by one, where nothing is known about the values between two others


@dataclass(frozen=True, eq=False)
class Axis:
    """After its listed places come `further` ones, each `step` above the one before it and of the same weight."""

    columns: list[int]
    values: Array  # (listed places, columns): for a stretch, some value in it
    weights: Array  # (listed places,)
    is_ordered: bool
    further: int = 0
    step: float = 0.0
    stands_for_all: bool = True  # whether the model answers alike for all that one place holds

    @property
    def count(self) -> int:
        return len(self.values) + self.further

    def values_at(self, places: Array) -> Array:
        """Shape (places, columns)."""
        listed = np.minimum(places, len(self.values) - 1)
        return np.asarray(self.values[listed] + self.step * (places - listed)[:, None])

    def rows(self, template: Array) -> Rows:
        """The template at each listed place."""
        rows = np.tile(template, (len(self.values), 1))
        rows[:, self.columns] = self.values
        return rows


class FreeColumns(NamedTuple):
    """What the model reads and no twin changes."""

    listed: list[Axis]  # with one value at each place
    wide: dict[int, Ends]  # numbers with too many values for that, whose features keep their order


def free_columns(study: Study, reading: Reading, template: Array, taken: list[int]) -> FreeColumns:
    plan = study.plan
    schema = plan.schema
    read = {position for position in plan.inputs if schema.is_read[position]}.difference(taken)
    groups = [group for group in plan.groups if not read.isdisjoint(group.columns.tolist())]
    alone = sorted(read.difference(*(group.columns.tolist() for group in groups)))
    for position in alone:
        require_domain(schema.columns[position])
    numbers = [position for position in alone if value_count(schema.columns[position]) > _FEW_VALUES]
    numbers = [position for position in numbers if schema.columns[position].numeric]
    ends = guarded(ends_of, plan.model, reading.transformers, template, numbers)
    wide = {position: own for position, own in ends.items() if own.bend.shape != Shape.ANY}
    for position, own in ends.items():
        if position not in wide and value_count(schema.columns[position]) > _MOST_VALUES:
            raise refusal(
                f"The step {own.bend.step} may do anything between two values of {schema.names[position]!r}, and "
                "that column has too many values to try them all."
            )
    listed = [column_axis(schema, position) for position in alone if position not in wide]
    return FreeColumns([*listed, *map(group_axis, groups)], wide)


def require_domain(column: Column) -> None:
    if column.kind == "carried" or column.dates is not None:
        raise refusal(
            f"The model reads {column.name!r}, which holds dates, ids or free text, and so has no range of values to "
            "cover. If it is a number or a category, declare it under [columns]."
        )
    if column.kind == "integer" and max(-column.low, column.high) > _LARGEST_WHOLE:
        raise refusal(f"{column.name!r} reaches beyond {_LARGEST_WHOLE:,}, where floats skip whole numbers.")


def value_count(column: Column) -> float:
    is_continuous = column.kind == "real" and column.low < column.high
    return np.inf if is_continuous else column.high - column.low + 1


def column_axis(schema: Schema, position: int) -> Axis:
    column = schema.columns[position]
    values = column.low + np.arange(value_count(column))
    return with_missing(column, Axis([position], values[:, None], np.ones(len(values)), is_ordered=column.numeric))


def group_axis(group: IndicatorGroup) -> Axis:
    levels = np.arange(len(group.columns) + group.has_dropped)
    values = levels[:, None] == np.arange(len(group.columns))
    return Axis(group.columns.tolist(), values.astype(float), np.ones(len(levels)), is_ordered=False)


def stretch_axis(schema: Schema, position: int, stretches: Stretches) -> Axis:
    column = schema.columns[position]
    if column.kind == "integer":
        weights = stretches.last - stretches.first + 1
    else:
        # A uniform row's number is drawn from the whole range, and then rounded to a few digits.
        def is_beyond(draws: Array) -> Array:
            return schema.snap(draws, np.array(position)) > stretches.last[:-1]

        inner = len(stretches.last) - 1
        _, first_draws = neighbours_at_change(is_beyond, np.full(inner, column.low), np.full(inner, column.high))
        weights = np.diff([column.low, *first_draws, column.high])
    return with_missing(column, Axis([position], stretches.examples(column)[:, None], weights, is_ordered=True))


def with_missing(column: Column, axis: Axis) -> Axis:
    """A missing number takes the first place. A missing category is one of its levels already."""
    if not column.numeric or not column.missing:
        return axis
    return replace(axis, values=np.vstack([[np.nan], axis.values]), weights=np.append(0.0, axis.weights))
