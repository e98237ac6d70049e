"""Chooses the seeds that `--seeds` names."""

from __future__ import annotations

import numpy as np

from evenhand.arrays import Rows
from evenhand.data.clusters import cluster, round_robin
from evenhand.data.space import Space
from evenhand.models.subject import Subject
from evenhand.seeds import fipser

_CLUSTERS = 4


def choose_seeds(
    kind: str, count: int, subject: Subject, space: Space, data: Rows | None, rng: np.random.Generator
) -> Rows:
    """`data` holds the real rows, within the domain. Without them, uniform rows take their place."""
    if data is None or kind == "uniform":
        data = space.sample(10 * count if kind in ("cluster", "fipser") else count, rng)
    if kind == "fipser":
        return data[fipser.rank(subject, space, data, rng)[:count]]
    if kind == "cluster":
        return data[round_robin(cluster(space.schema, data, _CLUSTERS, rng), count, rng)]
    return data[rng.permutation(len(data))[:count]]
