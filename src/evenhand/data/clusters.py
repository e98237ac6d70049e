"""k-means on encoded rows, and the papers' round-robin draw from its clusters."""

from __future__ import annotations

import warnings

import numpy as np

from evenhand.arrays import Array, Rows, spread
from evenhand.data.schema import Schema

_FIT_ROWS = 20_000


def coordinates(schema: Schema, rows: Rows) -> Array:
    """Numbers scaled to their range, and categories as indicators.

    The papers cluster unscaled codes, which lets the widest column decide alone: a country code, or an amount.
    """
    numbers = np.flatnonzero(schema.is_read & ~schema.is_category & ~schema.is_carried & (schema.span > 0))
    parts = [np.nan_to_num((rows[:, numbers] - schema.low[numbers]) / schema.span[numbers])]
    for column in np.flatnonzero(schema.is_read & schema.is_category):
        common = np.argsort(-np.bincount(rows[:, column].astype(int)), kind="stable")[:16]
        parts.append(rows[:, column, None] == common)
    return np.hstack(parts, dtype=np.float32)


def cluster(schema: Schema, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster."""
    from scipy.cluster.vq import kmeans2, vq

    points = coordinates(schema, rows).astype(float)
    fitted = points[spread(len(rows), _FIT_ROWS, rng)]
    distinct = np.unique(fitted[spread(len(fitted), 50 * count, rng)], axis=0)
    if len(distinct) < 2:
        return np.zeros(len(rows), dtype=int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # an empty cluster is simply skipped in the draw
        tries = [kmeans2(fitted, min(count, len(distinct)), 15, minit="++", seed=rng)[0] for _ in range(3)]
    return np.asarray(vq(points, min(tries, key=lambda centres: (vq(fitted, centres)[1] ** 2).sum()))[0])


def round_robin(clusters: Array, count: int, rng: np.random.Generator) -> Array:
    """Positions of up to `count` distinct rows, one from each cluster in turn."""
    shuffled = rng.permutation(len(clusters))
    by_cluster = shuffled[np.argsort(clusters[shuffled], kind="stable")]
    turns = np.arange(len(clusters)) - np.searchsorted(clusters[by_cluster], clusters[by_cluster])
    return by_cluster[np.argsort(turns, kind="stable")][:count]
