"""Chooses the seeds that `--seeds` names."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.clusters import cluster, round_robin
from evenhand.domain.realism.synthesis import synthesise
from evenhand.domain.schema import Schema
from evenhand.domain.space import Space
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.seeds import fipser
from evenhand.strategies.tway.suite import tway_rows
from evenhand.study.subject import Subject

_CLUSTERS = 4


class SeedSources(NamedTuple):
    subject: Subject
    space: Space
    data: Rows | None  # the real rows, within the domain
    targets: Array | None
    rng: np.random.Generator
    synthesiser: Any


def choose_seeds(kind: str, count: int, material: SeedSources) -> Rows:
    """Without real rows, uniform ones take their place."""
    subject, space, data, targets, rng, synthesiser = material
    if kind == "tway":
        return tway_rows(space, data, targets, rng)[:count]
    if kind == "synthetic":
        if data is None:
            raise ConfigError("Synthetic seeds are learnt from real rows. Pass the data, or use --seeds uniform.")
        made = synthesise(space.schema.decode(data), count, rng, synthesiser)
        return space.admit(_encoded(space.schema, made, rng), rng)
    if data is None or kind == "uniform":
        data = space.sample_allowed(10 * count if kind in ("cluster", "fipser") else count, rng, data)
    if kind == "fipser":
        return data[fipser.rank(subject, space, data, rng)[:count]]
    if kind == "cluster":
        return data[round_robin(cluster(space.schema, data, _CLUSTERS, rng), count, rng)]
    return data[rng.permutation(len(data))[:count]]


def _encoded(schema: Schema, frame: pd.DataFrame, rng: np.random.Generator) -> Rows:
    """A carried column's code points at a real row, so a made row gets a random one."""
    rows = np.where(schema.is_carried, schema.sample(len(frame), rng), schema.encode(frame))
    return np.where(schema.is_real, rows, np.rint(rows))
