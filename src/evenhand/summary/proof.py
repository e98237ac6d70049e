"""What a proof found and proved."""

from __future__ import annotations

from typing import Literal, NotRequired

from typing_extensions import TypedDict

ProofVerdict = Literal["none", "exists", "unknown"]
GapUnit = Literal[
    "log-odds", "probability", "output", "log of the output", "log of 1 + the output", "root of the output"
]


class RealGap(TypedDict):
    gap: float
    rows: int


class Milestone(TypedDict):
    seconds: float
    lower: float
    upper: float
    found: float
    bound: float
