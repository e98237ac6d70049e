"""Confidence intervals for shares."""

from __future__ import annotations

import math

Z95 = 1.959963984540054


def wilson(hits: float, total: float, z: float = Z95) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    centre = (hits + z * z / 2) / (total + z * z)
    reach = z * math.sqrt(hits * (total - hits) / total + z * z / 4) / (total + z * z)
    return (0.0 if hits == 0 else centre - reach), (1.0 if hits == total else centre + reach)
