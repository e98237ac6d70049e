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
from evenhand.monitor.guard import Guard, Ruling
from evenhand.monitor.http import replies
from evenhand.monitor.verdict import Verdict, table

logger = logging.getLogger("evenhand.monitor")


class Held(EvenhandError):
    """In hold mode: some row flips or could not be checked, so the prediction is not returned.

    `verdicts` is what `check` gives, `events` are the flips' ids in the log, and `prediction` is for the reviewer.
    """

    verdicts: pd.DataFrame
    events: list[str]
    prediction: Any


def predict(guard: Guard, rows: Any) -> Any:
    selected = _own_copy(guard, rows)
    count = len(selected) if selected is not None else _length(rows)
    verdict = None
    prediction = None
    if guard.spec.mode != "observe" and selected is not None:
        if (reason := guard.refusal(count)) is not None:
            verdict = Verdict(count, reason)
        elif _one_call_serves(guard, rows) and (family := guard.family(selected)) is not None:
            verdict, prediction = _together(guard, family)
    if prediction is None:
        try:
            prediction = _bare(guard, rows)
        except Exception:
            guard.skip(count, "no_decision")
            raise
    if selected is None:
        ruling = guard.skip(count, "unreadable")
    elif guard.spec.mode == "observe":
        guard.observe(selected)
        return prediction
    else:
        ruling = guard.rule(selected, verdict)
    if guard.spec.mode == "hold" and replies.withheld(ruling) is not None:
        raise _held(ruling, pd.RangeIndex(count) if selected is None else selected.index, prediction)
    return prediction


def _own_copy(guard: Guard, rows: Any) -> pd.DataFrame | None:
    """The model or the caller may change the rows before they are checked."""
    try:
        return guard.checker.traffic.select(rows).copy()
    except Exception:
        logger.debug("Rows could not be read.", exc_info=True)
        return None


def _length(rows: Any) -> int:
    return len(rows) if isinstance(rows, pd.DataFrame | np.ndarray | list) and getattr(rows, "shape", None) != () else 1


def _bare(guard: Guard, rows: Any) -> Any:
    model = guard.study.plan.model
    checker = guard.checker
    if isinstance(model, EstimatorModel):
        return model.estimator.predict(rows)
    if isinstance(model, FunctionModel):
        return model.function(rows)
    if model.remote:
        model = guard.unmarked
    return model.predict(checker.inputs(checker.traffic.conform(checker.traffic.select(rows))))


def _one_call_serves(guard: Guard, rows: Any) -> bool:
    """Whether the answer for the rows is sure to be the start of the answer for their family."""
    model = guard.study.plan.model
    traffic = guard.checker.traffic
    by_cut_off = model.separate_scores and guard.study.subject.rule.threshold is not None
    whole = len(traffic.columns) == len(guard.study.plan.inputs)
    return whole and not by_cut_off and not model.remote and traffic.is_as_trained(rows)


def _together(guard: Guard, family: Family) -> tuple[Verdict, Any]:
    count = len(family.rows)
    try:
        raw = _bare(guard, guard.checker.inputs(family.frame()))
        verdict = guard.checker.from_output(family, raw)
    except Exception:
        logger.debug("The model failed on some twins.", exc_info=True)
        return Verdict(count, "model_error"), None
    # A labelled answer, such as a Series, may carry the rows' index or one of its own.
    return verdict, raw[:count].copy() if type(raw) in (np.ndarray, list) else None


def _held(ruling: Ruling, index: pd.Index[Any], prediction: Any) -> Held:
    verdicts = table(ruling.verdicts, index)
    error = Held(
        f"The prediction is withheld for review: of {len(index):,} rows, {len(ruling.flipped):,} flip and "
        f"{verdicts['skipped'].notna().sum():,} could not be checked. See this error's verdicts."
    )
    error.verdicts = verdicts
    error.events = ruling.events
    error.prediction = prediction
    return error
