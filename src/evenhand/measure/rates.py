"""A rate is always k of n, with an interval that is valid at zero."""

from __future__ import annotations

from typing import Any

from evenhand.numerics.intervals import wilson


def rate(flipped: Any, tested: Any) -> dict[str, Any]:
    flipped = int(flipped)
    tested = int(tested)
    share = flipped / tested if tested else None
    return {"tested": tested, "flipped": flipped, "rate": share, "interval": list(wilson(flipped, tested))}
