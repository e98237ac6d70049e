"""Combinatorial t-way testing."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Positive, Start
from evenhand.strategies.tway.coverage import check_coverage
from evenhand.strategies.tway.parameters import MAX_VALUES
from evenhand.strategies.tway.suite import Suite, build_suite
from evenhand.study.verdicts import Verdicts

_BATCH_TWINS = 20_000


@dataclass(frozen=True)
class TWay(Method):
    """Patel et al., "A Combinatorial Approach to Fairness Testing of Machine Learning Models", ICSTW 2022.

    The tests are a covering array of strength `t` over the bins of every column, under the declared constraints and
    the ten rules that Apriori mines. A test is a violation if one of its twins gets another decision.

    Deviations: every twin is asked, where the paper has DiCE search for one, so a violation is attributed to a set of
    attributes that is truly smallest; twins keep to the constraints; and a category of more than `max_values` values
    has its rarest grouped.
    """

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False

    t: Positive = 2
    strength: Positive | None = None  # another name for t
    mine: bool = True
    max_values: Positive = MAX_VALUES

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        strength = self.strength or self.t
        suite = build_suite(
            space,
            start.data,
            start.targets,
            start.rng,
            strength,
            mine=self.mine,
            max_values=self.max_values,
            pause=oracle.pause,
        )
        figures = _describe(suite, oracle, 0 if start.data is None else len(start.data))
        start.figures["tway"] = figures
        if start.test_rows is not None:
            start.test_rows.append(suite.rows)
        causes: Counter[tuple[str, ...]] = Counter()
        while figures["run"] < len(suite.rows):
            # A batch that the budget cuts short returns no verdicts, so the last ones shrink to fit.
            size = max(1, min(_BATCH_TWINS, oracle.meter.remaining) // space.twins.size)
            rows = suite.rows[figures["run"] : figures["run"] + size]
            _tally(figures, causes, oracle.survey(rows, constraint=suite.keeps_mined), space.twins.names)


def _describe(suite: Suite, oracle: Oracle, real_rows: int) -> dict[str, Any]:
    coverage = check_coverage(suite.rows, suite.parameters, suite.strength, suite.diagram, oracle.pause)
    return {
        "strength": suite.strength,
        "tests": len(suite.rows),
        "coverage": coverage.share,
        "tuples": {"covered": coverage.covered, "feasible": coverage.feasible, "infeasible": coverage.infeasible},
        "invalid_rows": coverage.invalid_rows,
        "bins": {each.pieces.column.name: list(map(each.condition, range(each.size))) for each in suite.parameters},
        "mined_from": real_rows if suite.mined else 0,
        "mined": [
            {
                "rule": rule.text,
                "confidence": rule.confidence,
                "support": rule.support,
                "excluded": rule.excluded,
                "applied": rule in suite.applied,
            }
            for rule in suite.mined
        ],
        **dict.fromkeys(["run", "implausible", "without_twin", "violations"], 0),
        "by_attributes": [],
        "alone": dict.fromkeys(oracle.space.twins.names, 0),
    }


def _tally(figures: dict[str, Any], causes: Counter[tuple[str, ...]], verdicts: Verdicts, names: list[str]) -> None:
    allowed = verdicts.grid.index >= 0
    figures["run"] += len(allowed)
    figures["implausible"] += int((~allowed[:, 0]).sum())
    figures["without_twin"] += int((allowed.sum(axis=1) == 1).sum())
    figures["violations"] += int(verdicts.flipped.sum())
    single = verdicts.changes & (verdicts.changes.sum(axis=1, keepdims=True) == 1)
    for name, slots in zip(names, single.T, strict=True):
        figures["alone"][name] += int(verdicts.differing[:, slots].any(axis=1).sum())
    smallest = verdicts.changes[verdicts.clearest()[verdicts.flipped]]
    for changed, count in zip(*np.unique(smallest, axis=0, return_counts=True), strict=True):
        causes[tuple(names[at] for at in np.flatnonzero(changed))] += int(count)
    ranked = sorted(causes.items(), key=lambda entry: (len(entry[0]), -entry[1], entry[0]))
    figures["by_attributes"] = [{"protected": list(cause), "violations": count} for cause, count in ranked]
