"""Counts the share of a box in which a linear function reaches a level.

The function's terms are independent, so the distribution of their sum is a convolution. It is worked out in bins, and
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
    low, high = extremes(corners, terms)
    if high < level or low >= level:
        return 1.0 * (low >= level)
    # The function reaches the level where its terms, together, fall short of their highest by at most this much.
    allowance = (high - level) * (1 + 1e-9) + 1e-9 * (high - low)
    axes = len(corners.run)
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
    least, greatest = range_of_term(corners, terms, axis)
    if greatest - least < bin_width:
        return 0
    reach = int(min((greatest - least) / bin_width + 1, len(shares)))
    shares[:reach] = 0.0
    end = corners.first[axis + 1]
    run = corners.run[axis]
    if not run:
        for corner in range(corners.first[axis], end):
            at = (greatest - terms[corner]) / bin_width
            if at < reach:
                shares[int(at)] += corners.chances[corner]
        return reach
    # Only a missing value can stand before a run, and it has no weight.
    start = (greatest - max(terms[end - 2], terms[end - 1])) / bin_width
    step = abs(terms[end - 1] - terms[end - 2]) / (run - 1) / bin_width
    if run <= reach:
        for place in range(run):
            at = start + place * step
            if at < reach:
                shares[int(at)] += 1 / run
        return reach
    counted = 0.0
    for at in range(reach):
        within = min(np.floor((at + 1 - start) / max(step, 1e-300)) + 1, run) if at + 1 >= start else 0.0
        shares[at] = (within - counted) / run
        counted = within
    return reach
