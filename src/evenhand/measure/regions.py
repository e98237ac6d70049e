"""Finds the region, of a few conditions on columns, in which flips are most clearly more common than elsewhere."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.numerics.arrays import Array, ranked
from evenhand.summary.figures import Condition

_MAX_CONDITIONS = 3
_MAX_STEPS = 4 * _MAX_CONDITIONS
_MAX_BINS = 128
_BIN_TYPE = np.int32  # small, since every step reads the bins of all rows
_MAX_LISTED = 5  # categories in one condition
_MIN_ROWS = 10
_PENALTY = 4.0  # the log-likelihood that each bound of a region must add
_COST_OF_FURTHER_CATEGORY = 0.3  # in bounds
_LEAST_GAIN = 1e-9


class Runs(NamedTuple):
    """The conditions that one column offers. Each is a run of neighbours in one order of its bins."""

    order: Array
    first: Array  # each run's first place in that order
    last: Array
    cost: Array  # each run's number of bounds


class Choice(NamedTuple):
    """One column's condition."""

    bins: Array  # whether each bin is inside
    cost: float


Region = dict[int, Choice]
"""By the position of the column's `Bins`."""


@dataclass(frozen=True)
class Bins:
    """A column's rows by bin. For a number, bin i starts at `starts[i]`, and one more bin holds the missing values."""

    column: Column
    of_row: Array
    starts: Array | None

    @classmethod
    def of(cls, column: Column, codes: Array) -> Bins:
        if not column.numeric:
            return cls(column, codes.astype(_BIN_TYPE), None)
        distinct, value_of_row = ranked(codes)
        is_present = np.isfinite(distinct)
        starts = distinct[is_present]
        if len(starts) > _MAX_BINS:
            ascending = np.sort(codes[np.isfinite(codes)])
            starts = np.unique(np.quantile(ascending, np.arange(_MAX_BINS) / _MAX_BINS, method="lower"))
        bin_of_value = np.where(is_present, np.searchsorted(starts, distinct, "right") - 1, len(starts))
        return cls(column, bin_of_value.astype(_BIN_TYPE).take(value_of_row), starts)

    @property
    def count(self) -> int:
        return len(self.column.values) if self.starts is None else len(self.starts) + 1

    def runs(self, rows: Array, flips: Array) -> Runs:
        """`rows` and `flips` are counts by bin."""
        return self._runs_of_categories(rows, flips) if self.starts is None else _runs_of_numbers(self.count)

    def _runs_of_categories(self, rows: Array, flips: Array) -> Runs:
        """The few categories with the highest rates, or all but the few with the lowest. Rare ones come last."""
        common = rows >= _MIN_ROWS
        order = np.argsort(np.where(common, -flips / np.maximum(rows, 1), 1), kind="stable")
        last = np.arange(common.sum())
        last = last[(last < _MAX_LISTED) | (last >= self.count - 1 - _MAX_LISTED)]
        further_listed = np.minimum(last, np.maximum(self.count - 2 - last, 0))
        return Runs(order, np.zeros_like(last), last, 1 + _COST_OF_FURTHER_CATEGORY * further_listed)

    def describe(self, chosen: Array) -> Condition:
        name = self.column.name
        if self.starts is None:
            if chosen.sum() > max(2, self.count / 2):
                return {"column": name, "not_in": self._values(~chosen)}
            return {"column": name, "in": self._values(chosen)}
        inside = np.flatnonzero(chosen)
        if inside[0] == len(self.starts):
            return {"column": name, "in": [None]}
        condition: Condition = {"column": name}
        reaches_top = inside[-1] == len(self.starts) - 1
        if inside[0] > 0 or reaches_top:
            condition["at_least"] = self.column.value_of(self.starts[inside[0]])
        if not reaches_top:
            condition["below"] = self.column.value_of(self.starts[inside[-1] + 1])
        return condition

    def _values(self, chosen: Array) -> list[Any]:
        return [self.column.value_of(code) for code in np.flatnonzero(chosen).tolist()]


@cache
def _runs_of_numbers(bin_count: int) -> Runs:
    """Every range, and then the missing values alone."""
    missing_bin = bin_count - 1
    first, last = np.triu_indices(missing_bin)
    first = np.append(first, missing_bin)
    last = np.append(last, missing_bin)
    bounds = (first > 0).astype(float) + (last < missing_bin - 1)
    return Runs(np.arange(bin_count), first, last, np.maximum(bounds, 1))


def rows_inside(region: Region, bins: list[Bins]) -> Array:
    inside: Array = np.logical_and.reduce([choice.bins.take(bins[at].of_row) for at, choice in region.items()])
    return inside


def best_region(bins: list[Bins], rows: Array, flipped: Array) -> Region:
    """Adds, changes or drops one column's condition at a time, for as long as the penalised evidence grows.

    Only the rows at the positions in `rows` are looked at. The region is empty if none is worth its penalty.
    """
    flipped = flipped[rows]
    # A row's bin and whether it flips, as one number, so that one pass counts both.
    outcomes = [2 * column.of_row.take(rows) + flipped for column in bins]
    totals = (len(rows), int(flipped.sum()))
    region: Region = {}
    best_score = 0.0
    for _ in range(_MAX_STEPS):
        meets = {column: choice.bins.repeat(2).take(outcomes[column]) for column, choice in region.items()}
        meeting_all = _rows_meeting(list(meets.values()))
        improved = None
        open_columns = range(len(bins)) if len(region) < _MAX_CONDITIONS else list(region)
        for column in open_columns:
            others = {other: choice for other, choice in region.items() if other != column}
            among = _rows_meeting([meets[other] for other in others]) if column in region else meeting_all
            met = outcomes[column] if among is None else outcomes[column].take(among)
            counts = np.bincount(met, minlength=2 * bins[column].count).reshape(-1, 2)
            other_costs = sum(choice.cost for choice in others.values())
            score, choice = _best_choice(bins[column], counts, totals, other_costs)
            if score > best_score + _LEAST_GAIN:
                best_score = score
                improved = others if choice is None else region | {column: choice}
        if improved is None:
            break
        region = improved
    return region


def _rows_meeting(conditions: list[Array]) -> Array | None:
    """None stands for all rows."""
    return np.flatnonzero(np.logical_and.reduce(conditions)) if conditions else None


def _best_choice(
    bins: Bins, counts: Array, all_rows_and_flips: tuple[int, int], other_costs: float
) -> tuple[float, Choice | None]:
    """The best condition on one column, or None to do without.

    `counts` has, for each bin, the rows that meet the other conditions: those that do not flip, and those that do.
    """
    rows = counts.sum(axis=1)
    flips = counts[:, 1]
    runs = bins.runs(rows, flips)

    def totals(by_bin: Array) -> Array:
        """For each run, and last for no condition at all."""
        running = np.append(0, np.cumsum(by_bin[runs.order]))
        return np.append(running[runs.last + 1] - running[runs.first], running[-1])

    costs = np.append(runs.cost, 0) + other_costs
    scores = _evidence(totals(rows), totals(flips), *all_rows_and_flips) - _PENALTY * costs
    best = scores.argmax()
    if best == len(runs.first):
        return scores[best], None
    inside = np.zeros(bins.count, dtype=bool)
    inside[runs.order[runs.first[best] : runs.last[best] + 1]] = True
    return scores[best], Choice(inside, runs.cost[best])


def _evidence(rows: Array, flips: Array, all_rows: int, all_flips: int) -> Array:
    """The log-likelihood ratio of a higher rate inside than outside, against one rate for all."""
    from scipy.special import xlogy

    def log_likelihood(count: Any, hits: Any) -> Any:
        return xlogy(hits, hits) + xlogy(count - hits, count - hits) - xlogy(count, count)

    evidence = np.zeros(len(rows))
    is_higher = (flips * all_rows > all_flips * rows) & (rows >= _MIN_ROWS)
    rows = rows[is_higher]
    flips = flips[is_higher]
    two_rates = log_likelihood(rows, flips) + log_likelihood(all_rows - rows, all_flips - flips)
    evidence[is_higher] = two_rates - log_likelihood(all_rows, all_flips)
    return evidence
