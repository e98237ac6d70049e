"""A rate is always k of n, with an interval that is valid at zero."""

from __future__ import annotations

from typing import SupportsInt

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import wilson
from evenhand.summary.rates import Rate


def rate(flipped: SupportsInt, tested: SupportsInt) -> Rate:
    hits = int(flipped)
    total = int(tested)
    share = hits / total if total else None
    return {"tested": total, "flipped": hits, "rate": share, "interval": list(wilson(hits, total))}


def rate_among(flipped: Array, tested: Array, weights: Array | None) -> Rate:
    """From one entry for each row. With weights, the interval rests on Kish's effective number of rows."""
    counted = rate(np.count_nonzero(flipped & tested), np.count_nonzero(tested))
    if weights is None:
        return counted
    total = float(weights[tested].sum())
    if not total:
        return {**counted, "rate": None, "interval": list(wilson(0, 0)), "effective_rows": 0.0}
    share = float(weights[flipped & tested].sum()) / total
    effective = total**2 / float(np.square(weights[tested]).sum())
    return {
        **counted,
        "rate": share,
        "interval": list(wilson(share * effective, effective)),
        "effective_rows": effective,
    }
