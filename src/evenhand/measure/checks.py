"""What the answers on the real rows say about the test itself."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evenhand.domain.attribute import Attribute
from evenhand.errors import ConfigError
from evenhand.measure.flips import RowResults
from evenhand.notices import Notice, counted
from evenhand.numerics.arrays import Array
from evenhand.study import answer_checks
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.study.study import Study
from evenhand.values import readable

_SCORE_NOISE = 1e-7


def check_real_rows(study: Study, results: RowResults, targets: Array | None, outside: int = 0) -> list[Notice]:
    """Raises an error if the answers show a wrong set-up, and returns the warnings.

    `targets` come from `target_positions`, or are None where the rows are too few to judge the classes' order by.
    `outside` counts the rows beyond the declared domain.
    """
    study.check_favourable()
    if targets is not None:
        answer_checks.class_order(study.rule, results.scores, targets)
    notices = [*_constant_decision(study.rule, results), *_scores_off_the_scale(study.rule, results.scores)]
    for entry, attribute in enumerate(study.plan.twins.attributes):
        notices += _no_effect(study.plan, results, entry)
        notices += _missing_values(attribute, results.protected[:, entry])
    if outside:
        lying = counted(outside, "real row lies", "real rows lie")
        message = f"{lying} outside the declared domain. Such rows are tested as they are."
        notices.append(Notice("outside-domain", message))
    return notices


def is_constant(rule: DecisionRule, results: RowResults) -> bool:
    decisions = results.decisions
    if len(decisions) and isinstance(rule, ToleranceRule):
        return rule.tolerates_all(results.scores)
    return bool(len(decisions) and (decisions == decisions[0]).all())


def has_effect(results: RowResults, entry: int) -> bool:
    """Whether some row's twins differ in a decision or a score."""
    gaps = results.highest[:, entry] - results.lowest[:, entry]
    return bool(results.flipped[:, entry].any() or (gaps > _SCORE_NOISE).any())


def is_an_input(plan: Plan, attribute: Attribute) -> bool:
    """Whether the model is given the attribute, or a column that is declared to change with it."""
    return bool(plan.schema.is_read[[attribute.position, *attribute.linked_columns]].any())


def _constant_decision(rule: DecisionRule, results: RowResults) -> Iterator[Notice]:
    if not is_constant(rule, results):
        return
    if isinstance(rule, ToleranceRule):
        message = (
            "No two real rows' outputs differ by more than the tolerance, so few flips prove nothing. Check the data, "
            "and the unit of the output and of the tolerance."
        )
    else:
        label = readable(rule.labels[int(results.decisions[0])], rule.readable)
        option = "bands" if isinstance(rule, BandRule) else "threshold" if rule.top is None else "ties at the cut-off"
        message = (
            f"The model decides {label!r} for every real row, so few flips prove nothing. Check the data and the "
            f"{option}."
        )
    yield Notice("constant-decision", message)


def _scores_off_the_scale(rule: DecisionRule, scores: Array) -> Iterator[Notice]:
    if isinstance(rule, ToleranceRule) and rule.is_relative and (count := np.count_nonzero(scores <= 0)):
        yield Notice(
            "scale",
            f"{_real_rows_have(count)} an output of 0 or below. The tolerance is a share of its size, so near 0 "
            "almost any change is a flip. An amount may suit these outputs better than a percentage.",
        )
    if isinstance(rule, BandRule) and rule.kind == "values":
        lowest, edge = next(iter(rule.bands.items()))
        count = np.count_nonzero(scores < edge)
        message = f"{_real_rows_have(count)} an output below {edge:g}, where the lowest band starts."
        if count and edge > 0:  # a band was most likely left out, and moves to and from it would go unseen
            raise ConfigError(f"{message} Add a band for them, or start {lowest!r} at 0.")
        if count:
            yield Notice("scale", f"{message} They count as {lowest!r}.")


def _real_rows_have(count: int | np.intp) -> str:
    return counted(int(count), "real row has", "real rows have")


def _no_effect(plan: Plan, results: RowResults, entry: int) -> Iterator[Notice]:
    if has_effect(results, entry):
        return
    attribute = plan.twins.attributes[entry]
    output = "decision" if np.isnan(results.scores).all() else "score"
    cause = "Either the model ignores it, or it does not recognise these values."
    if not is_an_input(plan, attribute):
        cause = "The model does not take it as input."
    yield Notice(
        "no-effect",
        f"Changing {attribute.name!r} has no effect on any {output}. {cause} That is not fairness: links and proxies "
        "can carry the same information.",
    )


def _missing_values(attribute: Attribute, codes: Array) -> Iterator[Notice]:
    missing_levels = np.flatnonzero(pd.isna(attribute.column.values))
    missing = np.isnan(codes) | np.isin(codes, missing_levels)
    if missing.any():
        policy = "They have no window and are not tested." if attribute.window else "Each is compared with every value."
        lacking = counted(int(missing.sum()), "row has", "rows have")
        yield Notice("missing-protected", f"{lacking} no {attribute.name!r}. {policy}")
