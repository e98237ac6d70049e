"""Gower's distance to the nearest real row, through a k-d tree.

The k-d trees of SciPy and scikit-learn cannot cap a column's gap at 1, which categories and missing values need. Nor
can they stop after a fixed number of leaves.

The tree is complete and balanced. Node 1 is the root, node n has the children 2n and 2n + 1, and the points are sorted
so that each node holds a consecutive run of them.
"""

from __future__ import annotations

import math

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.jit import compiled

_LEAF_ROWS = 96
_ROOT = 1
_STACK_SIZE = 128  # the stack holds about one node for each level of the tree
_EVERY_LEAF = 2**30
_CELLS_AT_ONCE = 2**20
_VECTOR_FLOATS = 32  # that a compiled loop takes in one step

# Coordinates for values that are not finite. A column's range is scaled to run from 0 to 1.
_MISSING = -9
_INFINITE = 1e9

# The two corners of a node's box.
_LOW = 0
_HIGH = 1


class Neighbours:
    """The real rows, arranged to find the nearest one quickly.

    The distance between two rows is the mean gap over the model's columns. The gap between two numbers is a share of
    the column's range. It is 1 between two different categories, and between a missing value and any other.
    """

    def __init__(self, schema: Schema, rows: Rows) -> None:
        self._columns = np.flatnonzero(schema.is_usable)
        self._low = schema.low[self._columns]
        self._unit = np.where(schema.is_category | (schema.span == 0), 1, schema.span)[self._columns]
        depth = max(0, int(np.ceil(np.log2(len(rows) / _LEAF_ROWS))))
        points = _in_tree_order(self._as_points(rows), depth)
        self._leaves = _by_leaf(points, depth)
        self._boxes = _boxes(self._leaves, depth)

    def distances(self, rows: Rows, effort: int = _EVERY_LEAF) -> Array:
        """Each row's distance to the nearest real one, shape (rows,).

        `effort` is the most leaves to visit for a row. With a small one, the result is an upper bound.
        """
        total_gaps = np.empty(len(rows))
        stack = (np.empty(_STACK_SIZE, dtype=np.int64), np.empty(_STACK_SIZE, dtype=np.float32))
        in_leaf = np.empty(self._leaves.shape[2], dtype=np.float32)
        block_rows = max(1, _CELLS_AT_ONCE // rows.shape[1])
        for start in range(0, len(rows), block_rows):
            block = slice(start, start + block_rows)
            _nearest(total_gaps[block], self._leaves, self._boxes, self._as_points(rows[block]), effort, stack, in_leaf)
        return total_gaps / max(1, len(self._columns))

    def _as_points(self, rows: Rows) -> Array:
        """Coordinates, shape (rows, columns), in which every gap is the difference capped at 1.

        That holds for a category, whose codes lie at least 1 apart, and for a missing value, which lies far off.
        """
        scaled = (rows[:, self._columns] - self._low) / self._unit
        finite = np.nan_to_num(scaled, nan=_MISSING, posinf=_INFINITE, neginf=-_INFINITE)
        return np.ascontiguousarray(finite, np.float32)


def _node_bounds(point_count: int, level: int) -> Array:
    """Where the points of each node on a level start, and then where the last one's end. Shape (nodes + 1,)."""
    nodes = 2**level
    bounds: Array = np.arange(nodes + 1) * point_count // nodes
    return bounds


def _in_tree_order(points: Array, depth: int) -> Array:
    """Level by level, sorts each node's points by the column in which they vary most. Each half is then a child."""
    for level in range(depth):
        bounds = _node_bounds(len(points), level)
        node_of_point = np.repeat(np.arange(2**level), np.diff(bounds))
        middle_points = points[(bounds[:-1] + bounds[1:]) // 2]
        gaps = np.minimum(np.abs(points - middle_points[node_of_point]), 1)
        widest_column = np.add.reduceat(gaps, bounds[:-1]).argmax(axis=1)
        sort_values = points[np.arange(len(points)), widest_column[node_of_point]]
        points = points[np.lexsort((sort_values, node_of_point))]
    return points


def _by_leaf(points: Array, depth: int) -> Array:
    """Shape (leaves, columns, points), so that one instruction compares many points. Repeats fill a leaf up."""
    bounds = _node_bounds(len(points), depth)
    sizes = np.diff(bounds)
    room = math.ceil(sizes.max() / _VECTOR_FLOATS) * _VECTOR_FLOATS
    members = bounds[:-1, None] + np.arange(room) % sizes[:, None]
    return np.ascontiguousarray(points[members].transpose(0, 2, 1))


def _boxes(leaves: Array, depth: int) -> Array:
    """The smallest box round each node's points, shape (nodes + 1, 2, columns). There is no node 0."""
    boxes = np.zeros((2 ** (depth + 1), 2, leaves.shape[1]), dtype=np.float32)
    boxes[2**depth :, _LOW] = leaves.min(axis=2)
    boxes[2**depth :, _HIGH] = leaves.max(axis=2)
    for level in reversed(range(depth)):
        nodes = np.arange(2**level, 2 ** (level + 1))
        boxes[nodes, _LOW] = np.minimum(boxes[2 * nodes, _LOW], boxes[2 * nodes + 1, _LOW])
        boxes[nodes, _HIGH] = np.maximum(boxes[2 * nodes, _HIGH], boxes[2 * nodes + 1, _HIGH])
    return boxes


@compiled
def _nearest(
    total_gaps: Array,
    leaves: Array,
    boxes: Array,
    queries: Array,
    effort: int,
    stack: tuple[Array, Array],
    in_leaf: Array,
) -> None:
    """Fills in each query's total gap to the nearest point. `stack` and `in_leaf` are room to work in.

    The search goes depth first, and skips a node whose box is no nearer than the best point so far.
    """
    first_leaf = len(leaves)
    stacked_nodes, stacked_gaps = stack
    for query in range(len(queries)):
        best = np.float32(np.inf)
        leaves_visited = 0
        stacked_nodes[0] = _ROOT
        stacked_gaps[0] = 0
        height = 1
        while height and leaves_visited < effort:
            height -= 1
            node = stacked_nodes[height]
            if stacked_gaps[height] >= best:
                continue
            if node >= first_leaf:
                leaves_visited += 1
                leaf = np.uint64(node - first_leaf)
                for point in range(len(in_leaf)):
                    in_leaf[point] = 0
                for column in range(queries.shape[1]):
                    value = queries[query, column]
                    for point in range(len(in_leaf)):
                        in_leaf[point] += min(abs(leaves[leaf, column, point] - value), np.float32(1))
                for point in range(len(in_leaf)):
                    best = min(best, in_leaf[point])
                continue
            left = 2 * node
            right = left + 1
            left_gap = _gap_to_box(queries, query, boxes, left)
            right_gap = _gap_to_box(queries, query, boxes, right)
            # The nearer child goes on top, so that it is searched first.
            left_is_nearer = left_gap <= right_gap
            stacked_nodes[height] = right if left_is_nearer else left
            stacked_gaps[height] = max(left_gap, right_gap)
            stacked_nodes[height + 1] = left if left_is_nearer else right
            stacked_gaps[height + 1] = min(left_gap, right_gap)
            height += 2
        total_gaps[query] = best


@compiled
def _gap_to_box(queries: Array, query: int, boxes: Array, node: int) -> np.float32:
    """The least total gap between one query and any point in a node's box."""
    total = np.float32(0)
    for column in range(queries.shape[1]):
        value = queries[query, column]
        gap = max(boxes[node, _LOW, column] - value, value - boxes[node, _HIGH, column])
        total += min(max(gap, np.float32(0)), np.float32(1))
    return total
