"""Asks the model about rows and their twins.

BiasTrap (sections 2.4 and 3): its data augmentation is `FamilyBuilder`, its bias detection is `Checker`, and its
discrimination list is `Verdict.differing_members`. Unlike the paper, linked columns change too, and the row's own
combination of protected values is not asked twice.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from evenhand.errors import EvenhandError
from evenhand.monitor.families import Family, FamilyBuilder
from evenhand.monitor.traffic import Traffic
from evenhand.monitor.verdict import Verdict
from evenhand.study.decisions import Answers
from evenhand.study.outputs import as_output
from evenhand.study.study import Study

_CELLS_PER_CALL = 1_000_000
# Halving finds a bad row among good ones. These bound the calls that are wasted when the model itself is down.
_MOST_FAILED_CALLS = 128
_MOST_FAILED_REMOTE_CALLS = 32

logger = logging.getLogger("evenhand.monitor")


class Checker:
    """Turns rows into verdicts. It counts and logs nothing."""

    def __init__(self, study: Study) -> None:
        plan = study.plan
        self.subject = study.subject
        self.traffic = Traffic(plan)
        self.families = FamilyBuilder(plan, self.traffic)
        self.rows_per_call = max(1, _CELLS_PER_CALL // (plan.twins.size * len(plan.inputs)))
        self._inputs = [plan.schema.columns[at].label for at in plan.inputs]

    def check(self, selected: pd.DataFrame) -> Iterator[Verdict]:
        """Verdicts that cover the rows in order. A failure becomes a reason, and is never raised."""
        size = self.rows_per_call
        for start in range(0, len(selected), size):
            batch = selected if len(selected) <= size else selected.iloc[start : start + size]
            yield from self._check_by_halving(batch)

    def _check_by_halving(self, batch: pd.DataFrame) -> Iterator[Verdict]:
        """Halves whatever fails, so that one bad row does not cost the others their check."""
        failures_left = _MOST_FAILED_REMOTE_CALLS if self.subject.model.remote else _MOST_FAILED_CALLS
        stack = [batch]
        while stack:
            rows = stack.pop()
            if not failures_left:
                yield Verdict(len(rows), "model_error")
                continue
            verdict = self._check_in_one_call(rows)
            if verdict.reason == "model_error":
                failures_left -= 1
            if verdict.reason is not None and len(rows) > 1:
                middle = len(rows) // 2
                stack += [rows.iloc[middle:], rows.iloc[:middle]]  # the first half is taken first
            elif verdict.reason == "model_error":
                yield self._ask_without_twins(rows)
            else:
                yield verdict

    def _check_in_one_call(self, rows: pd.DataFrame) -> Verdict:
        # Failures are logged at debug level only, as an error may quote the row.
        try:
            family = self.families.of(rows)
        except Exception:
            logger.debug("A check failed.", exc_info=True)
            return Verdict(len(rows), "unreadable")
        try:
            answers = self.subject.ask_frame(self.inputs(family.frame()))
            return Verdict.of(family, answers, self.subject.rule)
        except Exception:
            logger.debug("A check failed.", exc_info=True)
            return Verdict(len(rows), "model_error")

    def _ask_without_twins(self, rows: pd.DataFrame) -> Verdict:
        """The rows stay unchecked, but their own decisions may still be had."""
        try:
            answers = self.subject.ask_frame(self.inputs(self.traffic.conform(rows)))
        except EvenhandError:
            return Verdict(len(rows), "model_error")
        return Verdict(len(rows), "model_error", self.subject.rule.outcomes(answers))

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Without the protected and linked columns that the model does not take."""
        return frame if frame.shape[1] == len(self._inputs) else frame[self._inputs]

    def from_output(self, family: Family, raw: Any) -> Verdict:
        """The verdict in a prediction for the whole family that was made elsewhere."""
        rule = self.subject.rule
        output = as_output(raw, len(family.owners))
        holds_labels = rule.kind == "labels" or self.subject.model.separate_scores
        answers = Answers(rule.codes(output)) if holds_labels else rule.from_scores(output)
        return Verdict.of(family, answers, rule)
