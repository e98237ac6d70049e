"""Chooses the seeds that `--seeds` names."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.arrays import Array, Rows
from evenhand.data.clusters import cluster, round_robin
from evenhand.data.space import Space
from evenhand.models.subject import Subject
from evenhand.seeds import fipser

_CLUSTERS = 4


class Material(NamedTuple):
    subject: Subject
    space: Space
    data: Rows | None  # the real rows, within the domain
    targets: Array | None
    rng: np.random.Generator


def choose_seeds(kind: str, count: int, material: Material) -> Rows:
    """Without real rows, uniform ones take their place."""
    subject, space, data, _, rng = material
    if data is None or kind == "uniform":
        data = space.sample_allowed(10 * count if kind in ("cluster", "fipser") else count, rng, data)
    if kind == "fipser":
        return data[fipser.rank(subject, space, data, rng)[:count]]
    if kind == "cluster":
        return data[round_robin(cluster(space.schema, data, _CLUSTERS, rng), count, rng)]
    return data[rng.permutation(len(data))[:count]]
