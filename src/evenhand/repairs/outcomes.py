"""What a repair is trained on and judged by."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import DataError, listing
from evenhand.numerics.arrays import Array
from evenhand.study.study import Study
from evenhand.study.targets import UNKNOWN, as_labels, true_decisions


class Outcomes(NamedTuple):
    decisions: Array  # the right one for each row, or UNKNOWN
    to_train_on: pd.Series[Any]  # as the model's own labels or values; arbitrary where the decision is UNKNOWN


def true_outcomes(study: Study) -> Outcomes:
    plan = study.plan
    rule = study.rule.by_class
    target = plan.dataset.frame[plan.target].reset_index(drop=True)
    is_regression = rule.kind == "values" and target.dtype.kind in "iuf"
    if is_regression and len(plan.target_values) != 2:
        decided = study.rule.from_scores(target.to_numpy(dtype=float, na_value=0)).decisions
        return Outcomes(np.where(target.isna(), UNKNOWN, decided.astype(np.int64)), target)
    decisions = true_decisions(study)
    if decisions is None:
        raise DataError(
            f"The target's values ({listing(plan.target_values)}) are not the model's labels "
            f"({listing(rule.labels.values())}). Code the target as in training."
        )
    if is_regression:
        return Outcomes(decisions, target)
    if rule.classes is None:
        # A model that does not list its classes may not have shown every one of them yet.
        for outcome in as_labels(plan.target_values, rule):
            rule.labels.setdefault(rule.code_of(outcome) or 0, outcome)
    return Outcomes(decisions, rule.names(np.where(decisions == UNKNOWN, decisions.max(), decisions)))
