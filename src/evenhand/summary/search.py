"""What a search reports."""

from typing import Literal, NotRequired

from pydantic import JsonValue
from typing_extensions import TypedDict

from evenhand.summary.basics import Curve, Interval


class Estimate(TypedDict):
    rate: float
    tested: int
    interval: Interval
    confidence: float


class SubsetEstimate(Estimate):
    protected: list[str]


class GroupScore(TypedDict):
    score: float
    groups: int
    least_tested: int


class ThemisFigures(TypedDict, total=False):
    """A score is absent if the search stopped before it was reached."""

    causal: Estimate
    group: GroupScore
    subsets: list[SubsetEstimate]


class TupleCounts(TypedDict):
    covered: int
    feasible: int
    infeasible: int


class MinedRuleFigures(TypedDict):
    rule: NotRequired[str]  # absent if redacted
    confidence: float
    support: float
    excluded: int
    applied: bool


class Violations(TypedDict):
    protected: list[str]
    violations: int


class TWayFigures(TypedDict):
    strength: int
    tests: int
    coverage: float
    tuples: TupleCounts
    invalid_rows: int
    bins: dict[str, list[str]]  # empty if redacted
    mined_from: int
    mined: list[MinedRuleFigures]
    run: int
    implausible: int
    without_twin: int
    violations: int
    by_attributes: list[Violations]
    alone: dict[str, int]


class MethodFigures(TypedDict, total=False):
    """What a search method reports beyond its findings, under its own name."""

    themis: ThemisFigures
    tway: TWayFigures


class Inequality(TypedDict, total=False):
    """How unevenly the findings are shared among the seeds. It is absent if no seed led to one."""

    findings_per_seed: list[int]
    lorenz: Curve
    gini: float


class SearchFigures(MethodFigures, Inequality):
    strategy: str
    findings: int
    cells: int
    queries: int
    productive_seeds: int
    seconds: float
    gradients: int
    budget: int | None
    stopped_by: Literal["limit", "method"]
    parameters: dict[str, JsonValue]
    labels_only: bool
    realistic: bool
    constraints: list[str]
    seeding: str | None
    seeds: int
    curve: Curve  # findings by queries
