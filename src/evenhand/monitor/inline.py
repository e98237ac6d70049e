"""Predictions for a model in this process: always the model's own, with the check before, beside or after them."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.function import FunctionModel
from evenhand.monitor.families import Family
from evenhand.monitor.frames import verdict_table
from evenhand.monitor.guard import Guard
from evenhand.monitor.review import origin
from evenhand.monitor.verdict import RequestResult, Verdict
from evenhand.study.asking import Decider

logger = logging.getLogger("evenhand.monitor")


class Held(EvenhandError):
    """In hold mode: some row flips or could not be checked, so the prediction is not returned.

    `verdicts` is what `check` gives, and `prediction` is for the reviewer. `events` are the flips' ids in the review
    queue; there are none if the log did not take them.
    """

    verdicts: pd.DataFrame
    events: list[str]
    prediction: Any


def predict(guard: Guard, rows: Any) -> Any:
    selected = _own_copy(guard, rows)
    if selected is None:
        count = _row_count(rows)
        prediction = _predict_or_count_failure(guard, rows, count)
        return _unless_held(
            guard, guard.skip(count, "unreadable"), rows, pd.DataFrame(index=pd.RangeIndex(count)), prediction
        )
    if guard.spec.mode == "observe":
        prediction = _predict_or_count_failure(guard, rows, len(selected))
        guard.observe(selected)
        return prediction
    may_be_changed = guard.spec.mode == "hold" and isinstance(rows, pd.DataFrame)  # by the model, before it is held
    as_sent = rows.copy() if may_be_changed else rows
    verdict = None
    prediction = None
    if reason := guard.reason_to_skip(len(selected)):
        verdict = Verdict(len(selected), reason)
    elif _one_call_serves(guard, rows) and (family := guard.family(selected)) is not None:
        verdict, prediction = _predict_with_twins(guard, family)
    if prediction is None:
        prediction = _predict_or_count_failure(guard, rows, len(selected))
    return _unless_held(guard, guard.check_request(selected, verdict), as_sent, selected, prediction)


def decisions(guard: Guard, rows: Any) -> pd.Series[Any]:
    """The audited decisions, which are checked, logged and held as predictions are."""
    checker = guard.checker
    try:
        selected = checker.traffic.select(rows).copy()
        model = guard.unmarked_model if guard.study.plan.model.remote else guard.study.plan.model
        inputs = checker.inputs(checker.traffic.conform(selected))
        answers = Decider(model, guard.study.rule, wants_scores=False).ask_frame(inputs)
    except Exception:
        guard.skip(_row_count(rows), "no_decision")
        raise
    decided = guard.study.rule.named(answers).set_axis(selected.index).rename("decision")
    if guard.spec.mode == "observe":
        guard.observe(selected)
        return decided
    reason = guard.reason_to_skip(len(selected))
    result = guard.check_request(selected, None if reason is None else Verdict(len(selected), reason))
    _unless_held(guard, result, rows, selected, decided)
    return decided


def _own_copy(guard: Guard, rows: Any) -> pd.DataFrame | None:
    """The model or the caller may change the rows before they are checked."""
    try:
        return guard.checker.traffic.select(rows).copy()
    except Exception:
        logger.debug("Rows could not be read.", exc_info=True)
        return None


def _row_count(rows: object) -> int:
    """For rows that could not be read. Anything but a table or a list counts as one."""
    if isinstance(rows, np.ndarray) and rows.ndim == 0:
        return 1
    return len(rows) if isinstance(rows, pd.DataFrame | np.ndarray | list) else 1


def _predict_or_count_failure(guard: Guard, rows: Any, count: int) -> Any:
    try:
        return _call_model(guard, rows)
    except Exception:
        guard.skip(count, "no_decision")
        raise


def _call_model(guard: Guard, rows: Any) -> Any:
    """An estimator or a function gets its own columns untouched, so it answers as it would without a monitor."""
    model = guard.study.plan.model
    checker = guard.checker
    if isinstance(model, EstimatorModel):
        return model.estimator.predict(_without_unread(guard, rows))
    if isinstance(model, FunctionModel):
        return model.function(rows)
    if model.remote:
        model = guard.unmarked_model
    conformed = checker.traffic.conform(checker.traffic.select(rows))
    return model.predict(checker.inputs(conformed))


def _without_unread(guard: Guard, rows: Any) -> Any:
    """An estimator may refuse an id or a protected column that is sent only for the monitor."""
    unread = guard.checker.traffic.unread
    return rows.drop(columns=unread, errors="ignore") if unread and isinstance(rows, pd.DataFrame) else rows


def _one_call_serves(guard: Guard, rows: Any) -> bool:
    """Whether the answer for the rows is sure to be the start of the answer for their family."""
    model = guard.study.plan.model
    traffic = guard.checker.traffic
    decided_by_other_call = model.separate_scores and guard.study.rule.by_score
    takes_every_column = len(traffic.columns) == len(guard.study.plan.inputs)
    return takes_every_column and not decided_by_other_call and not model.remote and traffic.is_as_trained(rows)


def _predict_with_twins(guard: Guard, family: Family) -> tuple[Verdict, Any]:
    """The verdict, and the rows' own prediction if it can be cut out of the family's, or else None."""
    count = family.count
    try:
        with guard.checking():
            output = _call_model(guard, guard.checker.inputs(family.frame()))
        verdict = guard.checker.from_output(family, output)
    except Exception:
        logger.debug("The model failed on some twins.", exc_info=True)
        return Verdict(count, "model_error"), None
    if type(output) not in (np.ndarray, list):  # a Series, say, may carry the rows' index or one of its own
        return verdict, None
    return verdict, output[:count].copy()


def _unless_held(guard: Guard, result: RequestResult, rows: Any, selected: pd.DataFrame, prediction: Any) -> Any:
    """Returns the prediction, or raises Held."""
    if guard.spec.mode != "hold" or not (result.flipped_rows or result.skip_reason):
        return prediction
    receipt = None
    if result.flips and result.is_recorded:
        receipt = guard.desk.hold(result, origin.of_rows(rows, selected, guard.desk.id_column)).result()
    verdicts = verdict_table(result.verdicts, selected.index)
    counts = (
        f"of {len(selected):,} rows, {len(result.flipped_rows):,} flip and "
        f"{verdicts['skipped'].notna().sum():,} could not be checked"
    )
    if receipt is None:
        why = "the log did not take the flips, so try again later" if result.flipped_rows else "no flip was found"
        error = Held(f"The prediction is withheld: {counts}. Nothing waits for review, as {why}. See its verdicts.")
    elif receipt.outcome["waiting"]:
        error = Held(f"The prediction is withheld for review: {counts}. See this error's verdicts.")
    else:
        error = Held(f'The prediction is withheld: {counts}. These flips were reviewed: see held(status="decided").')
    error.verdicts = verdicts
    error.events = [] if receipt is None else receipt.outcome["events"]
    error.prediction = prediction
    raise error
