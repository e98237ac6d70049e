"""What the gradient methods move: a row together with one of its twins, and the gradients that guide the two."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows
from evenhand.study.verdicts import Verdicts

_LEAST_CHANCE = 1e-7  # keeps the gradient of a logarithm finite


class Pairs(NamedTuple):
    """Rows, and one twin of each, which is called its partner."""

    rows: Rows  # (pairs, columns)
    decisions: Array  # (pairs,)
    partners: Rows  # (pairs, columns)
    partner_decisions: Array  # (pairs,)
    origins: Array  # (pairs,): the seeds that they came from

    @classmethod
    def of(cls, verdicts: Verdicts, slots: Array, origins: Array) -> Pairs:
        """Each row of the verdicts, with the twin in its entry of `slots` (rows,) as its partner."""
        partners, answers = verdicts.twins(slots)
        return cls(
            rows=verdicts.grid.rows,
            decisions=verdicts.decisions.astype(np.int64),
            partners=partners,
            partner_decisions=answers.decisions.astype(np.int64),
            origins=origins,
        )

    @classmethod
    def joined(cls, parts: list[Pairs]) -> Pairs:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def copy(self) -> Pairs:
        return Pairs(*(array.copy() for array in self))

    def take(self, marked: Array) -> Pairs:
        return Pairs(*(array[marked] for array in self))

    def put(self, marked: Array, source: Pairs) -> None:
        """Overwrites the marked pairs with those in the same places of `source`."""
        for mine, theirs in zip(self, source, strict=True):
            mine[marked] = theirs[marked]


Slope = Callable[[Rows, Array], tuple[Array, Array]]
"""From rows and their decisions to each decision's probability (rows,) and its gradient (rows, slots)."""

Guide = Callable[[Pairs], tuple[Array, Array]]
"""From pairs to the gradients (pairs, slots) at the rows and at their partners. Uphill leads to the boundary."""


def output_guide(slope: Slope) -> Guide:
    """EIDIG's guide: the direction in which the probability of each row's own decision falls."""

    def guide(pairs: Pairs) -> tuple[Array, Array]:
        _, gradient = _slope_of_both(slope, pairs)
        return halves(-gradient)

    return guide


def loss_guide(slope: Slope) -> Guide:
    """ADF's guide: the gradient of the cross-entropy against each row's own decision."""

    def guide(pairs: Pairs) -> tuple[Array, Array]:
        chances, gradient = _slope_of_both(slope, pairs)
        return halves(gradient / -np.clip(chances, _LEAST_CHANCE, 1)[:, None])

    return guide


def halves(stacked: Array) -> tuple[Array, Array]:
    """Splits an array that holds the rows' entries and then their partners'."""
    count = len(stacked) // 2
    return stacked[:count], stacked[count:]


def _slope_of_both(slope: Slope, pairs: Pairs) -> tuple[Array, Array]:
    rows = np.vstack([pairs.rows, pairs.partners])
    decisions = np.concatenate([pairs.decisions, pairs.partner_decisions])
    return slope(rows, decisions)
