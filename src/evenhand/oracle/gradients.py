"""Gradients by column: exact where the model allows it, and otherwise estimated from scores, for queries."""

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
    """A gradient has one slot per number (the change per step) and one per level of a category: see slope_slots."""

    def __init__(self, subject: Subject, space: Space, ask: Callable[[Rows], Answers], *, labels_only: bool) -> None:
        self._subject = subject
        self._space = space
        self._ask = ask
        self.network: Network | None = None if labels_only else subject.network
        self.exact = not labels_only and subject.differentiable is not None
        self.count = 0
        self._slots = slope_slots(space.schema)
        self._rng = stream(0, "finite differences")

    def of_decision(self, rows: Rows, decisions: Array) -> tuple[Array, Array]:
        """The probability of each row's decision, and its gradient."""
        self.count += len(rows)
        source = self._subject.differentiable
        if source is None or not self.exact:
            return self._estimated(rows)
        chances, gradient = source.gradient(self.features(rows), np.maximum(decisions, 0))
        return chances, self._by_column(gradient)

    def features(self, rows: Rows) -> Array:
        assert self._subject.features is not None
        return self._subject.features(rows)

    def trace(self, rows: Rows, depth: int | None = None) -> Trace:
        assert self.network is not None
        return self.network.trace(self.features(rows), depth)

    def pull_back(self, trace: Trace, layer: int, direction: Array) -> Array:
        assert self.network is not None
        self.count += len(direction)
        return self._by_column(self.network.pull_back(trace, layer, direction))

    def _by_column(self, gradient: Array) -> Array:
        assert self._subject.features is not None
        return self._subject.features.to_slots(gradient)

    def _estimated(self, rows: Rows) -> tuple[Array, Array]:
        """One forward difference per free column. For a category that is one other level; the rest stay at zero."""
        schema = self._space.schema
        free = self._space.free
        rule = self._subject.rule
        each = np.arange(len(rows))[:, None]
        across = np.arange(len(free))
        here = rows[:, free]
        there = schema.moved(here, free, np.where(here + schema.step[free] > schema.high[free], -1, 1), self._rng)
        probes = np.repeat(rows[:, None, :], len(free) + 1, axis=1)
        probes[each, across + 1, free] = there
        decisions, scores = self._ask(self._space.relink(probes.reshape(-1, len(schema))))
        assert scores is not None
        decisions = decisions.reshape(len(rows), -1)[:, :1]
        scores = scores.reshape(len(rows), -1)
        if len(rule.labels) == 2 or rule.favoured is not None:
            scored = 1 if rule.favoured is None or rule.kind == "values" else rule.favoured
            scores = np.where(decisions == scored, scores, 1 - scores)
        category = schema.is_category[free]
        steps = np.where(category | np.isnan(here) | (there == here), 1, (there - here) / schema.step[free])
        gradient = np.zeros((len(rows), self._slots[-1]))
        gradient[each, self._slots[free] + np.where(category, there, 0).astype(int)] = (
            scores[:, 1:] - scores[:, :1]
        ) / steps
        return scores[:, 0], gradient
