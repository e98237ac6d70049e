"""An audit's rates for each attribute, its gate and its checks on itself."""

from typing import NotRequired

from typing_extensions import TypedDict

from evenhand.summary.basics import GateVerdict, Interval, LimitKind
from evenhand.summary.figures import EntryFigures
from evenhand.summary.indirect import Indirect
from evenhand.summary.rates import Change, LinkedRate, Rate


class Entry(EntryFigures):
    """The flip rates for one protected attribute, or for all of them together."""

    protected: list[str]
    rows: Rate
    domain: NotRequired[Rate]
    direct: NotRequired[Rate]  # with no linked column changed
    linked: NotRequired[LinkedRate]  # with the declared and the discovered links
    indirect: NotRequired[Indirect]  # with the columns under `shifts` moved too
    change: NotRequired[Change]


class GateCheck(TypedDict):
    protected: list[str]
    check: LimitKind
    limit: float
    value: float | None
    interval: NotRequired[Interval]
    verdict: GateVerdict
    rows_needed: NotRequired[int | None]  # to settle an undecided check; None if no number would


class Gate(TypedDict):
    verdict: GateVerdict
    doubt: str | None  # why no check can pass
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
