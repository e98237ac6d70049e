"""Moves a category as little as the two groups' distributions allow.

Someone whose level has the chance p in their own group and q in the other keeps it with the chance min(1, q / p).
Those who leave go to the levels that are commoner in the other group, in proportion to the excess.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from evenhand.indirect.basis import Basis
from evenhand.indirect.classes import Classes, indicators
from evenhand.indirect.people import DRAWS, FOLDS, Sample, Trip
from evenhand.indirect.regression import EFFECT_LEVEL, keep_effects
from evenhand.indirect.screening import design_for
from evenhand.numerics.arrays import Array
from evenhand.study.subject import slices

MOST_CLASSES = 16  # the last holds all rarer levels

_CELLS_AT_A_TIME = 2_000_000
_LEAST_RATIO = 1e-3


class CategoryMover:
    """Levels are numbered from the commonest. Those beyond the classes are told apart by `_shares_in_class`."""

    def __init__(
        self, codes: Array, bases: Sequence[Basis], inputs: Sequence[int], sample: Sample, rng: np.random.Generator
    ) -> None:
        counts = np.bincount(codes.astype(np.intp))
        self._codes = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self._level_of_code = np.zeros(len(counts), dtype=np.intp)
        self._level_of_code[self._codes] = np.arange(len(self._codes))
        self._class_of_level = np.minimum(np.arange(len(self._codes)), MOST_CLASSES - 1)
        levels = self._level_of_code[codes.astype(np.intp)]
        classes = self._class_of_level[levels]
        self._design = design_for(indicators(classes), bases, inputs, sample)
        self._classes = Classes(classes, self._design, self._design.expand(sample.places), sample, rng)
        self.has_effect = keep_effects(self._classes.regressions)
        self._shares_in_class = np.ones((FOLDS + DRAWS, sample.group_count, len(self._codes)))
        if len(self._codes) > MOST_CLASSES:
            first = MOST_CLASSES - 1
            rare = np.flatnonzero(levels >= first)
            self._shares_in_class[:, :, first:], differ = _rare_shares(levels[rare] - first, sample.take(rare), rng)
            self.has_effect |= differ

    def move(self, codes: Array, trip: Trip) -> Array:
        levels = self._level_of_code[codes.astype(np.intp)]
        own = self._classes.chances(self._design.expand(trip.before), trip.version, trip.group)
        other = self._classes.chances_at_target(self._design.expand(trip.after), trip)
        at_class = (self._class_of_level[levels], np.arange(len(codes)))
        own_chance = own[at_class] * self._shares_in_class[trip.version, trip.group, levels]
        other_chance = other[at_class] * self._shares_in_class[trip.version, trip.target, levels]
        leaving = np.flatnonzero(trip.luck[:, 0] * own_chance > other_chance)
        for part in slices(len(leaving), max(1, _CELLS_AT_A_TIME // len(self._codes))):
            people = leaving[part]
            version = trip.version[people]
            excess = other.T[people][:, self._class_of_level] * self._shares_in_class[version, trip.target[people]]
            excess -= own.T[people][:, self._class_of_level] * self._shares_in_class[version, trip.group[people]]
            running = np.maximum(excess, 0).cumsum(axis=1)
            levels[people] = (running[:, :-1] <= trip.luck[people, 1:2] * running[:, -1:]).sum(axis=1)
        return np.asarray(self._codes[levels], dtype=float)


def _rare_shares(levels: Array, sample: Sample, rng: np.random.Generator) -> tuple[Array, bool]:
    """Each rare level's share of them all, shape (versions, groups, levels), and whether that differs by group.

    Such a level, as a postcode, has too few rows for a regression. So its members of each group are compared with
    the number that their held columns lead one to expect, and that ratio is shrunk towards 1.
    """
    level_count = levels.max() + 1
    sizes = np.bincount(levels, sample.weight)
    by_fold = sample.fold * level_count + levels
    ratios = np.ones((FOLDS + DRAWS, sample.group_count, level_count))

    def fold_sums(values: Array) -> Array:
        return np.bincount(by_fold, values * sample.weight, FOLDS * level_count).reshape(FOLDS, level_count)

    differ = False
    for group, chances in enumerate(sample.chances.T):
        is_member = sample.group == group
        members = float(sample.weight @ is_member)
        if not 0 < members < sample.weight.sum():
            continue
        chances = np.minimum(chances * members / (sample.weight @ chances), 1)
        sums = np.array([fold_sums(is_member - chances), fold_sums(chances), fold_sums(chances * (1 - chances))])
        surplus, expected, noise = sums.sum(axis=1)
        is_informed = noise > 0
        statistic = np.sum(surplus[is_informed] ** 2 / noise[is_informed])
        variance = np.sum(surplus**2 - noise) / np.sum(expected**2)  # of the true ratios
        is_clear = variance > 0 and chdtrc(is_informed.sum(), statistic) < EFFECT_LEVEL / sample.group_count
        differ |= is_clear
        if not is_clear:  # the draws then take a variance one standard error above the estimate
            variance = max(variance, 0) + np.sqrt(2 * np.sum(noise**2)) / np.sum(expected**2)
        whole = sums.sum(axis=1, keepdims=True)
        surplus, expected, noise = np.concatenate([whole - sums, whole.repeat(DRAWS, axis=1)], axis=1)
        spread = np.maximum(variance * expected**2 + noise, np.finfo(float).tiny)
        moved = slice(0 if is_clear else FOLDS, None)
        ratios[moved, group] += (variance * expected * surplus / spread)[moved]
        ratios[FOLDS:, group] += rng.standard_normal((DRAWS, level_count)) * np.sqrt(variance * noise / spread)[FOLDS:]
    shares = np.maximum(sizes, _LEAST_RATIO) * np.maximum(ratios, _LEAST_RATIO)
    return shares / shares.sum(axis=2, keepdims=True), differ
