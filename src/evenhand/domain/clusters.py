"""k-means on encoded rows, and the draw of seeds from its clusters in turn, as ADF and EIDIG do."""

from __future__ import annotations

import warnings

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import subsample

_FIT_ROWS = 20_000
_COMMONEST_LEVELS = 16
_ROWS_CHECKED_PER_CLUSTER = 50  # to see whether there are enough distinct rows for the clusters
_ITERATIONS = 15
_RESTARTS = 3


class Coordinates:
    """Turns rows into points: numbers are scaled to their range, and a category's commonest levels become indicators.

    The published methods cluster unscaled codes. That lets the widest column, such as a country code or an amount,
    decide the clusters alone.
    """

    def __init__(self, schema: Schema, rows: Rows, columns: Array) -> None:
        self._schema = schema
        is_varying_number = ~(schema.is_category | schema.is_carried | (schema.span == 0))
        self._numbers = columns[is_varying_number[columns]]
        self._levels = {}
        for column in columns[schema.is_category[columns]]:
            counts = np.bincount(rows[:, column].astype(int))
            self._levels[column] = np.argsort(-counts, kind="stable")[:_COMMONEST_LEVELS]

    def __call__(self, rows: Rows) -> Array:
        """The points, shape (rows, coordinates). A missing number counts as the lower bound."""
        low = self._schema.low[self._numbers]
        span = self._schema.span[self._numbers]
        numbers = np.nan_to_num((rows[:, self._numbers] - low) / span)
        indicators = [rows[:, [column]] == levels for column, levels in self._levels.items()]
        return np.hstack([numbers, *indicators], dtype=float)


def cluster(schema: Schema, rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster, out of at most `count`. Shape (rows,)."""
    from scipy.cluster.vq import vq

    coordinates = Coordinates(schema, rows, np.flatnonzero(schema.is_read))
    points = coordinates(rows)
    fitted = points[subsample(len(rows), _FIT_ROWS, rng)]
    checked = fitted[subsample(len(fitted), _ROWS_CHECKED_PER_CLUSTER * count, rng)]
    distinct = len(np.unique(checked, axis=0))
    if distinct < 2:
        return np.zeros(len(rows), dtype=int)
    centres = _best_centres(fitted, min(count, distinct), rng)
    clusters, _ = vq(points, centres)
    return np.asarray(clusters)


def _best_centres(points: Array, count: int, rng: np.random.Generator) -> Array:
    """The centres from the best of several runs of k-means, shape (count, coordinates)."""
    from scipy.cluster.vq import kmeans2, vq

    def squared_error(centres: Array) -> float:
        _, distances = vq(points, centres)
        return float((distances**2).sum())

    candidates: list[Array] = []
    with warnings.catch_warnings():
        # SciPy warns of an empty cluster. That does no harm, because `round_robin` skips it.
        warnings.simplefilter("ignore", UserWarning)
        for _ in range(_RESTARTS):
            centres, _ = kmeans2(points, count, _ITERATIONS, minit="++", seed=rng)
            candidates.append(centres)
    return min(candidates, key=squared_error)


def round_robin(clusters: Array, count: int, rng: np.random.Generator) -> Array:
    """The positions of up to `count` distinct rows, one from each cluster in turn. `clusters` has shape (rows,)."""
    shuffled = rng.permutation(len(clusters))
    by_cluster = shuffled[np.argsort(clusters[shuffled], kind="stable")]
    sorted_clusters = clusters[by_cluster]
    start_of_cluster = np.searchsorted(sorted_clusters, sorted_clusters)
    turn = np.arange(len(clusters)) - start_of_cluster
    return by_cluster[np.argsort(turn, kind="stable")][:count]
