"""The true outcomes in the target column, matched to the model's decisions."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.summary import Value

UNKNOWN = -1
"""For a row whose target is missing."""


def target_positions(plan: Plan, frame: pd.DataFrame) -> Array:
    """Each row's position among `plan.target_values`, or UNKNOWN."""
    if plan.target is None:
        return np.full(len(frame), UNKNOWN, dtype=np.int16)
    cells = pd.Index(frame[plan.target].astype(object))
    return np.asarray(pd.Index(plan.target_values).get_indexer(cells), np.int16)


def true_decisions(study: Study, positions: Array | None = None) -> Array | None:
    """The right decision for each row, or UNKNOWN. None if the target's values cannot be matched to decisions.

    `positions` come from `target_positions`, and default to those of the plan's own rows.
    """
    codes = _decision_of_each(study.plan.target_values, study.rule)
    if codes is None:
        return None
    if positions is None:
        positions = target_positions(study.plan, study.plan.dataset.frame)
    # A position of UNKNOWN, being -1, picks the appended last entry.
    return np.array([*codes, UNKNOWN]).take(positions)


def _decision_of_each(target_values: list[Value], rule: DecisionRule) -> list[int] | None:
    if not target_values or (rule.kind == "values" and len(target_values) != 2):
        return None
    codes = [code for code in map(rule.code_of, target_values) if code is not None]
    if len(codes) == len(target_values) and rule.labels.keys() & codes:
        return codes
    # A model that was trained on the labels 0, 1, ... has them in sorted order, as scikit-learn's encoder does.
    by_label = {label: code for code, label in rule.labels.items()}
    numbers = range(len(target_values))
    return [by_label[number] for number in numbers] if set(by_label) == set(numbers) else None
