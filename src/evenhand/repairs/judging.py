"""Measures a model on the held-out rows, and chooses among repairs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from evenhand.config import SearchSpec
from evenhand.domain.twins import Twins
from evenhand.measure.checks import has_effect
from evenhand.measure.domain_rows import DomainRows
from evenhand.measure.figures.approval import approval
from evenhand.measure.figures.error import output_error
from evenhand.measure.figures.groups import rates_by_group
from evenhand.measure.figures.quality import quality
from evenhand.measure.flips import row_results
from evenhand.measure.groups import grouping
from evenhand.measure.merits import merit_of
from evenhand.measure.rates import rate_among
from evenhand.numerics.arrays import Array
from evenhand.progress import silent
from evenhand.repairs.disparities import Disparities, is_less_discriminatory
from evenhand.report.formats import as_given, beside_limit
from evenhand.report.recommending import flips_generated_rows
from evenhand.searching.search import fresh_findings
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.stored_rule import record_of
from evenhand.study.study import Study
from evenhand.study.subject import slices
from evenhand.study.targets import true_values
from evenhand.study.verdicts import differs, judge
from evenhand.summary.figures import Quality
from evenhand.summary.rates import Rate
from evenhand.summary.repairs import (
    AppliedRepair,
    Assessment,
    AttributeGaps,
    ChangedDecisions,
    FreshSearch,
    GroupChanges,
    Performance,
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
    answers: Answers
    outcomes: Array  # the decisions' codes, or under a tolerance the outputs


class Performed(NamedTuple):
    """As `Assessed`, without the flips."""

    figures: Performance
    answers: Answers
    outcomes: Array


@dataclass(frozen=True)
class Judge:
    """Puts every model through the same test."""

    truth: Array  # the right decision for each held-out row
    values: Array | None  # the right output for each, where that is an amount
    samples: int | None  # uniform rows of the domain; None for as many as are quick
    search_time: float | None
    disparities: Disparities | None  # None for a run without `drop`

    def assess(self, study: Study, original: Answers | None = None) -> Assessed:
        """`study` has the held-out rows, and the model to be judged."""
        plan = study.plan
        performance, answers, outcomes = self.performance(study)
        flips = _flips(study, plan.twins)
        others = {name: _flips(study, twins) for name, twins in plan.other_twins(plan.twins.names).items()}
        # Another seed than the repair's own, so that neither the sample nor the search repeats what it was trained on.
        fresh = study.with_seed(plan.setup.seed + 1)
        figures: Assessment = {
            "flips": flips,
            "direct": others.get("direct", flips),
            "linked": others.get("linked", flips),
            "domain": self._domain_rate(fresh),
            "search": self._search(fresh),
            **performance,  # type: ignore[typeddict-item]  # `changed` is added below
        }
        if original is None:
            _mark_if_blind(figures, study)
        else:
            figures["changed"] = _changes(study, original, answers)
        return Assessed(figures, answers, outcomes)

    def performance(self, study: Study) -> Performed:
        plan = study.plan
        rule = study.rule
        weights = plan.weights_of(plan.rows)
        # Under a tolerance, two models' outputs are compared, and no fast path can tell a close call between them.
        is_priced = isinstance(rule, ToleranceRule)
        answers = study.subject.ask_model(plan.rows) if is_priced else study.subject.ask(plan.rows)
        scores = np.full(len(plan.rows), np.nan) if answers.scores is None else answers.scores
        truth = None if is_judged_by_error(study) else self.truth
        if truth is None:
            its_quality = _approval_alone(rule, answers, weights)
        else:
            its_quality = quality(answers.decisions, scores, truth, rule, weights)
        figures = cast(Performance, {**its_quality, "gaps": _gaps(study, answers, truth), "decision": record_of(rule)})
        if self.values is not None:
            figures["error"] = output_error(scores, self.values, weights)
        if self.disparities is not None:
            figures["disparities"] = self.disparities.of(study, answers)
        return Performed(figures, answers, scores if is_priced else answers.decisions)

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


def _approval_alone(rule: DecisionRule, answers: Answers, weights: Array | None) -> Quality:
    share = approval(rule, answers, weights=weights)["rate"]
    return {"accuracy": None, "balanced_accuracy": None, "f1": None, "auc": None, "approval": share}


def _gaps(study: Study, answers: Answers, truth: Array | None) -> list[AttributeGaps]:
    single_attributes = rates_by_group(study.plan, answers, truth, study.rule)[: len(study.plan.twins.names)]
    return [{"protected": entry["protected"], **entry["gaps"]} for entry in single_attributes]


def _flips(study: Study, twins: Twins) -> Rate:
    rows = study.plan.rows
    blocks = slices(len(rows), max(1, _TWINS_PER_BLOCK // twins.size))
    flipped = np.concatenate([judge(study.subject, twins, rows[block]).flipped for block in blocks])
    return rate_among(flipped, np.ones(len(rows), dtype=bool), study.plan.weights_of(rows))


def _mark_if_blind(original: Assessment, study: Study) -> None:
    """Says why the model has no need of the protected values themselves, if so. It may still read their links."""
    plan = study.plan
    direct = plan.other_twins(plan.twins.names).get("direct", plan.twins)
    if not plan.schema.is_read[direct.columns].any():
        original["blind"] = "no-input"
        return
    flips_elsewhere = direct is plan.twins and flips_generated_rows(original)
    if original["direct"]["flipped"] or flips_elsewhere:
        return
    blocks = slices(len(plan.rows), max(1, _TWINS_PER_BLOCK // direct.size))
    results = (row_results(judge(study.subject, direct, plan.rows[block]), direct) for block in blocks)
    if not any(has_effect(part, -1) for part in results):
        original["blind"] = "no-effect"


def _changes(study: Study, before: Answers, after: Answers) -> ChangedDecisions:
    changed = differs(study.rule, before, after)
    rise = merit_of(study.rule, after) - merit_of(study.rule, before)
    gained = changed & (rise > 0)
    lost = changed & (rise < 0)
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


def is_judged_by_error(study: Study) -> bool:
    """Accuracy is the cost only where the decision has a right answer that is the same for every model."""
    return study.plan.setup.score_option not in (None, "threshold") and true_values(study) is not None


class Cost(NamedTuple):
    """What a repair gives up against the model that it is judged by."""

    accuracy_loss: float | None  # in points; None where it is judged by its error
    error_rise: float | None  # in per cent of the RMSE

    @classmethod
    def of(cls, repaired: Performance, reference: Performance) -> Cost:
        loss = None
        rise = None
        if repaired["accuracy"] is not None and reference["accuracy"] is not None:
            loss = 100 * (reference["accuracy"] - repaired["accuracy"])
        if "error" in repaired:
            before = reference["error"]["rmse"]
            rise = 100 * (repaired["error"]["rmse"] - before) / max(before, _ROUNDING)
        return cls(loss, rise)


def objection(cost: Cost, allowed: float, decisions: Array, reference: Array) -> str | None:
    """Why a repair is rejected. `allowed` is in points of accuracy, or else in per cent of the error."""
    variety = _share_outside_commonest(decisions)
    if variety <= _COLLAPSED * _share_outside_commonest(reference):
        return f"It has collapsed: {1 - variety:.1%} of the rows get the same decision."
    limit = f"--max-accuracy-loss is {as_given(allowed)}"
    if cost.accuracy_loss is not None:
        is_too_costly = cost.accuracy_loss > allowed + _ROUNDING
        loss = beside_limit(cost.accuracy_loss, allowed, decimals=1)
        return f"It loses {loss} points of accuracy, and {limit}." if is_too_costly else None
    if cost.error_rise is not None and cost.error_rise > allowed + _ROUNDING:
        return f"Its error (RMSE) rises by {beside_limit(cost.error_rise, allowed, decimals=1)}%, and {limit}."
    return None


def _share_outside_commonest(decisions: Array) -> float:
    _, counts = np.unique(decisions, return_counts=True)
    return float(1 - counts.max() / len(decisions))


def recommend(repairs: list[Repair], original: Assessment, refit: Assessment | None) -> str | None:
    """The most accurate of the accepted repairs that leave about the fewest flips. Failing that, perhaps `drop`."""
    original_flips = original["flips"]["flipped"]
    accepted = [repair for repair in repairs if repair["applies"] is True and repair["accepted"]]
    better = [repair for repair in accepted if repair["flips"]["flipped"] < original_flips]
    if not better:
        alternatives = (each for each in accepted if "steps" in each and each["flips"]["flipped"] == original_flips)
        return next((each["method"] for each in alternatives if is_less_discriminatory(each, refit or original)), None)
    fewest = min(repair["flips"]["flipped"] for repair in better)
    few_enough = max(fewest, _AS_GOOD * original_flips)
    finalists = [repair for repair in better if repair["flips"]["flipped"] <= few_enough]
    return min(finalists, key=lambda repair: _drawbacks(repair, original))["method"]


def _drawbacks(repair: AppliedRepair, original: Assessment) -> tuple[int, bool, float]:
    """Worst is to move flips into an undeclared link.

    A few flips on real rows may be the tip of many elsewhere, so having any finding also counts before accuracy.
    """
    added_linked_flips = max(0, repair["linked"]["flipped"] - original["linked"]["flipped"])
    cost = repair["error_rise"] if repair["accuracy_loss"] is None else repair["accuracy_loss"]
    return added_linked_flips, repair["search"]["findings"] > 0, cost or 0
