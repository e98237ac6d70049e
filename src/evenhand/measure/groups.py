"""Sorts rows into protected groups, and counts the flips in each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.attribute import Attribute
from evenhand.domain.column import Column
from evenhand.measure.flips import RowResults
from evenhand.measure.rates import rate_of
from evenhand.numerics.arrays import Array, ranked
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.score_rules import ScoreRule
from evenhand.summary.rates import GroupFlips, Rate

MISSING = "(missing)"
MAX_GROUPS = 12
_BANDS = 5


class Grouping(NamedTuple):
    of_row: Array  # each row's group, as a position in `names`
    names: list[str]

    def totals(self, marked: Array, weights: Array | None = None) -> Array:
        """How many marked rows each group has, or the sum of their weights."""
        marked_weights = None if weights is None else weights.compress(marked)
        return np.bincount(self.of_row.compress(marked), marked_weights, minlength=len(self.names))

    def sizes(self) -> Array:
        return np.bincount(self.of_row, minlength=len(self.names))

    def tallies(self, flipped: Array, tested: Array, weights: Array | None) -> Array:
        """One line for each group, with the sums of `rates.tally`."""
        sums = [self.totals(flipped), self.totals(tested)]
        if weights is not None:
            sides = (flipped, tested & ~flipped)
            sums += [self.totals(side, amounts) for amounts in (weights, weights**2) for side in sides]
        return np.column_stack(sums)


def grouping(column: Column, codes: Array) -> Grouping:
    """One group for each value. A number with many values is cut into bands with equally many rows."""
    codes = codes if column.dates is None else np.floor(codes)  # a date counts by its year
    distinct, of_row = ranked(codes)
    if not column.numeric or len(distinct) <= MAX_GROUPS:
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


def tested_groups(plan: Plan, attribute: Attribute, codes: Array) -> Grouping:
    """The groups from which twins start. Where only probabilities are known, that is a guess, and the names say so."""
    groups = grouping(attribute.column, codes)
    if attribute.name not in plan.probabilities:
        return groups
    return groups._replace(names=[name if name == MISSING else f"{name} (likeliest)" for name in groups.names])


def combinations(groupings: list[Grouping]) -> tuple[Array, list[tuple[str, ...]]]:
    """Each row's position among the combinations that occur, and those as their groups' names."""
    if len(groupings) == 1:
        return groupings[0].of_row, [(name,) for name in groupings[0].names]
    counts = [len(one.names) for one in groupings]
    present, of_row = ranked(np.ravel_multi_index([one.of_row for one in groupings], counts))
    occurring = zip(*np.unravel_index(present, counts), strict=True)
    return of_row, [tuple(one.names[at] for one, at in zip(groupings, places, strict=True)) for places in occurring]


def intersection(groupings: list[Grouping]) -> Grouping:
    """One group for each combination that occurs, such as "Female, Black"."""
    of_row, parts = combinations(groupings)
    return Grouping(of_row, [", ".join(part) for part in parts])


def flips_by_group(groups: Grouping, results: RowResults, entry: int, rule: DecisionRule) -> list[GroupFlips]:
    """Where flips have a direction, also how many of each group would gain or lose as a twin."""
    tested = results.tested[:, entry]
    tallies = groups.tallies(results.flipped[:, entry], tested, results.weights)
    listed = [_named(name, rate_of(sums)) for name, sums in zip(groups.names, tallies, strict=True)]
    if not rule.has_direction:
        return listed
    gains, losses = _gains_and_losses(results, entry, rule)
    for figures, would_gain, would_lose in zip(listed, groups.totals(gains), groups.totals(losses), strict=True):
        figures["would_gain"] = int(would_gain)
        figures["would_lose"] = int(would_lose)
    if results.weights is not None:
        for figures, sums in zip(listed, groups.tallies(gains, tested, results.weights), strict=True):
            figures["gain_rate"] = rate_of(sums)["rate"]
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
    named = GroupFlips(
        group=group, tested=flips["tested"], flipped=flips["flipped"], rate=flips["rate"], interval=flips["interval"]
    )
    if "effective_rows" in flips:
        named["effective_rows"] = flips["effective_rows"]
    return named
