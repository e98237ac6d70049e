"""The true outcomes in the target column, matched to the model's decisions."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.errors import listing
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.study import Study
from evenhand.summary.basics import Value
from evenhand.tables.alignment import loose_form

UNKNOWN = -1
"""For a row whose target is missing."""

LOGARITHMS_REMEDY = "Test a function that returns the amount itself, such as np.exp(model.predict(rows))"

_SAME_SCALE = 3  # a model's mean output is within this factor of the mean of what it predicts


def target_positions(plan: Plan, frame: pd.DataFrame) -> Array:
    """Each row's position among `plan.target_values`, or UNKNOWN."""
    if plan.target is None:
        return np.full(len(frame), UNKNOWN, dtype=np.int16)
    value_of_row, distinct = pd.factorize(frame[plan.target], use_na_sentinel=False)
    positions = pd.Index(plan.target_values).get_indexer(pd.Index(distinct).astype(object))
    return np.asarray(positions, np.int16)[value_of_row]


def true_decisions(study: Study, positions: Array | None = None) -> Array | None:
    """The right class for each row, or UNKNOWN. None if the target's values cannot be matched to classes.

    `positions` come from `target_positions`, and default to those of the plan's own rows.
    """
    codes = _decision_of_each(study.plan.target_values, study.rule.by_class)
    if codes is None:
        return None
    if positions is None:
        positions = target_positions(study.plan, study.plan.dataset.frame)
    # A position of UNKNOWN, being -1, picks the appended last entry.
    return np.array([*codes, UNKNOWN]).take(positions)


def true_values(study: Study) -> Array | None:
    """What the output should have been for each of the plan's rows, or NaN. None unless it is an amount to predict.

    Under a tolerance, a probability is such an amount too, and should have been 0 or 1.
    """
    plan = study.plan
    rule = study.rule
    is_the_decision = isinstance(rule, ToleranceRule)
    if plan.target is None:
        return None
    target = plan.dataset.frame[plan.target]
    if rule.kind == "values":
        is_an_amount = target.dtype.kind in "iuf" and (len(plan.target_values) != 2 or is_the_decision)
        return target.to_numpy(dtype=float, na_value=np.nan) if is_an_amount else None
    classes = true_decisions(study) if is_the_decision else None
    return None if classes is None else np.where(classes == UNKNOWN, np.nan, np.isin(classes, rule.scored))


def are_logarithms(outputs: Array, truth: Array) -> bool:
    """Whether the outputs are on the scale of the `true_values` only once they are taken as powers of e or of 10."""
    is_known = np.isfinite(truth)
    if not is_known.any():
        return False
    outputs = outputs[is_known].astype(float)
    true_mean = truth[is_known].mean()

    def is_on_scale(amounts: Array) -> bool:
        return bool(true_mean / _SAME_SCALE < amounts.mean() < true_mean * _SAME_SCALE)

    with np.errstate(over="ignore"):
        return not is_on_scale(outputs) and any(is_on_scale(base**outputs) for base in (np.e, 10.0))


def unmatched_target(study: Study) -> list[Notice]:
    """Says so where the target is not in the model's labels. Call it once the model has answered the real rows."""
    plan = study.plan
    rule = study.rule.by_class
    if plan.target is None or (rule.kind == "values" and len(plan.target_values) != 2):
        return []
    remedy = "Code the target as the model's labels, or name another column."
    labels = f"the model's labels ({listing(rule.labels.values())})"
    codes = _decision_of_each(plan.target_values, rule)
    if codes is None:
        values = f" ({listing(plan.target_values)})" if plan.target_values else ""
        message = f"The values of the target {plan.target!r}{values} do not match {labels}, so no accuracy is given."
        return [Notice("target", f"{message} {remedy}")]
    # A model that does not list its classes may just never give one. But then it gives none that the target lacks.
    never_given = [value for value, code in zip(plan.target_values, codes, strict=True) if code not in rule.labels]
    if never_given and rule.labels.keys() - codes:
        message = f"The target {plan.target!r} holds {listing(never_given)}, which is none of {labels}."
        return [Notice("target", f"{message} Those rows count as wrong decisions. {remedy}")]
    return []


def as_labels(target_values: list[Value], rule: DecisionRule) -> list[Value]:
    """Each value as the model spells it. One that was trained on an untidied file may say " yes", or 1 for 01."""
    by_form = {loose_form(label): label for label in rule.labels.values()}
    return [
        value if rule.code_of(value) in rule.labels else by_form.get(loose_form(value), value)
        for value in target_values
    ]


def _decision_of_each(target_values: list[Value], rule: DecisionRule) -> list[int] | None:
    if not target_values or (rule.kind == "values" and len(target_values) != 2):
        return None
    codes = [code for code in map(rule.code_of, as_labels(target_values, rule)) if code is not None]
    if len(codes) == len(target_values) and rule.labels.keys() & codes:
        return codes
    # A model that was trained on the labels 0, 1, ... has them in sorted order, as scikit-learn's encoder does.
    by_label = {label: code for code, label in rule.labels.items()}
    numbers = range(len(target_values))
    return [by_label[number] for number in numbers] if set(by_label) == set(numbers) else None
