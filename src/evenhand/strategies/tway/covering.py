"""Constrained covering arrays: few rows, in which every feasible combination of t bins occurs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array
from evenhand.strategies.tway.growth import FREE, Paths, Tuples, lengthen, widen

MAX_ROWS = 500_000
_MAX_GROUPS = 500_000
_MAX_WORK = 1_000_000_000  # rows times groups of t parameters


class Layer(NamedTuple):
    """One layer of a constraint diagram."""

    parameter: int  # -1 for a column that is none
    bins: Array  # of each piece
    children: Array


def estimate_rows(sizes: Sequence[int], strength: int) -> int:
    """At least the product of the largest sizes; with many parameters, it grows with their logarithm."""
    sums = [1] + [0] * strength
    for size in sizes:
        sums = [1, *(sums[order] + size * sums[order - 1] for order in range(1, strength + 1))]
    groups = math.comb(len(sizes), strength)
    typical = sums[-1] // groups * round(7 * math.log(groups)) // 10
    return max(math.prod(sorted(sizes)[-strength:]), typical)


def check_size(sizes: Sequence[int], strength: int) -> None:
    def fits(order: int) -> bool:
        rows = estimate_rows(sizes, order)
        groups = math.comb(len(sizes), order)
        return rows <= MAX_ROWS and groups <= _MAX_GROUPS and rows * groups <= _MAX_WORK

    if not fits(strength):
        lower = next((order for order in range(min(strength, 20) - 1, 0, -1) if fits(order)), 1)
        raise ConfigError(
            f"A {strength}-way test set is too large to build: it needs about {estimate_rows(sizes, strength):,} rows, "
            f"to cover {math.comb(len(sizes), strength):,} groups of columns. Use t={lower} (about "
            f"{estimate_rows(sizes, lower):,} rows), or group more rare categories with a lower max_values."
        )


def covering_array(
    sizes: Sequence[int],
    strength: int,
    rng: np.random.Generator,
    layers: Sequence[Layer] = (),
    pause: Callable[[], None] = lambda: None,
) -> Array:
    """Rows of bins, by IPOG. FREE stands wherever any valid bin will do. `pause` is called between steps."""
    strength = min(strength, len(sizes))
    check_size(sizes, strength)
    # The largest parameters come first: their product is the least that any array needs.
    order = np.argsort(-np.array(sizes), kind="stable")
    ordered = np.array(sizes, dtype=np.int64)[order]
    ranks = np.argsort(order)
    paths = _paths(layers, ranks)
    rows = np.empty((0, len(sizes)), dtype=np.int32)
    for new in range(strength - 1, len(sizes)):
        tuples = _tuples(ordered, new, strength)
        widen(rows, new, tuples, paths, rng.integers(ordered[new], size=len(rows)))
        count = len(rows)
        for value, missing in enumerate(tuples.open.sum(axis=0, dtype=np.int64).tolist()):
            pause()
            if count + missing > len(rows):
                rows = np.vstack([rows, np.full((count + missing, len(sizes)), FREE, dtype=np.int32)])
            count = lengthen(rows, count, new, value, tuples, paths, ordered) if missing else count
        rows = rows[:count]
    return rows[:, ranks]


def _tuples(sizes: Array, new: int, strength: int) -> Tuples:
    groups = np.array(list(itertools.combinations(range(new), strength - 1)), dtype=np.int64)
    strides = np.cumprod(sizes[groups], axis=1) // sizes[groups]
    offsets = np.append(0, np.cumsum(sizes[groups].prod(axis=1)))
    return Tuples(groups, strides, offsets, np.ones((offsets[-1], sizes[new]), dtype=np.uint8))


def _paths(layers: Sequence[Layer], ranks: Array) -> Paths:
    def firsts(counts: list[int]) -> Array:
        return np.cumsum([0, *counts], dtype=np.int64)

    def flat(parts: list[Array]) -> Array:
        return np.concatenate([np.empty(0, dtype=np.int64), *(part.ravel() for part in parts)])

    parameters = np.append(ranks, -1)[[layer.parameter for layer in layers]].astype(np.int64)
    first_node = firsts([len(layer.children) for layer in layers])
    children = [np.where(each.children < 0, -1, each.children + first_node[at + 1]) for at, each in enumerate(layers)]
    return Paths(
        parameters=parameters,
        first_node=first_node,
        first_piece=firsts([len(layer.bins) for layer in layers]),
        first_edge=firsts([layer.children.size for layer in layers]),
        bins=flat([layer.bins for layer in layers]),
        children=flat(children),
        bound=np.isin(np.arange(len(ranks)), parameters),
    )
