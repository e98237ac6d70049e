"""A small network that imitates a model from its labels, so that a method can use its gradients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from evenhand.cores.training import Trainer, fresh_network
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.pairs import Pairs
from evenhand.study.features import slope_slots

_SCALED_RANGE = 4  # a number's range becomes -2 to 2
_LEAST_SPAN = 1e-12  # avoids a division by zero for a constant column

# These rank a row itself below all its twins as a partner, and a twin that does not exist below that.
_DISTANCE_TO_ITSELF = -0.5
_DISTANCE_TO_NO_TWIN = -1.0


class Shadow:
    """A network that is trained on `rows` and their `decisions` when it is made. `pause` is called in each epoch.

    It reads numbers scaled to their range and categories as indicators, so its inputs are a gradient's slots.
    """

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
        number_scales = _SCALED_RANGE * schema.is_read / np.maximum(schema.span, _LEAST_SPAN)
        self._scales = np.where(schema.is_category | schema.is_carried, 0, number_scales)
        change_per_step = np.where(schema.is_category, 1, self._scales * schema.step)
        self._input_change_per_step = np.repeat(change_per_step, np.diff(self._slots))

        # Classes are numbered in order of appearance, because the decisions' own codes can differ between workers.
        classes, decisions_seen = pd.factorize(decisions)
        self._decisions_seen = pd.Index(decisions_seen)
        targets = _targets(classes, len(decisions_seen))
        trainer = Trainer(fresh_network([self._slots[-1], *hidden, targets.shape[1]], rng), rng)
        features = self._features(rows)
        for _ in range(epochs):
            pause()
            trainer.epoch(features, targets)
        self._network = trainer.network()

    def gradient(self, rows: Rows, decisions: Array) -> tuple[Array, Array]:
        """The shadow's probability of the model's decision for each row (rows,), and its gradient (rows, slots)."""
        classes = self._decisions_seen.get_indexer(pd.Index(decisions))
        classes = np.maximum(classes, 0)  # a decision that it was not trained on counts as the first class
        chances, gradient = self._network.gradient(self._features(rows), classes)
        return chances, gradient * self._input_change_per_step

    def with_far_partners(self, pairs: Pairs) -> Pairs:
        """Pairs that do not flip, with each partner replaced by the twin whose output differs most in the shadow."""
        grid, _ = self._space.twins.grid(pairs.rows)
        row_numbers, slots = np.nonzero(grid.index >= 0)
        chances = self._network.probabilities(self._features(grid.pick(row_numbers, slots)))
        own_chances = chances[slots == 0]
        distances = np.full(grid.index.shape, _DISTANCE_TO_NO_TWIN)
        distances[row_numbers, slots] = ((chances - own_chances[row_numbers]) ** 2).sum(axis=1)
        distances[:, 0] = _DISTANCE_TO_ITSELF
        partners = grid.pick(np.arange(len(pairs.rows)), distances.argmax(axis=1))
        return pairs._replace(partners=partners, partner_decisions=pairs.decisions)

    def _features(self, rows: Rows) -> Array:
        """(rows, slots): the network's inputs. A missing number is put at the middle of its range."""
        schema = self._space.schema
        features = np.zeros((len(rows), self._slots[-1]), dtype=np.float32)
        centred = rows - schema.low - schema.span / 2
        features[:, self._slots[:-1]] = np.nan_to_num(centred * self._scales)
        categories = np.flatnonzero(schema.is_category & schema.is_read)
        level_slots = self._slots[categories] + rows[:, categories].astype(int)
        features[np.arange(len(rows))[:, None], level_slots] = 1
        return features


def _targets(classes: Array, class_count: int) -> Array:
    """(rows, outputs): an indicator for each class. Two classes need only one, for a sigmoid."""
    if class_count <= 2:
        return classes[:, None]
    indicators: Array = np.eye(class_count)[classes]
    return indicators
