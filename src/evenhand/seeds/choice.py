"""Chooses the seeds that `--seeds` names."""

from __future__ import annotations

import numpy as np

from evenhand.arrays import Rows
from evenhand.data.clusters import cluster, round_robin
from evenhand.data.space import Space

_CLUSTERS = 4


def choose_seeds(kind: str, count: int, space: Space, data: Rows | None, rng: np.random.Generator) -> Rows:
    """`data` holds the real rows, within the domain. Without them, uniform rows take their place."""
    if data is None or kind == "uniform":
        data = space.sample(count if kind != "cluster" else 10 * count, rng)
    if kind == "cluster":
        return data[round_robin(cluster(space.schema, data, _CLUSTERS, rng), count, rng)]
    return data[rng.permutation(len(data))[:count]]
