"""How well each person who flips would fare with each value of an attribute."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.measure.flips import slots_of_entries
from evenhand.measure.groups import MAX_GROUPS, MISSING, grouping
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ScoreRule
from evenhand.study.verdicts import Verdicts

WINDOW_SIDES = ["lower values", "higher values"]


def merit_of(rule: DecisionRule, answers: Answers) -> Array:
    """Higher for a better decision."""
    heights = rule.heights(answers).astype(float)
    return -heights if isinstance(rule, ScoreRule) and rule.prefers_low else heights


@dataclass(frozen=True)
class Standpoints:
    """What is compared within a person: each value, each band of a number with many, or the two sides of a window."""

    attribute: Attribute
    names: list[str]
    lows: Array  # the first code of each, ascending; empty for a window
    highs: Array

    @classmethod
    def of(cls, attribute: Attribute, rows: Rows) -> Standpoints:
        """The real `rows` set the bands, so that those are the groups of the other figures."""
        column = attribute.column
        if attribute.window:
            return cls(attribute, WINDOW_SIDES, np.empty(0), np.empty(0))
        values = np.sort(attribute.values[~np.isnan(attribute.values)])
        if column.numeric and len(values) > MAX_GROUPS:
            bands = cls._of_bands(attribute, _whole_years(attribute, rows[:, attribute.position]), values)
            if len(bands.names) > 1:
                return bands
        names = [MISSING if value is None else str(value) for value in map(column.value_of, values)]
        return cls(attribute, names, values, values)

    @classmethod
    def _of_bands(cls, attribute: Attribute, codes: Array, values: Array) -> Standpoints:
        """Only the bands that hold a compared value, since nobody has a twin in the others."""
        groups = grouping(attribute.column, codes)
        members = [codes[groups.of_row == number] for number in range(len(groups.names))]
        lows = np.array([band.min() for band in members])
        highs = np.array([band.max() for band in members])
        reached = np.flatnonzero(((values >= lows[:, None]) & (values <= highs[:, None])).any(axis=1))
        return cls(attribute, [groups.names[number] for number in reached], lows[reached], highs[reached])

    def means(self, codes: Array, merits: Array) -> Array:
        """From two arrays of rows by slots to rows by standpoints. A code is NaN where a row has no twin."""
        if self.attribute.window:
            sides = (codes <= codes[:, :1], codes >= codes[:, :1])
            return np.column_stack([merits.mean(axis=1, where=side) for side in sides])
        codes = _whole_years(self.attribute, codes)
        count = len(self.names)
        places = np.searchsorted(self.highs, codes).clip(max=count - 1)
        rows, slots = np.nonzero((codes >= self.lows[places]) & (codes <= self.highs[places]))
        cells = rows * count + places[rows, slots]
        sums = np.bincount(cells, merits[rows, slots], len(codes) * count)
        with np.errstate(invalid="ignore"):
            return (sums / np.bincount(cells, minlength=len(sums))).reshape(-1, count)


def _whole_years(attribute: Attribute, codes: Array) -> Array:
    return codes if attribute.column.dates is None else np.floor(codes)


class Merits(NamedTuple):
    """Of the people who flip with one attribute. Checkpoints hold these fields in this order."""

    positions: Array  # in the whole data
    by_standpoint: Array  # people by standpoints

    @classmethod
    def joined(cls, parts: list[Merits]) -> Merits:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, people: Array) -> Merits:
        return Merits(self.positions[people], self.by_standpoint[people])


def merits_of(verdicts: Verdicts, entry: int, standpoints: Standpoints, positions: Array) -> Merits:
    """From the twins that change only the attribute at `entry`. `positions` are those of the verdicts' rows."""
    slots = slots_of_entries(verdicts.changes)[entry]
    flipping = np.flatnonzero(verdicts.differing.T[slots].any(axis=0))
    cells = np.ix_(flipping, slots)
    grid = verdicts.grid
    index = grid.index[cells]
    held = grid.table[:, grid.columns.tolist().index(standpoints.attribute.position)]
    codes = np.where(index >= 0, held.take(index), np.nan)
    means = standpoints.means(codes, merit_of(verdicts.rule, verdicts.answers.take(cells)))
    merits = Merits(positions[flipping], means.astype(np.float32))
    return merits.take(np.flatnonzero(~np.isnan(means).any(axis=1)))
