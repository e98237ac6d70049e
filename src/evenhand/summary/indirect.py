"""What indirect twins show about one attribute."""

from typing import NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import Example
from evenhand.summary.rates import Driver, GroupFlips, Rate


class Moved(TypedDict):
    column: str
    share: float  # of the tested people: those with a twin that holds another value in it


class LeftOut(TypedDict):
    """How many people have no indirect twin, by cause."""

    no_counterpart: int  # no other group has people with their held columns
    small_group: int
    no_group: int  # their protected value is missing
    given_away_by: list[str]  # the held columns that by themselves leave many without a counterpart


class Indirect(Rate):
    """Real rows against their indirect twins. The interval includes the fitting."""

    floor: float  # the rate that the same method gives when the groups are shuffled, given the held columns
    within_floor: bool  # the interval reaches down to the floor
    drivers: list[Driver]
    shifts: list[str]
    held: list[str]
    unread: list[str]  # the shifts that the model does not take as input
    moved: list[Moved]
    groups: list[GroupFlips]
    harmed: str | None  # the group that the flips go against, if they clearly do
    left_out: LeftOut
    sampled: bool  # the data is large, and the figures are those of a sample
    examples: NotRequired[list[Example]]
    unsettled: NotRequired[str]  # why no limit on this rate can pass; completes "It cannot pass, because ..."
