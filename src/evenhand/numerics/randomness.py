"""Seeded random streams, and draws from them."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """A random stream that depends on nothing but its arguments, so that work can run in any order."""
    return np.random.default_rng([seed, index, *purpose.encode()])


def choose(weights: Array, rng: np.random.Generator) -> Array:
    """One index per row of `weights`, with probability proportional to the weight."""
    totals = np.cumsum(weights, axis=1)
    picks: Array = (totals[:, :-1] <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1)
    return picks


def subsample(total: int, most: int, rng: np.random.Generator) -> Array:
    """At most `most` of the positions below `total`, drawn without replacement and in order."""
    return np.arange(total) if total <= most else np.sort(rng.choice(total, most, replace=False))
