"""A small network that imitates a model from its labels, and lends a method its gradients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from evenhand.cores.training import Trainer, fresh_network
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.phases import Pairs
from evenhand.study.features import slope_slots


class Shadow:
    """Reads numbers scaled to their range and categories as indicators, so its inputs are a gradient's slots."""

    def __init__(
        self,
        space: Space,
        rows: Rows,
        decisions: Array,
        hidden: tuple[int, ...],
        epochs: int,
        rng: np.random.Generator,
        pause: Callable[[], None],
    ) -> None:
        schema = space.schema
        self._space = space
        self._slots = slope_slots(schema)
        self._scale = np.where(
            schema.is_category | schema.is_carried, 0, 4 * schema.is_read / np.maximum(schema.span, 1e-12)
        )
        self._per_step = np.repeat(np.where(schema.is_category, 1, self._scale * schema.step), np.diff(self._slots))
        classes, seen = pd.factorize(decisions)  # in order of appearance, which no worker's codes can change
        self._classes = pd.Index(seen)
        outputs = len(seen) if len(seen) > 2 else 1  # for two classes, a softmax is one sigmoid
        targets = np.eye(outputs)[classes] if outputs > 1 else classes[:, None]
        trainer = Trainer(fresh_network([self._slots[-1], *hidden, outputs], rng), rng)
        features = self._features(rows)
        for _ in range(epochs):
            pause()
            trainer.epoch(features, targets)
        self._network = trainer.network()

    def _features(self, rows: Rows) -> Array:
        schema = self._space.schema
        features = np.zeros((len(rows), self._slots[-1]), dtype=np.float32)
        features[:, self._slots[:-1]] = np.nan_to_num((rows - schema.low - schema.span / 2) * self._scale)
        categories = np.flatnonzero(schema.is_category & schema.is_read)
        features[np.arange(len(rows))[:, None], self._slots[categories] + rows[:, categories].astype(int)] = 1
        return features

    def gradient(self, rows: Rows, decisions: Array) -> tuple[Array, Array]:
        """The probability of the model's decision for each row, and its gradient."""
        classes = np.maximum(self._classes.get_indexer(pd.Index(decisions)), 0)
        chances, gradient = self._network.gradient(self._features(rows), classes)
        return chances, gradient * self._per_step

    def with_far_partners(self, pairs: Pairs) -> Pairs:
        """For rows that do not flip: the twin whose output differs most in the shadow."""
        grid, _ = self._space.twins.grid(pairs.rows)
        at, slots = np.nonzero(grid.index >= 0)
        chances = self._network.probabilities(self._features(grid.pick(at, slots)))
        distances = np.full(grid.index.shape, -1.0)
        distances[at, slots] = ((chances - chances[slots == 0][at]) ** 2).sum(axis=1) - (slots == 0) / 2
        partners = grid.pick(np.arange(len(pairs.rows)), distances.argmax(axis=1))
        return pairs._replace(partners=partners, partner_decisions=pairs.decisions)
