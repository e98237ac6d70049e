"""Gradients by column: exact where the model allows it, and otherwise estimated from its scores."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from evenhand.cores.network import Network, Trace
from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.study.decisions import Answers
from evenhand.study.features import slope_slots
from evenhand.study.subject import Subject


class Gradients:
    """The white-box side of the oracle. An exact gradient is counted in `count`; an estimate also costs queries.

    A gradient has the shape (rows, slots). A number has one slot, which holds the change per step, and a category
    has one for each level. `slope_slots` says where each column's slots start.
    """

    def __init__(self, subject: Subject, space: Space, ask: Callable[[Rows], Answers], *, labels_only: bool) -> None:
        self.network: Network | None = None if labels_only else subject.network
        self.exact = not labels_only and subject.differentiable is not None
        self.count = 0
        self._subject = subject
        self._space = space
        self._ask = ask
        self._slots = slope_slots(space.schema)
        self._rng = stream(0, "finite differences")

    def of_decision(self, rows: Rows, decisions: Array) -> tuple[Array, Array]:
        """The probability of each row's decision (rows,), and its gradient (rows, slots)."""
        self.count += len(rows)
        source = self._subject.differentiable
        if source is None or not self.exact:
            return self._estimated(rows)
        # A row without an answer counts as the first class.
        classes = self._subject.rule.classes_behind(np.maximum(decisions, 0))
        chances, by_feature = source.gradient(self._features(rows), classes)
        return chances, self._by_slot(by_feature)

    def trace(self, rows: Rows, depth: int | None = None) -> Trace:
        """The values in the network's first `depth` layers."""
        assert self.network is not None
        return self.network.trace(self._features(rows), depth)

    def pull_back(self, trace: Trace, layer: int, direction: Array) -> Array:
        """(rows, slots): the gradient of a layer's values, each weighted by `direction` (rows, neurons)."""
        assert self.network is not None
        self.count += len(direction)
        return self._by_slot(self.network.pull_back(trace, layer, direction))

    def _features(self, rows: Rows) -> Array:
        assert self._subject.features is not None
        return self._subject.features(rows)

    def _by_slot(self, by_feature: Array) -> Array:
        assert self._subject.features is not None
        return self._subject.features.to_slots(by_feature)

    def _estimated(self, rows: Rows) -> tuple[Array, Array]:
        """One forward difference for each free column. A category tries one other level; its other slots stay 0."""
        schema = self._space.schema
        free = self._space.free
        values = rows[:, free]
        at_top = values + schema.step[free] > schema.high[free]
        moved = schema.moved(values, free, np.where(at_top, -1, 1), self._rng)
        chances = self._probe(rows, moved)

        is_category = schema.is_category[free]
        has_no_distance = is_category | np.isnan(values) | (moved == values)
        steps = np.where(has_no_distance, 1, (moved - values) / schema.step[free])
        slots = self._slots[free] + np.where(is_category, moved, 0).astype(int)
        gradient = np.zeros((len(rows), self._slots[-1]))
        gradient[np.arange(len(rows))[:, None], slots] = (chances[:, 1:] - chances[:, :1]) / steps
        return chances[:, 0], gradient

    def _probe(self, rows: Rows, moved: Array) -> Array:
        """(rows, 1 + free): the chance of each row's decision, at the row and with each free column `moved` in turn."""
        free = self._space.free
        probes = np.repeat(rows[:, None, :], len(free) + 1, axis=1)
        probes[np.arange(len(rows))[:, None], np.arange(len(free)) + 1, free] = moved
        decisions, scores = self._ask(self._space.relink(probes.reshape(-1, rows.shape[1])))
        assert scores is not None
        own_decisions = decisions.reshape(len(rows), -1)[:, :1]
        scores = scores.reshape(len(rows), -1)
        rule = self._subject.rule
        if not rule.scored:  # then each score is that of the row's own decision
            return scores
        return np.where(np.isin(rule.classes_behind(own_decisions), rule.scored), scores, 1 - scores)
