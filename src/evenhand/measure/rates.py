"""A rate is always k of n, with an interval that is valid at zero. Sample weights change the rate, never k or n."""

from __future__ import annotations

from typing import SupportsInt

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import wilson
from evenhand.numerics.weights import weighted_share
from evenhand.summary.rates import Rate


def rate(flipped: SupportsInt, tested: SupportsInt) -> Rate:
    hits = int(flipped)
    total = int(tested)
    share = hits / total if total else None
    return {"tested": total, "flipped": hits, "rate": share, "interval": list(wilson(hits, total))}


def rate_among(flipped: Array, tested: Array, weights: Array | None) -> Rate:
    """From one entry for each row."""
    return rate_of(tally(flipped, tested, weights))


def tally(flipped: Array, tested: Array, weights: Array | None) -> Array:
    """All that a rate needs of some rows, as sums that may be added to those of other rows.

    They are the rows that flip, the rows tested and, with weights, the four arguments of `weighted_share`.
    """
    hits = flipped & tested
    counts = [np.count_nonzero(hits), np.count_nonzero(tested)]
    if weights is None:
        return np.array(counts)
    sides = [weights[hits], weights[tested & ~hits]]
    return np.array([*counts, *(side.sum() for side in sides), *(np.square(side).sum() for side in sides)])


def rate_of(sums: Array) -> Rate:
    """From a `tally`."""
    flipped, tested, *weight_sums = sums
    counted = rate(flipped, tested)
    if not weight_sums:
        return counted
    share, effective = map(float, weighted_share(*weight_sums))
    if not effective:
        return {**counted, "rate": None, "interval": list(wilson(0, 0)), "effective_rows": 0.0}
    interval = list(wilson(share * effective, effective))
    return {**counted, "rate": share, "interval": interval, "effective_rows": effective}


def effective_counts(figures: Rate) -> tuple[float, float]:
    """The flips and the rows of an unweighted sample that would have this rate and this interval."""
    if "effective_rows" not in figures:
        return figures["flipped"], figures["tested"]
    return (figures["rate"] or 0) * figures["effective_rows"], figures["effective_rows"]


def follows_from_counts(stated: Rate) -> bool:
    """Whether a stored rate agrees with itself. Of a weighted one, only the interval can be worked out again."""
    if "effective_rows" not in stated:
        return stated == rate(stated["flipped"], stated["tested"])
    return stated["interval"] == list(wilson(*effective_counts(stated)))
