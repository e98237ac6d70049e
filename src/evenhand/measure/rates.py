"""A rate is always k of n, with an interval that is valid at zero."""

from __future__ import annotations

from typing import SupportsInt

from evenhand.numerics.intervals import wilson
from evenhand.summary import Rate


def rate(flipped: SupportsInt, tested: SupportsInt) -> Rate:
    hits = int(flipped)
    total = int(tested)
    share = hits / total if total else None
    return {"tested": total, "flipped": hits, "rate": share, "interval": list(wilson(hits, total))}
