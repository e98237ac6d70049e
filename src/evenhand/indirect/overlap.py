"""Who has a counterpart in another group: people there with much the same held columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenhand.indirect.basis import Basis
from evenhand.indirect.classes import Classes, indicators
from evenhand.indirect.people import Sample
from evenhand.indirect.screening import design_for
from evenhand.numerics.arrays import Array

_RAREST = 0.02  # a group counts as absent where it has less than this part of its overall share
_TO_BLAME = 0.25  # of those without a counterpart; a column that alone leaves out so many is named
_PRIOR_ROWS = 0.5


def group_chances(bases: Sequence[Basis], sample: Sample, rng: np.random.Generator) -> Array:
    """Each row's chance of belonging to each group, given the held columns' `bases`. Shape (rows, groups).

    Sample weights play no part, since only real rows can be counterparts.
    """
    pooled = replace(sample, group=np.zeros_like(sample.group), group_count=1, weight=np.ones(len(sample)))
    design = design_for(indicators(sample.group), bases, range(len(bases)), pooled)
    rows = design.expand(sample.places)
    return Classes(sample.group, design, rows, pooled, rng).chances(rows, pooled.fold, pooled.group).T


def has_counterparts(chances: Array, group: Array) -> Array:
    """Shape (rows, groups), and false for a row's own group."""
    shares = np.bincount(group, minlength=chances.shape[1]) / len(group)
    return np.asarray((chances >= _RAREST * shares) & (group[:, None] != np.arange(len(shares))))


def giveaways(places: Array, sample: Sample, is_target: Array, is_alone: Array) -> list[int]:
    """The held columns, of `places`, that by themselves leave many of the `is_alone` rows without a counterpart."""
    if not is_alone.any():
        return []
    count = sample.group_count
    shares = np.bincount(sample.group, minlength=count) / len(sample)
    blame = []
    for of_column in places.T:
        slots = np.rint(of_column).astype(np.intp)
        members = np.bincount(slots * count + sample.group, minlength=(slots.max() + 1) * count).reshape(-1, count)
        smoothed = members + _PRIOR_ROWS * shares
        chances = smoothed / smoothed.sum(axis=1, keepdims=True)
        can_go = has_counterparts(chances[slots], sample.group) & is_target
        blame.append(np.mean(~can_go[is_alone].any(axis=1)))
    return [number for number in np.argsort(np.negative(blame), kind="stable").tolist() if blame[number] >= _TO_BLAME]
