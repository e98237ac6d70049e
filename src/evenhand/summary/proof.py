"""What a proof found and proved. A gap is in the unit in which the model adds up."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import Example, Interval

ProofVerdict = Literal["none", "exists", "unknown"]
GapUnit = Literal[
    "log-odds", "probability", "output", "log of the output", "log of 1 + the output", "root of the output"
]
ProofMethod = Literal[
    "bounds",  # on every part of the domain
    "not-given",  # the model is not given any column that twins change
    "overwritten",  # a repaired model overwrites all that twins change
]
Ending = Literal["finished", "time", "interrupted"]


class RealGaps(TypedDict):
    rows: int  # the real rows that were tried with their twins
    largest: float
    protected: int  # those whose score lies outside every range of `Gap.at_risk`


class Gap(TypedDict):
    found: float
    bound: float
    unit: GapUnit
    exact: bool  # whether the two differ only by rounding
    at_risk: list[Interval]  # for each cut-off, the scores that lie within the bound of it
    real: NotRequired[RealGaps]
    witness: NotRequired[Example]  # the pair with the gap that was found


class RateBounds(TypedDict):
    lower: float
    upper: float


class Milestone(RateBounds):
    """The figures at some moment of the run."""

    seconds: float
    found: float
    bound: float


class Proof(TypedDict):
    protected: list[str]
    verdict: ProofVerdict
    witness: NotRequired[Example]  # a pair that flips
    method: ProofMethod
    gap: Gap
    rate: RateBounds
    ending: Ending
    seconds: float
    boxes: int  # how many were bounded
    milestones: list[Milestone]
