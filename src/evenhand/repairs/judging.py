"""Measures a model on the held-out rows, and chooses among repairs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.config import SearchSpec
from evenhand.domain.twins import Twins
from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.figures.groups import rates_by_group
from evenhand.measure.figures.quality import quality
from evenhand.measure.groups import grouping
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array
from evenhand.progress import silent
from evenhand.searching.search import fresh_findings
from evenhand.study.study import Study
from evenhand.study.subject import slices
from evenhand.study.verdicts import judge
from evenhand.summary import (
    AgainstOriginal,
    AppliedRepair,
    Assessment,
    AttributeGaps,
    ChangedDecisions,
    FreshSearch,
    GroupChanges,
    Rate,
    Repair,
)
from evenhand.workers.executor import Executor

SEARCH_BUDGET = 10_000
_DOMAIN_ROWS = 20_000
_DOMAIN_TWINS = 1_000_000
_TWINS_PER_BLOCK = 500_000
_COLLAPSED = 0.1  # of the share of rows outside the commonest decision, before the repair
_AS_GOOD = 0.01  # of the original's flips
_ROUNDING = 1e-9


class Assessed(NamedTuple):
    figures: Assessment
    decisions: Array


@dataclass(frozen=True)
class Judge:
    """Puts every model through the same test."""

    truth: Array  # the right decision for each held-out row
    samples: int | None  # uniform rows of the domain; None for as many as are quick
    search_time: float | None

    def assess(self, study: Study, original_decisions: Array | None = None) -> Assessed:
        """`study` has the held-out rows, and the model to be judged."""
        plan = study.plan
        answers = study.subject.ask(plan.rows)
        decisions = answers.decisions
        scores = np.full(len(decisions), np.nan) if answers.scores is None else answers.scores
        flips = _flips(study, plan.twins)
        others = {name: _flips(study, twins) for name, twins in plan.other_twins(plan.twins.names).items()}
        # Another seed than the repair's own, so that neither the sample nor the search repeats what it was trained on.
        fresh = study.with_seed(plan.setup.seed + 1)
        against_original: AgainstOriginal = {}
        if original_decisions is not None:
            against_original["changed"] = _changes(study, original_decisions, decisions)
        figures: Assessment = {
            "flips": flips,
            "direct": others.get("direct", flips),
            "linked": others.get("linked", flips),
            "domain": self._domain_rate(fresh),
            "search": self._search(fresh),
            **quality(decisions, scores, self.truth, study.rule.positive),
            "gaps": self._gaps(study, decisions),
            **against_original,
        }
        return Assessed(figures, decisions)

    def _domain_rate(self, study: Study) -> Rate | None:
        samples = self.samples
        if samples is None:
            samples = min(_DOMAIN_ROWS, _DOMAIN_TWINS // study.plan.twins.size)
        domain = DomainRows()
        domain.measure(study, samples, Executor(study), silent)
        return domain.rate(-1)  # the last entry is for all attributes together

    def _search(self, study: Study) -> FreshSearch:
        found = fresh_findings(study, SearchSpec(budget=SEARCH_BUDGET, time=self.search_time), silent)
        return {"findings": len(found), "budget": SEARCH_BUDGET}

    def _gaps(self, study: Study, decisions: Array) -> list[AttributeGaps]:
        twins = study.plan.twins
        protected = study.plan.rows[:, twins.protected]
        by_entry = rates_by_group(twins, protected, decisions, self.truth, study.rule.positive)
        single_attributes = by_entry[: len(twins.names)]
        return [{"protected": entry["protected"], **entry["gaps"]} for entry in single_attributes]


def _flips(study: Study, twins: Twins) -> Rate:
    rows = study.plan.rows
    blocks = slices(len(rows), max(1, _TWINS_PER_BLOCK // twins.size))
    flipped = sum(judge(study.subject, twins, rows[block]).flipped.sum() for block in blocks)
    return rate(flipped, len(rows))


def _changes(study: Study, before: Array, after: Array) -> ChangedDecisions:
    changed = before != after
    gained = changed & (after == study.rule.positive)
    lost = changed & (before == study.rule.positive)
    listed: list[GroupChanges] = []
    for attribute in study.plan.twins.attributes:
        groups = grouping(attribute.column, study.plan.rows[:, attribute.position])
        counts = np.column_stack([groups.sizes(), groups.totals(changed), groups.totals(gained), groups.totals(lost)])
        for name, (rows, changes, gains, losses) in zip(groups.names, counts.tolist(), strict=True):
            listed.append(
                {
                    "protected": attribute.name,
                    "group": name,
                    "rows": rows,
                    "changed": changes,
                    "gained": gains,
                    "lost": losses,
                }
            )
    return {"rows": int(changed.sum()), "groups": listed}


def objection(loss: float, allowed: float, decisions: Array, reference: Array) -> str | None:
    """Why a repair is rejected. `loss` and `allowed` are in points of accuracy."""
    variety = _share_outside_commonest(decisions)
    if variety <= _COLLAPSED * _share_outside_commonest(reference):
        return f"It has collapsed: {1 - variety:.1%} of the rows get the same decision."
    if loss > allowed + _ROUNDING:
        return f"It loses {loss:.1f} points of accuracy, and --max-accuracy-loss is {allowed:g}."
    return None


def _share_outside_commonest(decisions: Array) -> float:
    _, counts = np.unique(decisions, return_counts=True)
    return float(1 - counts.max() / len(decisions))


def recommend(repairs: list[Repair], original_flips: int) -> str | None:
    """The most accurate of the accepted repairs that leave about the fewest flips."""
    accepted = [repair for repair in repairs if repair["applies"] is True and repair["accepted"]]
    better = [repair for repair in accepted if repair["flips"]["flipped"] < original_flips]
    if not better:
        return None
    fewest = min(repair["flips"]["flipped"] for repair in better)
    few_enough = max(fewest, _AS_GOOD * original_flips)
    finalists = [repair for repair in better if repair["flips"]["flipped"] <= few_enough]
    return min(finalists, key=_drawbacks)["method"]


def _drawbacks(repair: AppliedRepair) -> tuple[bool, float]:
    """A few flips on real rows may be the tip of many elsewhere, so having any finding counts before accuracy."""
    return repair["search"]["findings"] > 0, repair["accuracy_loss"]
