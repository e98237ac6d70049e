"""Constrained covering arrays: few rows, in which every feasible combination of t bins occurs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array
from evenhand.strategies.tway.growth import FREE, NO_PARAMETER, Paths, Tuples, lengthen, widen

MAX_ROWS = 500_000
_MAX_GROUPS = 500_000  # of t parameters
_MAX_WORK = 1_000_000_000  # rows times groups
_HIGHEST_SUGGESTED_STRENGTH = 19

# An array has about 0.7 ln(groups) rows for each tuple of an average group. It is kept in tenths, because the
# estimate for a hopeless request can be too large for a float.
_TENTHS_PER_LOG = 7


class Layer(NamedTuple):
    """One layer of a constraint diagram, which stands for one column."""

    parameter: int  # that column's number among the parameters, or NO_PARAMETER
    bins: Array  # (pieces,): the bin that each piece of the column lies in
    children: Array  # (nodes, pieces): the node of the next layer that each piece leads to, or -1


def estimate_rows(sizes: Sequence[int], strength: int) -> int:
    """At least the product of the largest sizes. With many parameters, it grows with their logarithm."""
    groups = math.comb(len(sizes), strength)
    tuples_per_group = _count_tuples(sizes, strength) // groups
    typical = tuples_per_group * round(_TENTHS_PER_LOG * math.log(groups)) // 10
    least = math.prod(sorted(sizes)[-strength:])
    return max(least, typical)


def _count_tuples(sizes: Sequence[int], strength: int) -> int:
    """The tuples of all groups together, counted without listing the groups."""
    by_length = [1] + [0] * strength  # the tuples of each length among the parameters so far
    for size in sizes:
        for length in range(strength, 0, -1):
            by_length[length] += size * by_length[length - 1]
    return by_length[strength]


def check_size(sizes: Sequence[int], strength: int) -> None:
    """Refuses an array that is too large to build, and names the highest strength that is not."""
    if _is_buildable(sizes, strength):
        return
    lower = max(1, min(strength - 1, _HIGHEST_SUGGESTED_STRENGTH))
    while lower > 1 and not _is_buildable(sizes, lower):
        lower -= 1
    raise ConfigError(
        f"A {strength}-way test set is too large to build: it needs about {estimate_rows(sizes, strength):,} rows, "
        f"to cover {math.comb(len(sizes), strength):,} groups of columns. Use t={lower} (about "
        f"{estimate_rows(sizes, lower):,} rows), or group more rare categories with a lower max_values."
    )


def _is_buildable(sizes: Sequence[int], strength: int) -> bool:
    rows = estimate_rows(sizes, strength)
    groups = math.comb(len(sizes), strength)
    return rows <= MAX_ROWS and groups <= _MAX_GROUPS and rows * groups <= _MAX_WORK


def covering_array(
    sizes: Sequence[int],
    strength: int,
    rng: np.random.Generator,
    layers: Sequence[Layer] = (),
    pause: Callable[[], None] = lambda: None,
) -> Array:
    """(rows, parameters): bins, with FREE wherever any valid bin will do. `sizes` gives each parameter's bins.

    This is IPOG, which adds one parameter at a time. It widens the rows with the new parameter, and then lengthens
    the array for the tuples that are still missing. `pause` is called between steps.
    """
    strength = min(strength, len(sizes))
    check_size(sizes, strength)
    # The largest parameters come first, because their product is the least that any array needs.
    largest_first = np.argsort(-np.array(sizes), kind="stable")
    sorted_sizes = np.array(sizes, dtype=np.int64)[largest_first]
    ranks = np.argsort(largest_first)
    paths = _flattened(layers, ranks)
    rows = np.empty((0, len(sizes)), dtype=np.int32)
    for new in range(strength - 1, len(sizes)):
        tuples = _tuples_with(new, sorted_sizes, strength)
        preferred_bins = rng.integers(sorted_sizes[new], size=len(rows))
        widen(rows, new, tuples, paths, preferred_bins)
        rows = _cover_missing(rows, new, tuples, paths, sorted_sizes, pause)
    return rows[:, ranks]


def _cover_missing(
    rows: Array, new: int, tuples: Tuples, paths: Paths, sizes: Array, pause: Callable[[], None]
) -> Array:
    """The rows, filled in and added to until they hold every feasible tuple with the new parameter."""
    used = len(rows)
    missing_by_bin = tuples.missing.sum(axis=0, dtype=np.int64).tolist()
    for new_bin, missing in enumerate(missing_by_bin):
        pause()
        if not missing:
            continue
        if used + missing > len(rows):
            spare = np.full((used + missing, len(sizes)), FREE, dtype=np.int32)
            rows = np.vstack([rows, spare])
        used = lengthen(rows, used, new, new_bin, tuples, paths, sizes)
    return rows[:used]


def _tuples_with(new: int, sizes: Array, strength: int) -> Tuples:
    """All tuples of the new parameter with earlier ones, marked as missing."""
    groups = np.array(list(itertools.combinations(range(new), strength - 1)), dtype=np.int64)
    member_sizes = sizes[groups]
    first_lines = np.append(0, np.cumsum(member_sizes.prod(axis=1)))
    return Tuples(
        groups=groups,
        strides=np.cumprod(member_sizes, axis=1) // member_sizes,
        first_lines=first_lines,
        missing=np.ones((first_lines[-1], sizes[new]), dtype=np.uint8),
    )


def _flattened(layers: Sequence[Layer], ranks: Array) -> Paths:
    """The layers as the flat arrays that compiled code needs, with each parameter numbered by its rank."""
    parameters = np.full(len(layers), NO_PARAMETER, dtype=np.int64)
    first_node = _starts([len(layer.children) for layer in layers])
    children = []
    for depth, layer in enumerate(layers):
        if layer.parameter != NO_PARAMETER:
            parameters[depth] = ranks[layer.parameter]
        children.append(np.where(layer.children < 0, -1, layer.children + first_node[depth + 1]))
    return Paths(
        parameters=parameters,
        first_node=first_node,
        first_piece=_starts([len(layer.bins) for layer in layers]),
        first_edge=_starts([layer.children.size for layer in layers]),
        bins=_end_to_end([layer.bins for layer in layers]),
        children=_end_to_end(children),
        is_constrained=np.isin(np.arange(len(ranks)), parameters),
    )


def _starts(lengths: list[int]) -> Array:
    """Where each part starts when they are laid end to end, and then where the last one ends."""
    return np.cumsum([0, *lengths], dtype=np.int64)


def _end_to_end(parts: list[Array]) -> Array:
    nothing = np.empty(0, dtype=np.int64)  # sets the type, also where there are no parts
    return np.concatenate([nothing, *(part.ravel() for part in parts)])
