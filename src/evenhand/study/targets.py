"""The true outcomes in the target column, matched to the model's decisions."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.numerics.arrays import Array
from evenhand.study.plan import Plan
from evenhand.study.study import Study


def outcome_codes(study: Study) -> Array | None:
    """The decision that each of the target's values stands for, if the two can be matched."""
    outcomes = study.plan.target_values
    rule = study.subject.rule
    codes = [rule.code_of(outcome) for outcome in outcomes]
    if not outcomes or (rule.kind == "values" and len(outcomes) != 2):
        return None
    if None not in codes and set(codes) & set(rule.labels):
        return np.array(codes)
    # A model trained on coded labels has them in sorted order, as scikit-learn's encoder does.
    by_label = {label: code for code, label in rule.labels.items()}
    return (
        np.array([by_label[at] for at in range(len(outcomes))]) if set(by_label) == set(range(len(outcomes))) else None
    )


def target_positions(plan: Plan, frame: pd.DataFrame) -> Array:
    """Each row's place among the plan's outcomes, or -1."""
    if plan.target is None:
        return np.full(len(frame), -1, dtype=np.int16)
    return np.asarray(pd.Index(plan.target_values).get_indexer(pd.Index(frame[plan.target].astype(object))), np.int16)


def true_decisions(study: Study, positions: Array | None = None) -> Array | None:
    """The right decision for each row (by default the plan's), with -1 where the target is missing."""
    codes = outcome_codes(study)
    if positions is None:
        positions = target_positions(study.plan, study.plan.dataset.frame)
    return None if codes is None else np.append(codes, -1)[positions]
