"""Gower's distance to the nearest real row, through a k-d tree that knows categories from numbers."""

from __future__ import annotations

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled

_LEAF_ROWS = 24


class Neighbours:
    """The distance is the mean over the model's columns: a number's gap as a share of its range, 1 for another
    category, and 1 between a missing value and any other."""

    def __init__(self, schema: Schema, rows: Rows) -> None:
        self._schema = schema
        self._columns = np.flatnonzero(schema.is_usable)
        points = self._scaled(rows)
        depth = max(0, int(np.ceil(np.log2(len(points) / _LEAF_ROWS))))
        ends = np.arange(2**depth + 1) * len(points) // 2**depth
        for level in range(depth):
            bounds = ends[:: 2 ** (depth - level)]
            group = np.repeat(np.arange(2**level), np.diff(bounds))
            middle = points[(bounds[:-1] + bounds[1:]) // 2][group]
            widest = np.add.reduceat(np.minimum(np.abs(points - middle), 1) * 1.0, bounds[:-1]).argmax(axis=1)
            points = points[np.lexsort((points[np.arange(len(points)), widest[group]], group))]
        # Node n has the children 2n and 2n + 1.
        self._boxes = np.zeros((2 ** (depth + 1), 2, points.shape[1]), dtype=np.float32)
        for level in range(depth + 1):
            starts = ends[:-1][:: 2 ** (depth - level)]
            self._boxes[2**level : 2 ** (level + 1)] = np.stack(
                [side.reduceat(points, starts) for side in (np.minimum, np.maximum)], 1
            )
        self._points = points
        self._ends = ends

    def _scaled(self, rows: Rows) -> Array:
        """Codes lie at least 1 apart and missing values far off, so a gap capped at 1 fits every kind of column."""
        schema = self._schema
        columns = self._columns
        span = np.where(schema.is_category | (schema.span == 0), 1, schema.span)[columns]
        return np.ascontiguousarray(
            np.nan_to_num((rows[:, columns] - schema.low[columns]) / span, nan=-9, posinf=1e9, neginf=-1e9), np.float32
        )

    def distances(self, rows: Rows, effort: int = 2**30) -> Array:
        """With a small `effort`, which is the most leaves to visit, the distance is an upper bound."""
        return _nearest(self._points, self._ends, self._boxes, self._scaled(rows), effort) / max(1, len(self._columns))


@compiled
def _gap(query: Array, low: Array, high: Array) -> np.float32:
    total = np.float32(0)
    for at in range(len(query)):
        total += min(max(low[at] - query[at], query[at] - high[at], np.float32(0)), np.float32(1))
    return total


@compiled
def _nearest(points: Array, ends: Array, boxes: Array, queries: Array, effort: int) -> Array:
    found = np.empty(len(queries))
    first_leaf = len(ends) - 1
    nodes = np.empty(128, dtype=np.int64)
    bounds = np.empty(128, dtype=np.float32)
    for number, query in enumerate(queries):
        best = np.float32(np.inf)
        top = 1
        visits = 0
        nodes[0] = 1
        bounds[0] = 0
        while top and visits < effort:
            top -= 1
            node = nodes[top]
            if bounds[top] >= best:
                continue
            if node >= first_leaf:
                visits += 1
                for at in range(ends[node - first_leaf], ends[node - first_leaf + 1]):
                    best = min(best, _gap(query, points[at], points[at]))
                continue
            left = _gap(query, boxes[2 * node, 0], boxes[2 * node, 1])
            right = _gap(query, boxes[2 * node + 1, 0], boxes[2 * node + 1, 1])
            nodes[top] = 2 * node + (left <= right)
            bounds[top] = max(left, right)
            nodes[top + 1] = 2 * node + (left > right)
            bounds[top + 1] = min(left, right)
            top += 2
        found[number] = best
    return found
