"""Seeded random streams, and draws from them."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A random stream that depends on nothing but its arguments, so that work can run in any order."""
    return np.random.default_rng([seed, index, *purpose.encode()])


def choose(weights: Array, rng: np.random.Generator) -> Array:
    """For `weights` of shape (rows, options), one option per row, drawn in proportion to its weight."""
    running_totals = np.cumsum(weights, axis=1)
    drawn = rng.random((len(weights), 1)) * running_totals[:, -1:]
    options_passed: Array = (running_totals[:, :-1] <= drawn).sum(axis=1)
    return options_passed


def subsample(total: int, most: int, rng: np.random.Generator) -> Array:
    """At most `most` of the positions below `total`, drawn without replacement and then sorted."""
    if total <= most:
        return np.arange(total)
    return np.sort(rng.choice(total, most, replace=False))


def spread(count: int, most: int, rng: np.random.Generator) -> Array:
    """All of `count` positions, or else one at random from each of `most` equally long stretches. They ascend."""
    if count <= most:
        return np.arange(count)
    edges = np.linspace(0, count, most + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])
