"""Confidence intervals for shares. Each is (lower end, upper end), at 95% unless `z` says otherwise."""

from __future__ import annotations

import math

Z95 = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations of its mean


def wilson(hits: float, total: float, z: float = Z95) -> tuple[float, float]:
    """Wilson's score interval on the share `hits / total`."""
    if not total:
        return 0.0, 1.0
    z_squared = z * z
    centre = (hits + z_squared / 2) / (total + z_squared)
    half_width = z * math.sqrt(hits * (total - hits) / total + z_squared / 4) / (total + z_squared)
    # The formula reaches 0 and 1 only up to rounding, so those two cases are set exactly.
    low = 0.0 if hits == 0 else centre - half_width
    high = 1.0 if hits == total else centre + half_width
    return low, high


def difference(new: tuple[float, float], old: tuple[float, float]) -> tuple[float, float]:
    """Newcombe's interval on the new share less the old one. They are independent, and each is (hits, total)."""
    new_share = _share(*new)
    old_share = _share(*old)
    new_low, new_high = wilson(*new)
    old_low, old_high = wilson(*old)
    change = new_share - old_share
    low = change - math.hypot(new_share - new_low, old_high - old_share)
    high = change + math.hypot(new_high - new_share, old_share - old_low)
    return low, high


def paired_difference(gained: float, lost: float, total: float) -> tuple[float, float]:
    """Bonett and Price's interval on the change of a share, measured twice on the same `total` rows.

    `gained` rows count only in the second measurement, and `lost` rows only in the first.
    """
    # The method adds one imaginary row to each count, so that a count of zero still leaves some doubt.
    padded_total = total + 2
    gained_share = (gained + 1) / padded_total
    lost_share = (lost + 1) / padded_total
    change = gained_share - lost_share
    half_width = Z95 * math.sqrt((gained_share + lost_share - change**2) / padded_total)
    return max(-1.0, change - half_width), min(1.0, change + half_width)


def _share(hits: float, total: float) -> float:
    return hits / total if total else 0.0
