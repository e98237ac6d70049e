"""Themis, which estimates how much a model discriminates from uniform samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from evenhand.config.fields import Positive, Share
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.intervals import wilson
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Start
from evenhand.study.score_rules import ToleranceRule
from evenhand.summary.search import Estimate, GroupScore, SubsetEstimate

Confidence = Annotated[float, Field(gt=0, lt=1)]

# Each is a share of the budget that is left by then. The subset search gets the rest.
_CAUSAL_SHARE = 0.6
_GROUP_SHARE = 0.5

_LARGEST_BATCH = 2000
_MOST_DRAWS_PER_SAMPLE = 20  # ends the sampling where hardly any row is allowed


class _Precision(NamedTuple):
    """Sampling stops once the interval of this confidence reaches no farther than `margin` to each side."""

    confidence: float
    margin: float


@dataclass(frozen=True)
class Themis(Method):
    """Galhotra, Brun and Meliou, "Fairness Testing: Testing Software for Discrimination", ESEC/FSE 2017.

    The causal score is the share of uniform rows that flip. The group score is the largest gap in the rate of one
    decision between combinations of protected values. The subset search names the smallest sets of attributes whose
    causal score passes `threshold`. A budget is split among the three.

    Deviation: sampling stops when a two-sided Wilson interval is within the margin. The paper's interval has no
    width at a rate of zero, and so would stop at once.
    """

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False

    confidence: Confidence = 0.999
    margin: Share = 0.0001
    min_samples: Positive = 10
    max_samples: Positive = 10_000
    threshold: Share = 0.2
    subset_confidence: Confidence = 0.99
    subset_margin: Share = 0.01

    def run(self, oracle: Oracle, start: Start) -> None:
        # Each score is written as soon as it is known, since the oracle may stop the method before the next.
        figures = start.figures.setdefault("themis", {})
        attributes = tuple(range(len(oracle.space.twins.names)))
        precision = _Precision(self.confidence, self.margin)
        figures["causal"] = self._causal_score(oracle, start, attributes, _CAUSAL_SHARE, precision)
        # A single attribute has no smaller subsets to leave queries for.
        group_share = _GROUP_SHARE if len(attributes) > 1 else 1
        if not isinstance(oracle.rule, ToleranceRule):  # under which there is no decision whose share could be compared
            figures["group"] = self._group_score(oracle, start, group_share, precision)
        figures["subsets"] = []
        self._search_subsets(oracle, start, figures["causal"], into=figures["subsets"])

    def _causal_score(
        self, oracle: Oracle, start: Start, attributes: tuple[int, ...], budget_share: float, precision: _Precision
    ) -> Estimate:
        """The share of uniform rows that flip when only these attributes change."""

        def flips(rows: Rows) -> Array:
            return oracle.check(rows, only=list(attributes)).flipped

        twins_per_row = math.prod(len(oracle.space.twins.attributes[number].values) for number in attributes)
        affordable = oracle.meter.remaining * budget_share / twins_per_row
        return self._estimate(oracle, start, flips, affordable, precision)

    def _group_score(self, oracle: Oracle, start: Start, budget_share: float, precision: _Precision) -> GroupScore:
        twins = oracle.space.twins
        groups = _groups(twins)
        # With two decisions the gap is the same whichever is counted, so a random row's will do.
        counted_decision = oracle.ask(oracle.space.sample(1, start.rng)).decisions[0]

        def gets_decision(group: Array, rows: Rows) -> Array:
            members = twins.assign(rows, np.tile(group, (len(rows), 1)))
            return np.asarray(oracle.ask(members).decisions == counted_decision)

        affordable = oracle.meter.remaining * budget_share / len(groups)
        estimates = [
            self._estimate(oracle, start, partial(gets_decision, group), affordable, precision) for group in groups
        ]
        rates = [estimate["rate"] for estimate in estimates]
        return {
            "score": max(rates) - min(rates),
            "groups": len(estimates),
            "least_tested": min(estimate["tested"] for estimate in estimates),
        }

    def _search_subsets(self, oracle: Oracle, start: Start, of_all: Estimate, into: list[SubsetEstimate]) -> None:
        """Appends the smallest subsets that pass the threshold. `of_all` is the causal score of all attributes."""
        names = oracle.space.twins.names
        precision = _Precision(self.subset_confidence, self.subset_margin)
        subsets = _subsets_by_size(len(names))
        passing: list[set[int]] = []
        for done, subset in enumerate(subsets):
            if any(smaller.issubset(subset) for smaller in passing):
                continue
            if len(subset) == len(names):
                score = of_all
            else:
                budget_share = 1 / (len(subsets) - done)
                score = self._causal_score(oracle, start, subset, budget_share, precision)
            if score["rate"] > self.threshold:
                passing.append(set(subset))
                into.append({"protected": [names[number] for number in subset], **score})

    def _estimate(
        self, oracle: Oracle, start: Start, trial: Callable[[Rows], Array], affordable: float, precision: _Precision
    ) -> Estimate:
        """The share of allowed rows that `trial` marks, from no more than the `affordable` number of them."""
        z = NormalDist().inv_cdf((1 + precision.confidence) / 2)
        most = max(1, min(self.max_samples, affordable))
        hits = 0
        tested = 0
        drawn = 0
        low = 0.0
        high = 1.0
        while tested < int(most) and drawn < _MOST_DRAWS_PER_SAMPLE * most:
            if tested >= self.min_samples and high - low <= 2 * precision.margin:
                break
            # Batches grow with the sample, so the last one overshoots the precision by at most a half.
            size = min(max(self.min_samples, tested // 2), int(most) - tested, _LARGEST_BATCH)
            rows = oracle.space.sample_allowed(size, start.rng, start.data)
            rows = rows[oracle.space.allows(rows)]
            drawn += size
            tested += len(rows)
            if len(rows):
                hits += int(trial(rows).sum())
            low, high = wilson(hits, tested, z)
        return {
            "rate": hits / max(tested, 1),
            "tested": tested,
            "interval": [low, high],
            "confidence": precision.confidence,
        }


def _groups(twins: Twins) -> Array:
    """(groups, attributes): every combination of protected values. An attribute with a window gives its two ends."""
    lowest, highest = twins.extremes()
    values = [
        (lowest[number], highest[number]) if attribute.window else attribute.values
        for number, attribute in enumerate(twins.attributes)
    ]
    return np.array(list(itertools.product(*values)))


def _subsets_by_size(count: int) -> list[tuple[int, ...]]:
    subsets: list[tuple[int, ...]] = []
    for size in range(1, count + 1):
        subsets.extend(itertools.combinations(range(count), size))
    return subsets
