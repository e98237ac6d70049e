"""An audit's rates for each attribute, its gate and its checks on itself."""

from typing import Final, NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import GateVerdict, LimitKind
from evenhand.summary.drivers import Interactions
from evenhand.summary.figures import EntryFigures
from evenhand.summary.harm import Reversal
from evenhand.summary.impact import OpenInterval
from evenhand.summary.indirect import Indirect
from evenhand.summary.proof import ProofVerdict
from evenhand.summary.rates import Change, LinkedRate, Rate

FLIP_LIMITS: Final = ("max_rate", "max_flips", "max_increase")
"""The limits that count flips with ordinary twins. Every doubt concerns these."""


class Entry(EntryFigures):
    """The flip rates for one protected attribute, or for all of them together."""

    protected: list[str]
    rows: Rate
    domain: NotRequired[Rate]
    direct: NotRequired[Rate]  # with no linked column changed
    linked: NotRequired[LinkedRate]  # with the declared and the discovered links
    reversal: NotRequired[Reversal]
    indirect: NotRequired[Indirect]  # with the columns under `shifts` moved too
    interactions: NotRequired[Interactions]
    change: NotRequired[Change]


class GateCheck(TypedDict):
    protected: list[str]
    check: LimitKind
    limit: float
    value: float | None
    interval: NotRequired[OpenInterval]
    verdict: GateVerdict
    rows_needed: NotRequired[int | None]  # to settle an undecided check; None if no number would
    weighted: NotRequired[bool]
    reason: NotRequired[str]  # why a limit on impact or on the indirect rate cannot pass, whatever the number of rows
    proof: NotRequired[ProofVerdict]  # if a proof is what was checked; then `interval` holds proven bounds
    # The rest are for an impact ratio: see `Impact`.
    group: NotRequired[str]
    reference: NotRequired[str]
    linear: NotRequired[float | None]
    against_highest: NotRequired[float]
    small_groups: NotRequired[int]
    without_group: NotRequired[int]
    assumed: NotRequired[str]


class Gate(TypedDict):
    verdict: GateVerdict
    doubt: str | None  # the first standing doubt that concerns a check
    checks: list[GateCheck]


class DoubtRecord(TypedDict):
    name: str  # as `accept` lists it: the code, and for most doubts a colon and a column
    code: str
    reason: str
    mend: str | None  # a config line that removes the cause
    section: str | None  # the config's section in which that line belongs
    accepted: bool


class Confirmation(TypedDict):
    """How many answers of each kind the model was asked for again, and repeated."""

    flips: int
    findings: int
    rows: int


class Queries(TypedDict):
    planned: int
    spent: int
    checks: NotRequired[int]  # the part of `spent` that went on checking the test itself
    drivers: NotRequired[int]  # the part that went on explaining direct and linked flips
