"""Counts the share of a box in which a bound reaches a level.

Its terms are independent, so the distribution of their sum is a convolution. It is worked out in bins, and
each term is rounded in the direction that can only raise the share.
"""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.jit import compiled
from evenhand.proofs.networks.corners import Corners, extremes, range_of_term

_FEWEST_BINS = 32
_MOST_BINS = 512
_SHARE_ROUNDING = 1e-12


@compiled
def share_reaching(corners: Corners, terms: Array, level: float, precision: float) -> float:
    """An upper bound. It is right for some level that is lower by about `precision`, as far as the bins allow."""
    low, high = extremes(corners.first, terms)
    if high < level or low >= level:
        return 1.0 * (low >= level)
    # The bound reaches the level where its terms, together, fall short of their highest by at most this much.
    allowance = (high - level) * (1 + 1e-9) + 1e-9 * (high - low)
    axes = len(corners.first) - 1
    bins = int(min(max(allowance * axes / (2 * precision + 1e-300), _FEWEST_BINS), _MOST_BINS))
    bin_width = allowance / (bins - 0.001)
    shortfall = np.zeros(bins)  # the share of the box at each sum of the axes so far
    following = np.empty(bins)
    of_axis = np.empty(bins)
    shortfall[0] = 1.0
    used = 1
    for axis in range(axes):
        reach = _bin_term(corners, terms, axis, bin_width, of_axis)
        if not reach:
            continue
        now_used = min(used + reach - 1, bins)
        following[:now_used] = 0.0
        for shift in range(reach):
            share = of_axis[shift]
            if share:
                for at in range(np.uint64(min(used, bins - shift))):
                    following[at + np.uint64(shift)] += share * shortfall[at]
        shortfall, following = following, shortfall
        used = now_used
    return min(shortfall[:used].sum() + _SHARE_ROUNDING, 1.0)


@compiled
def _bin_term(corners: Corners, terms: Array, axis: int, bin_width: float, shares: Array) -> int:
    """Fills in the share of the axis at each shortfall, rounded down. Returns the bins used, or 0 if all is in one."""
    start = corners.first[axis]
    end = corners.first[axis + 1]
    least, greatest = range_of_term(terms, start, end)
    if greatest - least < bin_width:
        return 0
    reach = int(min((greatest - least) / bin_width + 1, len(shares)))
    shares[:reach] = 0.0
    for corner in range(start, end):
        span = corners.spans[corner]
        chance = corners.chances[corner]
        nearest = (greatest - terms[corner]) / bin_width
        step = (terms[corner] - terms[corner + 1]) / bin_width / span if span > 1 else 0.0
        nearest = max(nearest + min(step, 0.0) * (span - 1), 0.0)
        step = abs(step)
        if step >= 1 or span == 1:
            for place in range(span):
                if nearest + place * step < reach:
                    shares[int(nearest + place * step)] += chance
            continue
        counted = 0.0
        for at in range(int(min(nearest, reach)), reach):
            within = min(np.floor((at + 1 - nearest) / max(step, 1e-300)) + 1, span)
            shares[at] += (within - counted) * chance
            counted = within
            if counted == span:
                break
    return reach
