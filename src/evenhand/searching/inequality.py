"""How unevenly findings are spread over the seeds that led to them."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.numerics.arrays import Array

_CURVE_POINTS = 101


def inequality(per_seed: Array) -> dict[str, Any]:
    """The Lorenz curve as (share of seeds, share of findings), poorest seeds first, and its Gini coefficient."""
    shares = np.concatenate([[0], np.cumsum(np.sort(per_seed))]) / per_seed.sum()
    at = np.unique(np.linspace(0, len(per_seed), _CURVE_POINTS).astype(int))
    return {
        "findings_per_seed": per_seed.tolist(),
        "lorenz": np.column_stack([at / len(per_seed), shares[at]]).tolist(),
        "gini": float(1 - (shares[1:] + shares[:-1]).sum() / len(per_seed)),
    }
