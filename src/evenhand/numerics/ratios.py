"""Confidence intervals on the ratio of two shares, and on the lowest such ratio among several groups.

A ratio's interval is recovered from those of its two shares: Donner and Zou's MOVER. With Wilson's intervals it holds
for small counts and zeros, and with symmetric ones it is Fieller's.
"""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import Z95, wilson

_TAIL = 0.025  # of a 95% interval


class Counted(NamedTuple):
    """Shares of separate groups of rows. Both arrays have the shape (groups,)."""

    shares: Array  # NaN for a group without rows
    rows: Array  # with weights, the effective number

    def ends(self, z: float) -> tuple[Array, Array]:
        hits = np.nan_to_num(self.shares) * self.rows
        low, high = np.array([wilson(*counts, z) for counts in zip(hits.tolist(), self.rows.tolist(), strict=True)]).T
        return low, high

    def correlations(self, group: int) -> Array:
        return np.zeros(len(self.shares))


class Fitted(NamedTuple):
    """Shares that are a regression's coefficients, kept within 0 to 1."""

    shares: Array  # (groups,)
    errors: Array  # (groups,): infinite where the rows cannot tell a group from the others
    blocks: Array  # (fits, groups in each, groups in each): the correlations within each fit's consecutive groups

    def ends(self, z: float) -> tuple[Array, Array]:
        return np.maximum(self.shares - z * self.errors, 0), np.minimum(self.shares + z * self.errors, 1)

    def correlations(self, group: int) -> Array:
        fit, within = divmod(group, self.blocks.shape[1])
        correlations = np.zeros(self.blocks.shape[:2])
        correlations[fit] = self.blocks[fit, within]
        return correlations.ravel()


Estimates = Counted | Fitted


def ratio_intervals(estimates: Estimates, reference: int) -> tuple[Array, Array]:
    """The 95% ends of each group's share over the reference's. An upper end may be infinite."""
    low, high = _ratio_ends(estimates, reference, *estimates.ends(Z95))
    low[reference] = high[reference] = 1
    return low, high


def lowest_ratio_interval(estimates: Estimates, compared: Array, references: Array) -> tuple[float, float]:
    """On the lowest ratio of any `compared` group to another that is among the `references`. Both are masks.

    Each such pair counts, since the group that is highest in a sample need not be the highest in truth. The lowest
    ratio is above a number only if every pair's is, so the lower end needs no allowance for their number. It is below
    a number if any one pair's is, so the upper end has Bonferroni's.
    """
    reference_count = int(references.sum())
    pair_count = reference_count * (int(compared.sum()) - 1) - reference_count * (reference_count - 1) // 2
    plain_ends = estimates.ends(Z95)
    wider_ends = estimates.ends(NormalDist().inv_cdf(1 - _TAIL / pair_count))
    # Where any group may be the reference, the lowest share is divided by the highest.
    lowest = highest = 1.0 if (references == compared).all() else np.inf
    for reference in np.flatnonzero(references).tolist():
        others = compared.copy()
        others[reference] = False
        lows, _ = _ratio_ends(estimates, reference, *plain_ends)
        _, highs = _ratio_ends(estimates, reference, *wider_ends)
        lowest = min(lowest, float(lows[others].min()))
        highest = min(highest, float(highs[others].min()))
    return lowest, highest


def _ratio_ends(estimates: Estimates, reference: int, low: Array, high: Array) -> tuple[Array, Array]:
    shares = np.nan_to_num(estimates.shares)
    correlations = estimates.correlations(reference)
    lower = _lower_end(shares, low, shares[reference], high[reference], correlations)
    lower_of_inverse = _lower_end(shares[reference], low[reference], shares, high, correlations)
    with np.errstate(divide="ignore"):
        return lower, 1 / lower_of_inverse


def _lower_end(top: Array, top_low: Array, bottom: Array, bottom_high: Array, correlation: Array) -> Array:
    """The ratio r at which the interval on `top - r * bottom` starts at 0: the smaller root of a quadratic."""
    constant = top_low * (2 * top - top_low)
    linear = top * bottom - correlation * (top - top_low) * (bottom_high - bottom)
    quadratic = bottom_high * (2 * bottom - bottom_high)
    # This form of the root does not divide by the quadratic term, which passes through 0.
    divisor = linear + np.sqrt(np.maximum(linear**2 - constant * quadratic, 0))
    return np.asarray(np.divide(constant, divisor, out=np.zeros_like(divisor), where=divisor > 0))
