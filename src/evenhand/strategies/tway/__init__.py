"""Combinatorial t-way testing.

`parameters` cuts each column into a few bins. `covering` and `growth` build a covering array: few rows of bins, in
which every allowed combination of t bins occurs. Such a combination is a *tuple*. `mining` finds regularities in the
data that tests should respect, `suite` turns the array into concrete rows, and `coverage` checks them.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from evenhand.config.fields import Positive
from evenhand.oracle import Oracle
from evenhand.strategies.method import Method, Start
from evenhand.strategies.tway.coverage import check_coverage
from evenhand.strategies.tway.mining import MinedRule
from evenhand.strategies.tway.parameters import MAX_VALUES
from evenhand.strategies.tway.suite import Suite, build_suite
from evenhand.study.verdicts import Verdicts
from evenhand.summary.search import MinedRuleFigures, TWayFigures

_QUERIES_PER_BATCH = 20_000


@dataclass(frozen=True)
class TWay(Method):
    """Patel et al., "A Combinatorial Approach to Fairness Testing of Machine Learning Models", ICSTW 2022.

    The tests are a covering array of strength `t` over the bins of every column, under the declared constraints and
    the ten association rules that Apriori mines. A test is a violation if one of its twins gets another decision.

    Deviations: every twin is asked, where the paper has DiCE search for one, so a violation is attributed to a set of
    attributes that is truly smallest; a mined rule is dropped if it would keep a value from being tested; and a
    category of more than `max_values` values has its rarest grouped. Twins keep to the declared constraints only. The
    paper's text holds them to the mined rules too, but the authors' code does not, and that would hide bias: Adult
    yields `race = White => native_country = United-States`.
    """

    seeding: ClassVar[str | None] = None
    takes_seeds: ClassVar[bool] = False

    t: Positive = 2
    strength: Positive | None = None  # another name for t
    mine: bool = True
    max_values: Positive = MAX_VALUES

    def run(self, oracle: Oracle, start: Start) -> None:
        space = oracle.space
        suite = build_suite(
            space,
            start.data,
            start.targets,
            start.rng,
            self.strength or self.t,
            mine=self.mine,
            max_values=self.max_values,
            pause=oracle.pause,
        )
        figures = _figures_before_testing(suite, oracle, real_rows=0 if start.data is None else len(start.data))
        start.figures["tway"] = figures
        if start.test_rows is not None:
            start.test_rows.append(suite.rows)

        tally = _Tally(figures, space.twins.names)
        done = 0
        while done < len(suite.rows):
            # A batch that the budget cuts short returns no verdicts, so the last ones shrink to fit.
            queries = min(_QUERIES_PER_BATCH, oracle.meter.remaining)
            size = max(1, queries // space.twins.size)
            tally.add(oracle.survey(suite.rows[done : done + size]))
            done += size


def _figures_before_testing(suite: Suite, oracle: Oracle, real_rows: int) -> TWayFigures:
    coverage = check_coverage(suite.rows, suite.parameters, suite.strength, suite.diagram, oracle.pause)
    return {
        "strength": suite.strength,
        "tests": len(suite.rows),
        "coverage": coverage.share,
        "tuples": {"covered": coverage.covered, "feasible": coverage.feasible, "infeasible": coverage.infeasible},
        "invalid_rows": coverage.invalid_rows,
        "bins": {parameter.pieces.column.name: parameter.conditions() for parameter in suite.parameters},
        "mined_from": real_rows if suite.mined else 0,
        "mined": [_mined_figures(rule, applied=rule in suite.applied) for rule in suite.mined],
        "run": 0,
        "implausible": 0,
        "without_twin": 0,
        "violations": 0,
        "by_attributes": [],
        "alone": dict.fromkeys(oracle.space.twins.names, 0),
    }


def _mined_figures(rule: MinedRule, *, applied: bool) -> MinedRuleFigures:
    return {
        "rule": rule.text,
        "confidence": rule.confidence,
        "support": rule.support,
        "excluded": rule.excluded,
        "applied": applied,
    }


class _Tally:
    """Brings the figures up to date after each batch, so that they are right wherever the oracle stops the method."""

    def __init__(self, figures: TWayFigures, attribute_names: list[str]) -> None:
        self._figures = figures
        self._names = attribute_names
        self._violations_by_cause: Counter[tuple[str, ...]] = Counter()

    def add(self, verdicts: Verdicts) -> None:
        asked = verdicts.grid.index >= 0  # (tests, slots), where slot 0 is the test itself
        self._figures["run"] += len(asked)
        self._figures["implausible"] += int((~asked[:, 0]).sum())
        self._figures["without_twin"] += int((asked.sum(axis=1) == 1).sum())
        self._figures["violations"] += int(verdicts.flipped.sum())
        self._count_each_attribute_alone(verdicts)
        self._count_causes(verdicts)

    def _count_each_attribute_alone(self, verdicts: Verdicts) -> None:
        changes_only_one = verdicts.changes.sum(axis=1) == 1
        for number, name in enumerate(self._names):
            slots = verdicts.changes[:, number] & changes_only_one
            self._figures["alone"][name] += int(verdicts.differing[:, slots].any(axis=1).sum())

    def _count_causes(self, verdicts: Verdicts) -> None:
        """A violation's cause is the smallest set of attributes whose change alters the decision."""
        clearest_slots = verdicts.clearest()[verdicts.flipped]
        causes, counts = np.unique(verdicts.changes[clearest_slots], axis=0, return_counts=True)
        for changed, count in zip(causes, counts, strict=True):
            cause = tuple(self._names[number] for number in np.flatnonzero(changed))
            self._violations_by_cause[cause] += int(count)

        totals = self._violations_by_cause
        ranked = sorted(totals, key=lambda cause: (len(cause), -totals[cause], cause))
        self._figures["by_attributes"] = [{"protected": list(cause), "violations": totals[cause]} for cause in ranked]
