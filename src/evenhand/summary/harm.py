"""Under which protected value the same people fare worse."""

from typing import NotRequired

from typing_extensions import TypedDict


class Contrast(TypedDict):
    """Two values of one attribute, compared within each person who flips. The difference is beyond chance."""

    worse: str
    better: str
    agreeing: int  # people who fare better with the value `better`
    opposing: int  # people who fare better with the value `worse`
    weighted_shares: NotRequired[list[float]]  # those two counts, as shares of all who flip


class Reversal(TypedDict):
    """The same two values, where direct and linked twins put them in opposite orders."""

    direct: Contrast
    linked: Contrast


class Harm(TypedDict, total=False):
    harmed: str | None  # the value with which people clearly fare worse than with each other one
    contrast: Contrast  # of the value with which they fare worst, and a clearly better one
    maybe_harmed: list[str]  # with a `contrast` but no `harmed`: the values of which any may be the worst
