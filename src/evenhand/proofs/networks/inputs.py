"""A network's axes, each with the features at its places."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.domain.stretches import Stretches
from evenhand.models.base import Shape
from evenhand.numerics.arrays import Array
from evenhand.proofs.axes import Axis, FreeColumns, stretch_axis, with_missing
from evenhand.proofs.reading import DOUBLE_UNIT, SINGLE_UNIT, Reading
from evenhand.proofs.responses import Response, require_answerable, response_of
from evenhand.study.asking import guarded
from evenhand.study.features.stretches import Ends, stretches_of

_STEPS_OF_A_REAL = 2**20
_STRETCHES_OF_A_CURVE = 256
_ROUNDINGS_IN_SCALERS = 16


class Input(NamedTuple):
    """Anywhere within a place, each feature is within `slack` of its value there."""

    axis: Axis
    features: Array
    values: Array  # (listed places, features)
    slack: Array  # likewise. The last listed place's holds for the further ones too.
    step: Array  # (features,): from each further place to the next


def inputs_of(reading: Reading, template: Array, free: FreeColumns, members: Axis) -> list[Input]:
    """The members' comes last."""
    reader = _Reader(reading, template)
    lines = [position for position, ends in free.wide.items() if ends.bend.shape == Shape.LINE]
    curves = {position: ends for position, ends in free.wide.items() if position not in lines}
    return [
        *(reader.as_line_if_straight(reader.listed(axis)) for axis in free.listed),
        *(reader.line(position) for position in lines),
        *reader.curves(curves),
        reader.listed(members),
    ]


class _Reader:
    def __init__(self, reading: Reading, template: Array) -> None:
        self._reading = reading
        self._schema = reading.transformers.schema
        self._template = template
        self._template_features = reading.features(template[None, :])[0]
        # One float32 column can make a scaler work in float32 for all.
        has_single = any(self._schema.columns[position].is_float32 for position in reading.transformers.inputs)
        self._unit = _ROUNDINGS_IN_SCALERS * (SINGLE_UNIT if has_single else DOUBLE_UNIT)

    def _response(self, axis: Axis) -> Response:
        response = response_of(self._reading, axis, axis.rows(self._template), self._template_features)
        require_answerable(self._reading, axis, ~np.isfinite(response.values))
        return response

    def listed(self, axis: Axis) -> Input:
        features, values = self._response(axis)
        return Input(axis, features, values, np.zeros(values.shape), np.zeros(len(features)))

    def as_line_if_straight(self, listed: Input) -> Input:
        """A line is bounded by its two ends, however many places it has."""
        axis = listed.axis
        start = int(np.isnan(axis.values[0, 0]))  # after the place of a missing value
        further = axis.count - start - 1
        if not axis.is_ordered or further < 2:
            return listed
        values = listed.values[start:]
        step = (values[-1] - values[0]) / further
        deviation = np.abs(values[0] + np.arange(further + 1)[:, None] * step - values).max(axis=0)
        if (deviation > self._unit * np.abs(values).max(axis=0)).any():
            return listed
        kept = slice(start + 1)
        line = replace(axis, values=axis.values[kept], weights=axis.weights[kept], further=further, step=1.0)
        return Input(line, listed.features, listed.values[kept], np.tile(deviation, (start + 1, 1)), step)

    def line(self, position: int) -> Input:
        column = self._schema.columns[position]
        span = column.high - column.low
        is_real = column.kind == "real"
        further = _STEPS_OF_A_REAL if is_real else int(span)
        both_ends = Axis([position], np.array([[column.low], [column.high]]), np.ones(2), is_ordered=True)
        both_ends = with_missing(column, both_ends)
        features, values = self._response(both_ends)
        at_low, at_high = values[-2:]
        slope = (at_high - at_low) / span
        largest = max(abs(column.low), abs(column.high))
        is_unchanged = (at_low == column.low) & (at_high == column.high) | (slope == 0)
        slack = np.where(is_unchanged, 0, self._unit * (np.abs(slope) * largest + np.abs(values[-2:]).max(axis=0)))
        if is_real:
            # A place stands for the numbers up to one step away, and a uniform row rounds those to a few digits.
            slack += np.abs(slope) * (span / further + 10.0**-column.decimals / 2 + self._unit * largest)
        axis = Axis(
            [position], both_ends.values[:-1], both_ends.weights[:-1], True, further, span / further, not is_real
        )
        return Input(axis, features, values[:-1], np.tile(slack, (len(values) - 1, 1)), slope * axis.step)

    def curves(self, ends: dict[int, Ends]) -> list[Input]:
        """Each number is cut where its features have risen by equal steps."""
        thresholds: dict[int, Array] = {}
        for position, own in ends.items():
            whole = Axis([position], np.zeros((0, 1)), np.zeros(0), is_ordered=True)
            require_answerable(self._reading, whole, ~np.isfinite(own.at_high - own.at_low))
            levels = np.linspace(own.at_low, own.at_high, _STRETCHES_OF_A_CURVE + 1, axis=1)
            thresholds |= dict(zip(own.features.tolist(), np.sort(levels), strict=True))
        transformers = self._reading.transformers
        stretches = guarded(stretches_of, transformers, self._template, ends, thresholds, np.asarray)
        return [self._curve(position, own) for position, own in stretches.items()]

    def _curve(self, position: int, stretches: Stretches) -> Input:
        axis = stretch_axis(self._schema, position, stretches)
        missing = axis.values[: axis.count - len(stretches.first), 0]
        both_ends = np.concatenate([missing, stretches.first, missing, stretches.last])
        features, values = self._response(replace(axis, values=both_ends[:, None]))
        at_first, at_last = np.split(values, 2)
        slack = np.abs(at_last - at_first) / 2 + self._unit * np.abs(values).max(axis=0)
        axis = replace(axis, stands_for_all=False)
        return Input(axis, features, (at_first + at_last) / 2, slack, np.zeros(len(features)))
