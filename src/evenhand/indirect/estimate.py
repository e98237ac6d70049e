"""The indirect rate of a model, with all that says how far to trust it."""

from __future__ import annotations

import math
from functools import cached_property
from typing import cast

import numpy as np
from scipy.special import stdtrit

from evenhand.errors import listing
from evenhand.indirect.groups import MOST_GROUPS
from evenhand.indirect.judging import Judge
from evenhand.indirect.twins import IndirectTwins
from evenhand.measure.rates import rate_among
from evenhand.numerics.arrays import Array, differ
from evenhand.numerics.randomness import stream
from evenhand.study.score_rules import ScoreRule
from evenhand.study.subject import Subject
from evenhand.summary.indirect import Indirect, LeftOut, Moved
from evenhand.summary.rates import GroupFlips, Rate

_FEWEST_TESTED = 200
_MOST_LEFT_OUT = 0.1  # of all rows
_MOST_LEFT_OUT_OF_A_GROUP = 0.25
_LEAST_FITTING = 0.25  # of the variance between the draws, however much of it their few rows could explain
_STANDARD_ERRORS = 3  # not the usual 2, since the harmed group is picked from among several


class Estimate:
    """`outcomes` has one entry for each of the twins' moves."""

    def __init__(self, subject: Subject, twins: IndirectTwins) -> None:
        self.twins = twins
        self.judge = Judge(subject, twins)
        self.outcomes = self.judge.outcomes(twins.moves)
        self._is_tested = twins.is_tested
        self._weights = np.ones(len(twins.rows)) if twins.weights is None else twins.weights
        self._flipped = self._rows_with(twins.moves.owners, self.outcomes.flips)

    def _rows_with(self, owners: Array, marked: Array) -> Array:
        """Which rows own a marked twin."""
        return np.bincount(owners[marked], minlength=len(self.twins.rows)) > 0

    @cached_property
    def shown(self) -> Array:
        """For each row that flips, one twin that shows it, as a position among the moves."""
        flipping = stream(self.twins.seed, "indirect examples").permutation(np.flatnonzero(self.outcomes.flips))
        _, firsts = np.unique(self.twins.moves.owners[flipping], return_index=True)
        return flipping[firsts]

    def figures(self, *, with_drivers: bool = True) -> Indirect:
        twins = self.twins
        overall = self._rate(self._is_tested)
        by_chance = self._rows_with(twins.shuffled.owners, self.judge.outcomes(twins.shuffled).flips)
        floor = rate_among(by_chance, self._is_tested, twins.weights)["rate"] or 0.0
        within_floor = overall["rate"] is not None and overall["interval"][0] <= floor
        figures = Indirect(
            **overall,  # type: ignore[typeddict-item]  # the optional keys are added later
            floor=floor,
            within_floor=within_floor,
            drivers=self.judge.drivers(twins.moves.take(self.shown)) if with_drivers else [],
            shifts=[variable.name for variable in twins.choice.shifted],
            held=[variable.name for variable in twins.choice.held],
            unread=self.judge.unread_shifts(),
            moved=self._moved(),
            groups=[self._of_group(number) for number in range(len(twins.groups.names))],
            harmed=None if within_floor else self._harmed(),
            left_out=self._left_out(),
            sampled=False,
        )
        if (reason := self._why_unsettled(figures)) is not None:
            figures["unsettled"] = reason
        return figures

    @cached_property
    def _drawn_changes(self) -> list[tuple[Array, Array]]:
        """Each draw's rows, each with 1 if it flips only in that draw, or -1 if only under the fit itself."""
        changes = []
        for draw, flips in zip(self.twins.draws, self.judge.drawn_flips(self.outcomes.flips), strict=True):
            owners = self.twins.moves.owners[draw.twins]
            rows = np.unique(owners)
            changes.append((rows, self._rows_with(owners, flips)[rows].astype(float) - self._flipped[rows]))
        return changes

    def _rate(self, among: Array) -> Rate:
        """Its interval adds the error of the fit to that of the sample."""
        counted = rate_among(self._flipped, among, self.twins.weights)
        share = counted["rate"]
        if share is None:
            return counted
        low, high = counted["interval"]
        drift, margin = self._fitting_error(among)
        low = share + min(drift, 0) - math.hypot(share - low, margin)
        high = share + max(drift, 0) + math.hypot(high - share, margin)
        return {**counted, "interval": [max(low, 0.0), min(high, 1.0)]}

    def _fitting_error(self, among: Array) -> tuple[float, float]:
        """How far the draws' rates lie from the fit's on average, and the 95% margin of their scatter."""
        means = []
        noises = []
        for rows, changes in self._drawn_changes:
            weights = self._weights[rows] * among[rows]
            if total := weights.sum():
                means.append(weights @ changes / total)
                unseen = 1 - np.count_nonzero(among[rows]) / np.count_nonzero(among)
                noises.append(unseen * np.sum((weights * (changes - means[-1])) ** 2) / total**2)
        if len(means) < 2:
            return 0.0, 1.0
        scatter = np.var(means, ddof=1)
        variance = max(scatter - np.mean(noises), _LEAST_FITTING * scatter)
        return float(np.mean(means)), float(stdtrit(len(means) - 1, 0.975) * np.sqrt(variance))

    @cached_property
    def _gains_and_losses(self) -> tuple[Array, Array]:
        """Which rows have a twin that flips for the better, and which one that flips for the worse."""
        rule = self.judge.subject.rule
        own, twin, flips = self.outcomes
        rise = rule.heights(twin).astype(float) - rule.heights(own)
        if isinstance(rule, ScoreRule) and rule.prefers_low:
            rise = -rise
        owners = self.twins.moves.owners
        return self._rows_with(owners, flips & (rise > 0)), self._rows_with(owners, flips & (rise < 0))

    def _of_group(self, number: int) -> GroupFlips:
        members = self._is_tested & (self.twins.groups.of_row == number)
        figures = cast(GroupFlips, {"group": self.twins.groups.names[number], **self._rate(members)})
        if self.judge.subject.rule.has_direction:
            gains, losses = self._gains_and_losses
            figures["would_gain"] = int(np.count_nonzero(gains & members))
            figures["would_lose"] = int(np.count_nonzero(losses & members))
        return figures

    def _harmed(self) -> str | None:
        """The group that would gain most, on balance and beyond chance, as members of another."""
        if not self.judge.subject.rule.has_direction:
            return None
        gains, losses = self._gains_and_losses
        weighted = self._weights * (gains.astype(float) - losses)
        surely_gained = {}
        for number, name in enumerate(self.twins.groups.names):
            members = self._is_tested & (self.twins.groups.of_row == number)
            surely = weighted[members].sum() - _STANDARD_ERRORS * np.linalg.norm(weighted[members])
            if surely > 0:
                surely_gained[name] = surely / self._weights[members].sum()
        return max(surely_gained, key=surely_gained.__getitem__, default=None)

    def _moved(self) -> list[Moved]:
        twins = self.twins
        owners = twins.moves.owners
        changes = differ(twins.own_values(owners), twins.moves.shifted)
        rates = [rate_among(self._rows_with(owners, each), self._is_tested, twins.weights) for each in changes.T]
        named = zip(twins.choice.shifted, rates, strict=True)
        return [{"column": variable.name, "share": each["rate"] or 0.0} for variable, each in named]

    def _left_out(self) -> LeftOut:
        groups = self.twins.groups
        return {
            "no_counterpart": int(np.count_nonzero((groups.of_row >= 0) & ~self._is_tested)),
            "small_group": int(np.count_nonzero((groups.of_row < 0) & groups.has_value)),
            "no_group": int(np.count_nonzero(~groups.has_value)),
            "given_away_by": self.twins.given_away_by,
        }

    def _why_unsettled(self, figures: Indirect) -> str | None:
        groups = self.twins.groups
        name = self.twins.choice.attribute.name
        if len(groups.names) < 2:
            return f"fewer than two groups of {name} have enough rows for indirect twins"
        if groups.beyond_limit:
            return f"indirect twins cover only the {MOST_GROUPS} largest groups of {name}"
        blamed = self.twins.given_away_by
        cause = f" (the group shows in {listing(blamed)})" if blamed else ""
        if self._weights @ ~self._is_tested > _MOST_LEFT_OUT * self._weights.sum():
            untested = np.count_nonzero(~self._is_tested)
            return f"{untested:,} of {len(self._is_tested):,} people have no indirect twin{cause}"
        sizes = np.bincount(groups.of_row[groups.of_row >= 0])
        tested = np.array([group["tested"] for group in figures["groups"]])
        if (sizes - tested > _MOST_LEFT_OUT_OF_A_GROUP * sizes).any():
            return f"over a quarter of one group of {name} has no indirect twin{cause}"
        if figures["tested"] < _FEWEST_TESTED:
            return f"indirect twins need at least {_FEWEST_TESTED} rows to learn from"
        if figures.get("effective_rows", _FEWEST_TESTED) < _FEWEST_TESTED:
            return f"the weights are so unequal that the rows count for under {_FEWEST_TESTED}, too few to learn from"
        if (mirror := self.judge.unread_mirror()) is not None:
            return (
                f"{mirror!r} is held and mirrors the model's answers, though the model does not read it (name the "
                "model's columns with inputs, or put this one last in shifts)"
            )
        return self.twins.hindrance
