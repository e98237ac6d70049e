"""Repairs, and how each did on the held-out rows."""

from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

from evenhand.summary.figures import Gaps, OutputError, Quality
from evenhand.summary.impact import OpenInterval
from evenhand.summary.provenance import Decision
from evenhand.summary.rates import Rate

RankedBy: TypeAlias = Literal["indirect", "gap"]
"""How `drop` finds its drivers: by their share of the indirect rate, or without `shifts` by the groups' gap."""


class FreshSearch(TypedDict):
    findings: int
    budget: int


class AttributeGaps(Gaps):
    protected: list[str]


class GroupChanges(TypedDict):
    """Where no favourable decision is named, `gained` counts changes to `Decision.positive`, or up the scale."""

    protected: str
    group: str
    rows: int
    changed: int
    gained: int
    lost: int


class ChangedDecisions(TypedDict):
    rows: int
    groups: list[GroupChanges]


class IndirectRate(Rate):
    floor: float
    within_floor: bool
    unsettled: NotRequired[str]


class Disparity(TypedDict):
    """For one attribute, the figures that a model without flips can still fail."""

    protected: str
    indirect: NotRequired[IndirectRate]  # where it has `shifts`
    impact_ratio: float | None  # the lowest among the groups
    impact_interval: NotRequired[OpenInterval]
    group: NotRequired[str]  # the one with that ratio
    reference: NotRequired[str | None]
    unsettled: NotRequired[str]  # why there is no ratio, although some decision counts as approval


class Performance(Quality):
    """A model's figures on the held-out rows, apart from its flips."""

    gaps: list[AttributeGaps]
    decision: NotRequired[Decision]  # as it applies to this model, which has its own cut-off under `top`
    error: NotRequired[OutputError]  # of a regressor, and of any output under a tolerance
    disparities: NotRequired[list[Disparity]]  # in a run that includes `drop`


class Step(Performance):
    """One of the models that `drop` has tried."""

    dropped: list[str]  # in this step and the earlier ones
    offset: float | None  # added to its log-odds or its output, so that it approves as many rows as the original
    accuracy_loss: float | None
    error_rise: float | None
    accepted: bool
    chosen: bool  # it is the one that was saved


class TradeOff(TypedDict, total=False):
    ranked_by: RankedBy
    steps: list[Step]


class Assessment(Performance):
    """A model's figures on the held-out rows."""

    flips: Rate
    direct: Rate
    linked: Rate
    domain: Rate | None
    search: FreshSearch
    blind: NotRequired[Literal["no-input", "no-effect"]]  # of the original, if it has no use for the protected values
    changed: NotRequired[ChangedDecisions]  # against the original


class AppliedRepair(Assessment, TradeOff):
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
    weighted: NotRequired[bool]
    unread: NotRequired[list[str]]  # the attributes that reach the model neither themselves nor through a link
