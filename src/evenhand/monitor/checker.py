"""Asks the model about rows and their twins.

BiasTrap (sections 2.4 and 3): its data augmentation is `Families`, its bias detection is `Checker`, and its
discrimination list is `Verdict.differing`. Unlike the paper, linked columns change too, and the row's own combination
of protected values is not asked twice.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.monitor.families import Families, Family
from evenhand.monitor.traffic import Traffic
from evenhand.monitor.verdict import Verdict, labels_of
from evenhand.study.decisions import Answers
from evenhand.study.outputs import as_output
from evenhand.study.study import Study

_CELLS_PER_CALL = 1_000_000
# Halving finds a bad row among good ones. These bound the calls that are wasted when the model itself is down.
_FAILED_CALLS = 128
_FAILED_REMOTE_CALLS = 32

logger = logging.getLogger("evenhand.monitor")


class Checker:
    def __init__(self, study: Study) -> None:
        plan = study.plan
        self.subject = study.subject
        self.traffic = Traffic(plan)
        self.families = Families(plan, self.traffic)
        self.rows_per_call = max(1, _CELLS_PER_CALL // (plan.twins.size * len(plan.inputs)))
        self._inputs = [plan.schema.columns[at].label for at in plan.inputs]

    def check(self, selected: pd.DataFrame) -> Iterator[Verdict]:
        """Verdicts that cover the rows in order. A failure becomes a reason, and is never raised."""
        size = self.rows_per_call
        for start in range(0, len(selected), size):
            waiting = [selected if len(selected) <= size else selected.iloc[start : start + size]]
            failures = _FAILED_REMOTE_CALLS if self.subject.model.remote else _FAILED_CALLS
            while waiting:
                rows = waiting.pop()
                verdict = self._together(rows) if failures else Verdict(len(rows), "model_error")
                if verdict.reason is None or not failures:
                    yield verdict
                    continue
                failures -= verdict.reason == "model_error"
                if len(rows) == 1:
                    yield self._bare(rows) if verdict.reason == "model_error" else verdict
                else:
                    waiting += [rows.iloc[len(rows) // 2 :], rows.iloc[: len(rows) // 2]]

    def _together(self, rows: pd.DataFrame) -> Verdict:
        reason = "unreadable"
        try:
            family = self.families.of(rows)
            reason = "model_error"
            return Verdict.of(family, self.subject.ask_frame(self.inputs(family.frame())), self.subject.rule)
        except Exception:
            logger.debug("A check failed.", exc_info=True)  # not louder, as a model's error may quote the row
            return Verdict(len(rows), reason)

    def _bare(self, rows: pd.DataFrame) -> Verdict:
        try:
            answers = self.subject.ask_frame(self.inputs(self.traffic.conform(rows)))
        except EvenhandError:
            return Verdict(len(rows), "model_error")
        return Verdict(len(rows), "model_error", labels_of(answers, self.subject.rule))

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame if frame.shape[1] == len(self._inputs) else frame[self._inputs]

    def from_output(self, family: Family, raw: Any) -> Verdict:
        """The verdict in a prediction for the whole family that was made elsewhere."""
        rule = self.subject.rule
        output = as_output(raw, len(family.owners))
        labelled = rule.kind == "labels" or self.subject.model.separate_scores
        return Verdict.of(family, Answers(rule.codes(output)) if labelled else rule.from_scores(output), rule)
