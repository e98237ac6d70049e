"""How often each group is approved, beside a reference group. docs/impact.md defines the figures."""

from typing import Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict

OpenInterval: TypeAlias = list[float | None]
"""The lower and the upper end, with 95% confidence. The upper one is None where the rows set no bound."""


class GroupImpact(TypedDict):
    group: str
    rows: int  # where the groups are estimated, the number to be expected
    decides: bool  # False for a small group, and for the rows without a group
    approval: float | None
    ratio: float | None  # of its approval to the reference's
    interval: OpenInterval | None  # on the ratio. Where the groups are estimated, it spans both estimates.
    effective_rows: NotRequired[float]  # with weights or probabilities
    beats_median: NotRequired[float | None]  # the share whose score is on `median_side` of the median of all rows
    linear_approval: NotRequired[float | None]  # where the groups are estimated: by regression on the probabilities
    linear_ratio: NotRequired[float | None]


class Ratio(TypedDict):
    ratio: float | None
    interval: OpenInterval


class LowestRatio(TypedDict):
    """Among the groups that decide. The interval allows for their number, and for the choice of the reference."""

    group: str
    ratio: float
    interval: OpenInterval
    linear: NotRequired[Ratio]  # where the groups are estimated; `interval` spans this one's
    against_highest: NotRequired[float]  # where the named reference is not the group with the highest approval


class Impact(TypedDict):
    groups: list[GroupImpact]
    reference: str | None
    named_reference: bool  # otherwise it is the group with the highest approval
    min_group_rows: int
    small_groups: int  # how many have fewer rows than that
    without_group: int  # rows
    lowest: LowestRatio | None
    unsettled: NotRequired[str]  # why there is no `lowest`; completes "It cannot pass, because ..."
    assumed: NotRequired[str]  # what counts as approval, if no option says which decision is favourable
    other_way: NotRequired[Ratio]  # where that is a guess: the lowest ratio if people want the other end
    by_lot: NotRequired[Ratio]  # where ties select more rows than `top` asks for: the lowest ratio if they draw lots
    median_side: NotRequired[Literal["above", "below"]]
    weighted: NotRequired[bool]
    estimated: NotRequired[bool]  # the groups are known only by probabilities
