"""What became of some rows: checked against their twins, or skipped for a reason."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from evenhand.monitor.families import Family
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.verdicts import differs
from evenhand.values import plain

REASONS = {
    "sampled_out": "left out by the sampling rate",
    "queue_full": "the queue was full",
    "twin_cap": "over the cap on twin queries",
    "no_twins": "the row has no twins",
    "unreadable": "the rows could not be read",
    "model_error": "the model failed on the row or its twins",
    "no_decision": "the request was refused, or failed",
}
_LISTED_TWINS = 100
_TEXT_LENGTH = 200


@dataclass
class Verdict:
    """`labels` and `scores` cover a family's members; for skipped rows, the rows alone, if they were answered."""

    count: int
    reason: str | None = None
    labels: Array | None = None
    scores: Array | None = None
    family: Family | None = None
    differing: Array = field(init=False)  # the members on the discrimination lists, by row
    twins: Array = field(init=False)  # how many each row was compared with
    differing_twins: Array = field(init=False)

    def __post_init__(self) -> None:
        self.differing = np.empty(0, dtype=np.int64)
        self.twins = self.differing_twins = np.zeros(self.count, dtype=np.int64)

    @classmethod
    def of(cls, family: Family, answers: Answers, rule: DecisionRule) -> Verdict:
        count = len(family.rows)
        owners = family.owners
        verdict = cls(count, None, labels_of(answers, rule), answers.scores, family)
        verdict.differing = np.flatnonzero(differs(answers.decisions[owners], answers.decisions))
        verdict.twins = np.bincount(owners[count:], minlength=count)
        verdict.differing_twins = np.bincount(owners[verdict.differing], minlength=count)
        return verdict

    def events(self, *, values: bool) -> list[dict[str, Any]]:
        """One for each row that flips."""
        if self.family is None or self.labels is None or not len(self.differing):
            return []
        flipped = np.flatnonzero(self.differing_twins)
        lists = np.split(self.differing, np.cumsum(self.differing_twins[flipped])[:-1])
        rows = self.family.rows.take(flipped).astype(object).to_numpy().tolist()
        names = [str(label) for label in self.family.rows.columns.tolist()]
        varied = {str(label): cells.to_numpy(dtype=object) for label, cells in self.family.varied.items()}
        events = []
        for at, row, members in zip(flipped.tolist(), rows, lists, strict=True):
            listed = []
            for member in members[:_LISTED_TWINS]:
                changed = {name: one[member] for name, one in varied.items() if plain(one[member]) != plain(one[at])}
                listed.append({"changed": _cells(changed, values), **self._answer(member, values)})
            event = {"id": uuid.uuid4().hex, **self._answer(at, values), "differing_twins": len(members)}
            event |= {"row": _cells(dict(zip(names, row, strict=True)), True)} if values else {}
            events.append(event | {"twins": listed})
        return events

    def _answer(self, member: int, values: bool) -> dict[str, Any]:
        assert self.labels is not None
        score = float(self.scores[member]) if self.scores is not None and values else None
        return {"decision": self.labels[member], "score": score}


def _cells(row: dict[str, Any], values: bool) -> dict[str, Any]:
    cells = {name: plain(value) if values else None for name, value in row.items()}
    return {name: value[:_TEXT_LENGTH] if isinstance(value, str) else value for name, value in cells.items()}


def labels_of(answers: Answers, rule: DecisionRule) -> Array:
    codes = np.array(sorted(rule.labels))
    labels: Array = np.array([rule.labels[code] for code in codes.tolist()], dtype=object)
    return labels[np.searchsorted(codes, answers.decisions)]


def table(verdicts: list[Verdict], index: pd.Index[Any]) -> pd.DataFrame:
    """One line for each row. A row that was not checked has NA, never False."""
    if len(index) == 1 and (only := verdicts[0]).labels is not None and only.twins[0]:
        frame = _line(int(only.differing_twins[0]), int(only.twins[0]), only.labels[0]).copy()
        frame.index = index
        return frame
    differing, twins = np.zeros((2, len(index)), dtype=np.int64)
    decisions, reasons = np.full((2, len(index)), None)
    start = 0
    for verdict in verdicts:
        place = slice(start, start := start + verdict.count)
        differing[place] = verdict.differing_twins
        twins[place] = verdict.twins
        reasons[place] = np.where(verdict.twins, None, verdict.reason or "no_twins")  # type: ignore[call-overload]
        if verdict.labels is not None:
            decisions[place] = verdict.labels[: verdict.count]
    return _frame(differing, twins, decisions, reasons, index)


@lru_cache(256, typed=True)
def _line(differing: int, twins: int, decision: Any) -> pd.DataFrame:
    """Copying a frame takes a fraction of the time that building one does."""
    cells = np.array([[decision], [None]], dtype=object)
    return _frame(np.array([differing]), np.array([twins]), cells[0], cells[1], pd.RangeIndex(1))


def _frame(differing: Array, twins: Array, decisions: Array, reasons: Array, index: pd.Index[Any]) -> pd.DataFrame:
    columns = {
        "flipped": pd.arrays.BooleanArray(differing > 0, twins == 0),
        "differing_twins": pd.arrays.IntegerArray(differing, twins == 0),
        "twins": twins,
        "decision": decisions,
        "skipped": reasons,
    }
    return pd.DataFrame(columns, index=index, copy=False)


def discrimination_list(verdicts: list[Verdict], index: pd.Index[Any]) -> pd.DataFrame:
    """Every twin that gets another decision, under its row's index, in the columns of a flips table."""
    parts = []
    start = 0
    for verdict in verdicts:
        family = verdict.family
        members = verdict.differing
        if family is not None and verdict.labels is not None:
            owners = family.owners[members]
            added: dict[str, Any] = {f"twin.{name}": cells.array[members] for name, cells in family.varied.items()}
            added |= {"_decision": verdict.labels[owners], "_twin_decision": verdict.labels[members]}
            if verdict.scores is not None:
                added |= {"_score": verdict.scores[owners], "_twin_score": verdict.scores[members]}
            parts.append(family.rows.take(owners).set_axis(index.take(start + owners)).assign(**added))
        start += verdict.count
    return pd.concat(parts).infer_objects() if parts else pd.DataFrame(index=index[:0])
