"""A rate is always k of n, with an interval that is valid at zero."""

from __future__ import annotations

import math
from typing import Any

Z95 = 1.959963984540054


def wilson(hits: float, total: float, z: float = Z95) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    centre = (hits + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return (0.0 if hits == 0 else centre - reach), (1.0 if hits == total else centre + reach)


def rate(flipped: Any, tested: Any) -> dict[str, Any]:
    flipped, tested = int(flipped), int(tested)
    share = flipped / tested if tested else None
    return {"tested": tested, "flipped": flipped, "rate": share, "interval": list(wilson(flipped, tested))}
