"""Finds the offset at which a refitted model approves as many rows as the original."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import share
from evenhand.repairs.stored import Neutralised, Offset
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.study import Study

_WIDEST_LOG_ODDS = 20
_STEPS = 2_000_000  # to either side. Steps, unlike the scores themselves, leave no row exactly at the cut-off.


def needs_offset(rule: DecisionRule) -> bool:
    """`top` fixes the share by itself, labels have no score to move, and a tolerance approves nobody."""
    return rule.top is None and rule.kind != "labels" and bool(rule.approved)


def matching_offset(model: Neutralised, study: Study, original: Answers) -> Offset:
    """`original` has the answers for the study's rows. Neither their outcomes nor their groups are looked at."""
    plan = study.plan
    weights = plan.weights_of(plan.rows)
    wanted = share(study.rule.approves(original.decisions), weights)
    rule = study.with_model(model).rule
    inputs = plan.schema.decode(plan.rows, plan.inputs)
    if study.rule.kind == "values":
        assert original.scores is not None
        outputs: Array = np.ravel(model.predict(inputs))
        widest = 2 * np.ptp(np.concatenate([outputs, original.scores]))
    else:
        outputs = model.predict_proba(inputs)
        widest = _WIDEST_LOG_ODDS

    def offset_at(step: int) -> Offset:
        return Offset(float(widest * step / _STEPS), rule.scored)

    def excess(step: int) -> float:
        answers = rule.from_scores(offset_at(step).applied(outputs))
        return share(rule.approves(answers.decisions), weights) - wanted

    steps = range(-_STEPS, _STEPS)
    direction = 1 if excess(_STEPS) >= excess(-_STEPS) else -1
    crossing = steps.start + bisect_left(steps, 0.0, key=lambda step: direction * excess(step))
    return offset_at(min((0, crossing, crossing - 1), key=lambda step: abs(excess(step))))
