"""Themis."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.intervals import wilson
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Positive, Share, Start

Confidence = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True)
class Themis(Method):
    """Galhotra, Brun and Meliou, "Fairness Testing: Testing Software for Discrimination", ESEC/FSE 2017.

    The causal score is the share of uniform rows that flip; the group score is the largest gap in the rate of one
    decision between combinations of protected values. The subset search names the smallest sets of attributes whose
    causal score passes `threshold`. Sampling stops when a two-sided Wilson interval is within the margin, which,
    unlike the paper's rule, does not stop at once on zero. A budget is split among the three.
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
        twins = oracle.space.twins
        figures = start.figures.setdefault("themis", {})
        count = len(twins.names)

        def causal(only: tuple[int, ...], share: float, *precision: float) -> dict[str, Any]:
            cost = np.prod([len(twins.attributes[at].values) for at in only])
            flips = lambda rows: oracle.check(rows, only=list(only)).flipped  # noqa: E731
            return self._estimate(oracle, start, flips, oracle.meter.remaining * share / cost, *precision)

        figures["causal"] = causal(tuple(range(count)), 0.6, self.confidence, self.margin)
        figures["group"] = self._group_score(oracle, start, share=0.5 if count > 1 else 1)
        passing: list[set[int]] = []
        subsets = [subset for size in range(1, count + 1) for subset in itertools.combinations(range(count), size)]
        figures["subsets"] = []
        for done, subset in enumerate(subsets):
            if not any(smaller <= set(subset) for smaller in passing):
                share = 1 / (len(subsets) - done)
                precision = (self.subset_confidence, self.subset_margin)
                score = figures["causal"] if len(subset) == count else causal(subset, share, *precision)
                if score["rate"] > self.threshold:
                    passing.append(set(subset))
                    figures["subsets"].append({"protected": [twins.names[at] for at in subset], **score})

    def _group_score(self, oracle: Oracle, start: Start, share: float) -> dict[str, Any]:
        twins = oracle.space.twins
        space = oracle.space
        lowest, highest = twins.extremes()
        values = [(lowest[at], highest[at]) if each.window else each.values for at, each in enumerate(twins.attributes)]
        combinations = np.array(list(itertools.product(*values)))
        counted = oracle.ask(space.sample(1, start.rng)).decisions[0]
        most = oracle.meter.remaining * share / len(combinations)
        rates = []
        for combination in combinations:

            def chosen(rows: Rows, held: Array = combination) -> Array:
                return np.asarray(oracle.ask(twins.assign(rows, np.tile(held, (len(rows), 1)))).decisions == counted)

            rates.append(self._estimate(oracle, start, chosen, most, self.confidence, self.margin))
        shares = [rate["rate"] for rate in rates]
        return {
            "score": max(shares) - min(shares),
            "groups": len(rates),
            "least_tested": min(rate["tested"] for rate in rates),
        }

    def _estimate(
        self,
        oracle: Oracle,
        start: Start,
        trial: Callable[[Rows], Array],
        most: float,
        confidence: float,
        margin: float,
    ) -> dict[str, Any]:
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        most = max(1, min(self.max_samples, most))
        hits = 0
        tested = 0
        low = 0.0
        high = 1.0
        drawn = 0
        while tested < int(most) and drawn < 20 * most and (high - low > 2 * margin or tested < self.min_samples):
            size = min(max(self.min_samples, tested // 2), int(most) - tested, 2000)
            rows = oracle.space.sample_allowed(size, start.rng, start.data)
            rows = rows[oracle.space.allows(rows)]
            hits = hits + int(trial(rows).sum() if len(rows) else 0)
            tested = tested + len(rows)
            drawn = drawn + size
            low, high = wilson(hits, tested, z)
        return {"rate": hits / max(tested, 1), "tested": tested, "interval": [low, high], "confidence": confidence}
