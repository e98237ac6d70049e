"""k-means on encoded rows, and the papers' round-robin draw from its clusters."""

from __future__ import annotations

import warnings

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample

_FIT_ROWS = 20_000
_LEVELS = 16


class Coordinates:
    """Numbers scaled to their range, and the commonest levels of categories as indicators.

    The papers cluster unscaled codes, which lets the widest column decide alone: a country code, or an amount.
    """

    def __init__(self, schema: Schema, rows: Rows, columns: Array) -> None:
        self._schema = schema
        self._numbers = columns[~(schema.is_category | schema.is_carried | (schema.span == 0))[columns]]
        self._levels = {
            column: np.argsort(-np.bincount(rows[:, column].astype(int)), kind="stable")[:_LEVELS]
            for column in columns[schema.is_category[columns]]
        }

    def __call__(self, rows: Rows) -> Array:
        numbers = np.nan_to_num(
            (rows[:, self._numbers] - self._schema.low[self._numbers]) / self._schema.span[self._numbers]
        )
        return np.hstack(
            [numbers, *(rows[:, [column]] == levels for column, levels in self._levels.items())], dtype=float
        )


def cluster(schema: Schema, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster."""
    from scipy.cluster.vq import kmeans2, vq

    points = Coordinates(schema, rows, np.flatnonzero(schema.is_read))(rows)
    fitted = points[subsample(len(rows), _FIT_ROWS, rng)]
    distinct = np.unique(fitted[subsample(len(fitted), 50 * count, rng)], axis=0)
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
