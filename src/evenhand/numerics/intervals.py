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


def difference(new: tuple[int, int], old: tuple[int, int]) -> tuple[float, float]:
    """Newcombe's interval on the difference of two independent shares, each given as (hits, total)."""
    first = new[0] / max(new[1], 1)
    second = old[0] / max(old[1], 1)
    low, high = wilson(*new)
    old_low, old_high = wilson(*old)
    change = first - second
    return change - math.hypot(first - low, old_high - second), change + math.hypot(high - first, second - old_low)


def paired_difference(gained: int, lost: int, total: int) -> tuple[float, float]:
    """Bonett and Price's interval on the change of a share, from the rows that joined it and those that left."""
    up = (gained + 1) / (total + 2)
    down = (lost + 1) / (total + 2)
    reach = Z95 * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return max(-1.0, up - down - reach), min(1.0, up - down + reach)
