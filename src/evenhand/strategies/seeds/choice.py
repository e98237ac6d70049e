"""Chooses the seeds that `--seeds` names."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from evenhand.domain.clusters import cluster, round_robin
from evenhand.domain.realism.synthesis import synthesise
from evenhand.domain.space import Space
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.seeds import fipser
from evenhand.strategies.tway.suite import build_suite
from evenhand.study.subject import Subject

_CLUSTERS = 4
_CANDIDATES_PER_SEED = 10  # without data, the kinds that select get this many uniform rows to select from


class SeedSources(NamedTuple):
    """All that the kinds of seed draw on."""

    subject: Subject
    space: Space
    data: Rows | None  # (real rows, columns), within the domain
    targets: Array | None  # (real rows,): see `Start.targets`
    rng: np.random.Generator
    synthesiser: Any  # a name or a fitted object: see `synthesise`


def choose_seeds(kind: str, count: int, sources: SeedSources) -> Rows:
    """Up to `count` rows to start a search from."""
    space = sources.space
    rng = sources.rng
    if kind == "tway":
        return build_suite(space, sources.data, sources.targets, rng).rows[:count]
    if kind == "synthetic":
        return _synthetic(count, sources)
    candidates = _candidates(kind, count, sources)
    if kind == "fipser":
        chosen = fipser.rank(sources.subject, space, candidates, rng)[:count]
    elif kind == "cluster":
        chosen = round_robin(cluster(space.schema, candidates, _CLUSTERS, rng), count, rng)
    else:
        chosen = rng.permutation(len(candidates))[:count]
    seeds: Rows = candidates[chosen]
    return seeds


def _candidates(kind: str, count: int, sources: SeedSources) -> Rows:
    """The rows to choose from: the real ones, or else uniform ones."""
    if sources.data is not None and kind != "uniform":
        return sources.data
    if kind in ("cluster", "fipser"):
        count *= _CANDIDATES_PER_SEED
    return sources.space.sample_allowed(count, sources.rng, sources.data)


def _synthetic(count: int, sources: SeedSources) -> Rows:
    if sources.data is None:
        raise ConfigError("Synthetic seeds are learnt from real rows. Pass the data, or use --seeds uniform.")
    schema = sources.space.schema
    frame = synthesise(schema.decode(sources.data), count, sources.rng, sources.synthesiser)
    # A carried column, such as an id, is encoded as the number of a real row. A synthetic row gets a random one.
    rows = np.where(schema.is_carried, schema.sample(len(frame), sources.rng), schema.encode(frame))
    rows = np.where(schema.is_real, rows, np.rint(rows))
    return sources.space.admit(rows, sources.rng)
