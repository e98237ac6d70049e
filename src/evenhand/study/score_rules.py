"""Decisions that are not a model's classes: the band in which a score lies, or the score itself."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.deciding import amount_of, is_percentage
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.summary.basics import Value
from evenhand.values import locate

_ROUNDING = 1e-13  # of an output. In floats, a loading of exactly 5% is a shade more for half of all prices.


class ScoreRule(DecisionRule, ABC):
    """Takes its scores from the rule for the model's classes, and makes other decisions of them."""

    def __init__(self, by_class: DecisionRule, names: list[Value]) -> None:
        super().__init__(by_class.kind, by_class.classes, readable=by_class.readable)
        self._by_class = by_class
        self.lower_is_better = by_class.prefers_low
        self.scored = by_class.scored
        self.labels = dict(enumerate(names))

    @property
    def by_class(self) -> DecisionRule:
        return self._by_class

    @property
    def by_score(self) -> bool:
        return True

    @property
    def has_direction(self) -> bool:
        return self.by_class.has_direction

    def from_scores(self, output: Array) -> Answers:
        return self._of(self.by_class.from_scores(output))

    def decide(self, chances: Array) -> Answers:
        return self._of(self.by_class.decide(chances))

    def _of(self, by_class: Answers) -> Answers:
        assert by_class.scores is not None
        return Answers(self._decisions(by_class.scores), by_class.scores)

    @abstractmethod
    def _decisions(self, scores: Array) -> Array: ...


class BandRule(ScoreRule):
    """A decision's code is its band's position, from the lowest. `favourable` lists those that count as approval."""

    def __init__(self, by_class: DecisionRule, bands: Mapping[str, float], favourable: list[str]) -> None:
        super().__init__(by_class, list(bands))
        self.bands = dict(bands)
        self._edges = np.array(list(bands.values())[1:])  # the lowest band takes whatever lies below it too
        self._approved = [list(bands).index(name) for name in favourable]
        by_class.keep_exact(self._edges.tolist())
        if self.has_direction:
            self.favourable = self.positive_label

    @property
    def approved(self) -> list[int]:
        return self._approved or [0 if self.prefers_low else len(self._edges)]

    def code_of(self, label: Value) -> int | None:
        return locate(label, list(self.bands))

    def heights(self, answers: Answers) -> Array:
        return answers.decisions

    def _decisions(self, scores: Array) -> Array:
        bands = np.zeros(scores.shape, dtype=np.int8)
        for edge in self._edges.tolist():
            bands += scores >= edge
        return bands

    def _margin(self, chances: Array) -> Array:
        scores = self.decide(chances).scores
        assert scores is not None
        return self._distance(scores) / len(self.scored)

    def _distance(self, scores: Array) -> Array:
        distance = np.full(scores.shape, np.inf)
        for edge in self._edges:
            np.minimum(distance, np.abs(scores - edge), out=distance)
        return distance

    def classes_behind(self, decisions: Array) -> Array:
        """The scored class for the upper half of the bands, and another for the lower."""
        other = next(code for code in self.by_class.labels if code not in self.scored)
        return np.where(2 * decisions >= len(self._edges), self.scored[0], other)


class ToleranceRule(ScoreRule):
    """The output itself is the decision, as a price is. Every row has the code 0, and a flip lies in the scores."""

    def __init__(self, by_class: DecisionRule, tolerance: float | str) -> None:
        super().__init__(by_class, ["output"])
        self.tolerance = tolerance
        self.is_relative = is_percentage(tolerance)
        self._amount = amount_of(tolerance)

    @property
    def approved(self) -> list[int]:
        return []

    def code_of(self, label: Value) -> int | None:
        return 0

    def heights(self, answers: Answers) -> Array:
        assert answers.scores is not None
        return answers.scores

    def outcomes(self, answers: Answers) -> Array:
        assert answers.scores is not None
        return answers.scores.astype(object)

    def named(self, answers: Answers) -> pd.Series[Any]:
        return pd.Series(answers.scores, dtype=float)

    def _decisions(self, scores: Array) -> Array:
        return np.zeros(scores.shape, dtype=np.int8)

    def _margin(self, chances: Array) -> Array:
        """No output is a close call by itself, though a pair may be: see `close_pairs`."""
        return np.where(np.isfinite(chances).all(axis=-1), math.inf, 0)

    def depth(self, own: Array, twins: Array) -> Array:
        """By how much each twin's change passes the tolerance. It is negative for a change within it."""
        own = own.astype(float, copy=False)
        size = np.abs(own)
        allowed = self._amount * size if self.is_relative else self._amount
        excess: Array = np.abs(twins - own) - (allowed + _ROUNDING * size)
        return excess

    def tolerates_all(self, outputs: Array) -> bool:
        """Whether even the lowest and the highest of these outputs would be no flip, in either direction."""
        ends = np.array([outputs.min(), outputs.max()])
        return bool((self.depth(ends, ends[::-1]) <= 0).all())

    def close_pairs(self, own: Array, twins: Array, error: float) -> Array:
        """Where an error of this size in each of the two outputs could take a change across the tolerance."""
        reach = error * len(self.scored) * (2 + self._amount * self.is_relative)
        close: Array = np.abs(self.depth(own, twins)) <= reach
        return close

    def classes_behind(self, decisions: Array) -> Array:
        return np.full(decisions.shape, self.scored[0])
