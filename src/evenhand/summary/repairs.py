"""Repairs, and how each did on the held-out rows."""

from typing import Literal, TypeAlias

from typing_extensions import TypedDict

from evenhand.summary.figures import Gaps, OutputError, Quality
from evenhand.summary.provenance import Decision
from evenhand.summary.rates import Rate


class FreshSearch(TypedDict):
    findings: int
    budget: int


class AttributeGaps(Gaps):
    protected: list[str]


class GroupChanges(TypedDict):
    protected: str
    group: str
    rows: int
    changed: int
    gained: int
    lost: int


class ChangedDecisions(TypedDict):
    rows: int
    groups: list[GroupChanges]


class AgainstOriginal(TypedDict, total=False):
    changed: ChangedDecisions


class ForItsDecision(TypedDict, total=False):
    error: OutputError  # of a regressor, and of any output under a tolerance
    decision: Decision  # as it applies to this model, which has its own cut-off under `top`


class Assessment(Quality, AgainstOriginal, ForItsDecision):
    """A model's figures on the held-out rows."""

    flips: Rate
    direct: Rate
    linked: Rate
    domain: Rate | None
    search: FreshSearch
    gaps: list[AttributeGaps]


class AppliedRepair(Assessment):
    method: str
    model: str  # its file in the result folder
    accepted: bool
    applies: Literal[True]
    reason: str | None  # why it is rejected
    note: str | None
    judged_against: Literal["original", "refit"]
    accuracy_loss: float | None  # in points
    error_rise: float | None  # in per cent of the RMSE
    needs_protected: bool


class SkippedRepair(TypedDict):
    method: str
    model: None
    accepted: Literal[False]
    applies: Literal[False]
    reason: str


Repair: TypeAlias = AppliedRepair | SkippedRepair


class Holdout(TypedDict):
    rows: int
    training_rows: int
    split: bool  # whether evenhand split these rows off the data
