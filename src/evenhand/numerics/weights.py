"""Shares, means and quantiles of rows that have sample weights. Equal weights give what no weights give."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from evenhand.numerics.arrays import Array


def weighted_share(hits: Array, misses: Array, hit_squares: Array, miss_squares: Array) -> tuple[Array, Array]:
    """Shares, and their effective numbers of rows, from the sums of the weights and of their squares.

    Kish's number, from the weights alone, is too high where the rarer outcome has the heavier rows. So it is capped
    by the number that the share's own variance implies. Without any weight, a share is NaN and has no rows.
    """
    total = hits + misses
    with np.errstate(divide="ignore", invalid="ignore"):
        share = hits / total
        by_kish = total**2 / (hit_squares + miss_squares)
        by_variance = hits * misses / (hit_squares * (1 - share) ** 2 + miss_squares * share**2)
    return share, np.nan_to_num(np.fmin(by_kish, by_variance))


def effective_rows(values: Array, weights: Array) -> float:
    """As in `weighted_share`, for the mean of any values."""
    total = weights.sum()
    by_kish = float(total**2 / np.square(weights).sum())
    spreads = weights * np.square(values - np.average(values, weights=weights))
    variance_of_sum = (weights * spreads).sum()
    return min(by_kish, float(total * spreads.sum() / variance_of_sum)) if variance_of_sum else by_kish


def among(weights: Array | None, rows: Array) -> Array | None:
    """The weights of some rows, which are given by a mask or by their positions."""
    return None if weights is None else weights[rows]


def total(marked: Array, weights: Array | None) -> float:
    """The marked rows' weight, or their number."""
    return float(np.count_nonzero(marked) if weights is None else weights[marked].sum())


def share(marked: Array, weights: Array | None) -> float:
    whole = len(marked) if weights is None else float(weights.sum())
    return total(marked, weights) / whole if whole else 0.0


def mean(values: Array, weights: Array | None) -> float:
    return float(values.mean(dtype=float) if weights is None else np.average(values, weights=weights))


def weigh_nothing(rows: Array, weights: Array | None) -> bool:
    """Whether the mask holds no row, or only rows of weight 0. Those have no mean."""
    return not (rows if weights is None else weights[rows]).any()


def standard_error(values: Array, weights: Array | None) -> float | None:
    """Of the mean. None for a single row."""
    count = len(values) if weights is None else np.count_nonzero(weights)
    if count < 2:
        return None
    if weights is None:
        return float(values.std(ddof=1) / np.sqrt(count))
    misses = weights * (values - mean(values, weights))
    return math.sqrt(np.square(misses).sum() * count / (count - 1)) / float(weights.sum())


def quantiles(values: Array, levels: Sequence[float] | Array, weights: Array | None) -> Array:
    """As `np.quantile` gives them if each row is repeated by its weight, and the lightest row counts once."""
    if weights is None:
        return np.asarray(np.quantile(values, levels))
    has_weight = weights > 0
    order = np.argsort(values[has_weight])
    ascending = values[has_weight][order].astype(float)
    repeats = weights[has_weight][order]
    ends = np.cumsum(repeats / repeats.min())
    starts = np.asarray(levels) * (ends[-1] - 1)  # of a window one repeat wide, which overlaps at most two rows
    last = len(ascending) - 1
    first = np.minimum(np.searchsorted(ends, starts, "right"), last)
    in_second = np.clip(starts + 1 - ends[first], 0, 1)
    return np.asarray(ascending[first] + in_second * (ascending[np.minimum(first + 1, last)] - ascending[first]))
