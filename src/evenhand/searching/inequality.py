"""How unevenly findings are shared among the seeds that led to them."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.summary.search import Inequality

_CURVE_POINTS = 101


def inequality(per_seed: Array) -> Inequality:
    """The Lorenz curve as (share of seeds, share of findings), poorest seeds first, and its Gini coefficient."""
    if not per_seed.any():
        return {}
    shares = np.concatenate([[0], np.cumsum(np.sort(per_seed))]) / per_seed.sum()
    shown = np.unique(np.linspace(0, len(per_seed), _CURVE_POINTS).astype(int))
    twice_the_area = (shares[1:] + shares[:-1]).sum() / len(per_seed)
    return {
        "findings_per_seed": per_seed.tolist(),
        "lorenz": np.column_stack([shown / len(per_seed), shares[shown]]).tolist(),
        "gini": float(1 - twice_the_area),
    }
