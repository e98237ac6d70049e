"""What became of some rows: checked against their twins, or skipped for a reason."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from evenhand.monitor.families import Family
from evenhand.monitor.formats import DifferingTwin, Flip, FlipEvent
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.verdicts import differs
from evenhand.summary.basics import Row
from evenhand.summary.explanations import Answer
from evenhand.values import plain

SkipReason = Literal["sampled_out", "queue_full", "twin_cap", "no_twins", "unreadable", "model_error", "no_decision"]
REASONS = {
    "sampled_out": "left out by the sampling rate",
    "queue_full": "the queue was full",
    "twin_cap": "over the cap on twin queries",
    "no_twins": "the row has no twins",
    "unreadable": "the rows could not be read",
    "model_error": "the model failed on the row or its twins",
    "no_decision": "the request was refused, or failed",
}
_MOST_LISTED_TWINS = 100
_LONGEST_TEXT = 200


@dataclass
class Verdict:
    """The result for `count` rows that were checked in one call of the model, or skipped for one `reason`.

    `labels` and `scores` have one entry for each member of the family. Skipped rows have no family, and have labels
    only if the model answered them without their twins.
    """

    count: int
    reason: SkipReason | None = None
    labels: Array | None = None
    scores: Array | None = None
    family: Family | None = None
    decisions: Array | None = None  # the rows' own, as the rule's codes, if there is a family
    labels_are_outputs: bool = False  # as they are under a tolerance
    differing_members: Array = field(init=False)  # those whose decision is not their row's, in order of their rows
    twins: Array = field(init=False)  # for each row, how many it was compared with
    differing_twins: Array = field(init=False)  # for each row, how many of those got another decision

    def __post_init__(self) -> None:
        self.differing_members = np.empty(0, dtype=np.int64)
        self.twins = np.zeros(self.count, dtype=np.int64)
        self.differing_twins = np.zeros(self.count, dtype=np.int64)

    @classmethod
    def of(cls, family: Family, answers: Answers, rule: DecisionRule) -> Verdict:
        count = family.count
        owners = family.owners
        verdict = cls(count, labels=rule.outcomes(answers), scores=answers.scores, family=family)
        verdict.decisions = answers.decisions[:count]
        verdict.labels_are_outputs = isinstance(rule, ToleranceRule)
        verdict.differing_members = np.flatnonzero(differs(rule, answers.take(owners), answers))
        verdict.twins = np.bincount(owners[count:], minlength=count)
        verdict.differing_twins = np.bincount(owners[verdict.differing_members], minlength=count)
        return verdict

    @property
    def checked(self) -> Array:
        """For each row, whether it was compared with any twin."""
        return self.twins > 0

    @property
    def skip_reason(self) -> SkipReason:
        """Why those rows that were not checked were not."""
        return self.reason or "no_twins"

    def flips(self, *, with_values: bool) -> list[Flip]:
        """One for each row that flips. Without values, no cell or score is in it."""
        if self.family is None or not len(self.differing_members):
            return []
        flipped = np.flatnonzero(self.differing_twins)
        members_by_row = np.split(self.differing_members, np.cumsum(self.differing_twins[flipped])[:-1])
        rows = self.family.records(flipped)
        varied = self.family.varied_cells

        def twin(member: int, owner: int) -> DifferingTwin:
            changed = {name: cells[member] for name, cells in varied.items() if _differ(cells[member], cells[owner])}
            shown = _as_stored(changed) if with_values else dict.fromkeys(changed)
            return {"changed": shown, **self._answer(member, with_values)}

        flips = []
        for owner, row, members in zip(flipped.tolist(), rows, members_by_row, strict=True):
            flip: Flip = {
                "id": uuid.uuid4().hex,
                **self._answer(owner, with_values),
                "differing_twins": len(members),
                "row": _as_stored(row) if with_values else {},
                "twins": [twin(member, owner) for member in members[:_MOST_LISTED_TWINS]],
            }
            if not with_values:
                del flip["row"]
            flips.append(flip)
        return flips

    def _answer(self, member: int, with_score: bool) -> Answer:
        assert self.labels is not None
        if self.labels_are_outputs and not with_score:
            return {"decision": self._side(member), "score": None}
        score = float(self.scores[member]) if self.scores is not None and with_score else None
        return {"decision": self.labels[member], "score": score}

    def _side(self, member: int) -> str:
        """In place of an output that may not be stored."""
        assert self.family is not None
        assert self.scores is not None
        if member < self.count:
            return "its output"
        return "higher" if self.scores[member] > self.scores[self.family.owners[member]] else "lower"


@dataclass
class RequestResult:
    """The verdicts on the rows of one request, in order, once they are recorded."""

    verdicts: list[Verdict]
    flips: list[FlipEvent] = field(default_factory=list)
    is_recorded: bool = True  # False if a flip may be missing from `flips`

    @property
    def flipped_rows(self) -> list[int]:
        """Their positions in the request."""
        counts = [verdict.differing_twins for verdict in self.verdicts]
        return np.flatnonzero(np.concatenate(counts)).tolist() if counts else []

    @property
    def skip_reason(self) -> SkipReason | None:
        """Why the first unchecked row was not checked. None if all were checked."""
        return next((verdict.skip_reason for verdict in self.verdicts if not verdict.twins.all()), None)


def _differ(first: object, second: object) -> bool:
    """Two missing cells are the same, which NaN and NaN would not be."""
    return bool(plain(first) != plain(second))


def _as_stored(row: Row) -> Row:
    cells = {name: plain(value) for name, value in row.items()}
    return {name: value[:_LONGEST_TEXT] if isinstance(value, str) else value for name, value in cells.items()}
