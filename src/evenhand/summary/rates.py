"""Flip rates."""

from typing import NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import Interval


class Rate(TypedDict):
    """`tested` and `flipped` count rows. With sample weights, `rate` and `interval` are weighted."""

    tested: int
    flipped: int
    rate: float | None  # None if no row was tested
    interval: Interval
    effective_rows: NotRequired[float]  # with weights: so many rows of equal weight would say as much


class Driver(TypedDict):
    """A column's part in some flips. A list's shares add up to 1; one that works against the flips is below 0."""

    column: str
    share: float


class LinkedRate(Rate):
    columns: list[str]  # those that changed with the attribute
    drivers: NotRequired[list[Driver]]  # the protected column's share of the flips, and each link's


class GroupFlips(Rate):
    """With a favourable label, also how many of the group would gain or lose it as a twin.

    Under bands or a tolerance, those two count the rows that a twin flips for the better, and for the worse.
    """

    group: str
    would_gain: NotRequired[int]
    would_lose: NotRequired[int]
    gain_rate: NotRequired[float | None]  # with weights: the weighted share that `would_gain`


class Change(TypedDict):
    """A rate against the baseline's. `began` and `ceased` count rows, where both audits had the same ones."""

    baseline: Rate
    difference: float
    began: NotRequired[int]
    ceased: NotRequired[int]
    interval: Interval
