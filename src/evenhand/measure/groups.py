"""Sorts rows into protected groups, and counts the flips in each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.measure.flips import RowResults
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array, ranked
from evenhand.study.decisions import DecisionRule
from evenhand.study.score_rules import ScoreRule
from evenhand.summary.rates import GroupFlips, Rate

MISSING = "(missing)"
_MAX_GROUPS = 12
_BANDS = 5


class Grouping(NamedTuple):
    of_row: Array  # each row's group, as a position in `names`
    names: list[str]

    def totals(self, marked: Array) -> Array:
        """How many marked rows each group has."""
        return np.bincount(self.of_row.compress(marked), minlength=len(self.names))

    def sizes(self) -> Array:
        return np.bincount(self.of_row, minlength=len(self.names))


def grouping(column: Column, codes: Array) -> Grouping:
    """One group for each value. A number with many values is cut into bands with equally many rows."""
    codes = codes if column.dates is None else np.floor(codes)  # a date counts by its year
    distinct, of_row = ranked(codes)
    if not column.numeric or len(distinct) <= _MAX_GROUPS:
        values = [column.value_of(code) for code in distinct]
        return Grouping(of_row, [MISSING if value is None else str(value) for value in values])
    edges = np.unique(np.nanquantile(codes, np.arange(1, _BANDS) / _BANDS, method="lower"))
    # Missing values get a band of their own after the last, and the numbering skips empty bands.
    _, band_of_value = np.unique(
        np.where(np.isnan(distinct), _BANDS, np.searchsorted(edges, distinct)), return_inverse=True
    )
    names = [_band_name(distinct[band_of_value == band]) for band in range(band_of_value.max() + 1)]
    return Grouping(band_of_value[of_row], names)


def _band_name(codes: Array) -> str:
    return MISSING if np.isnan(codes[0]) else f"{codes[0]:g} to {codes[-1]:g}"


def intersection(groupings: list[Grouping]) -> Grouping:
    """One group for each combination that occurs, such as "Female, Black"."""
    counts = [len(one.names) for one in groupings]
    combined = np.ravel_multi_index([one.of_row for one in groupings], counts)
    present, of_row = ranked(combined)
    names = []
    for combination in zip(*np.unravel_index(present, counts), strict=True):
        names.append(", ".join(one.names[group] for one, group in zip(groupings, combination, strict=True)))
    return Grouping(of_row, names)


def flips_by_group(column: Column, results: RowResults, entry: int, rule: DecisionRule) -> list[GroupFlips]:
    """Where flips have a direction, also how many of each group would gain or lose as a twin."""
    groups = grouping(column, results.protected[:, entry])
    flipped = groups.totals(results.flipped[:, entry])
    tested = groups.totals(results.tested[:, entry])
    listed = [_named(name, rate(flipped[group], tested[group])) for group, name in enumerate(groups.names)]
    if rule.has_direction:
        would_gain, would_lose = map(groups.totals, _gains_and_losses(results, entry, rule))
        for group, figures in enumerate(listed):
            figures["would_gain"] = int(would_gain[group])
            figures["would_lose"] = int(would_lose[group])
    return listed


def _gains_and_losses(results: RowResults, entry: int, rule: DecisionRule) -> tuple[Array, Array]:
    """Which rows have a twin that does better, and which one that does worse."""
    if results.up is None or results.down is None:
        is_favoured = rule.approves(results.decisions)
        return ~is_favoured & results.favoured_twin[:, entry], is_favoured & results.flipped[:, entry]
    if isinstance(rule, ScoreRule) and rule.prefers_low:
        return results.down[:, entry], results.up[:, entry]
    return results.up[:, entry], results.down[:, entry]


def _named(group: str, flips: Rate) -> GroupFlips:
    return GroupFlips(
        group=group, tested=flips["tested"], flipped=flips["flipped"], rate=flips["rate"], interval=flips["interval"]
    )
