"""The contents of `result.json`, as types that mypy checks. This is the one definition of that stored format.

A release may add keys. It may not remove one or change its meaning, because saved results must keep opening.
"""

from typing import Any, Literal, NotRequired, TypeAlias

from pydantic import JsonValue
from typing_extensions import TypedDict

FORMAT = 1

Value: TypeAlias = Any
"""One of the user's cells or labels: text, a number, a boolean, or None where it is missing."""
Row: TypeAlias = dict[str, Value]
"""Cells by their column's name."""
Interval: TypeAlias = list[float]
"""The lower and the upper end. It has 95% confidence, unless a `confidence` stands beside it."""
Curve: TypeAlias = list[list[float]]
"""Points as [x, y], in order of x."""

Command: TypeAlias = Literal["audit", "search", "repair", "explain"]
GateVerdict: TypeAlias = Literal["passed", "undecided", "failed"]
LimitKind: TypeAlias = Literal["max_rate", "max_flips", "max_increase"]
OutputKind: TypeAlias = Literal["labels", "probabilities", "values"]
GroupMeasure: TypeAlias = Literal["approval", "accuracy", "true_positive_rate", "false_positive_rate", "mean_output"]
Direction: TypeAlias = Literal["better", "worse", "up", "down"]
"""Up or down the scale, where the options do not say which is better."""


# Rates


class Rate(TypedDict):
    tested: int
    flipped: int
    rate: float | None  # None if no row was tested
    interval: Interval


class LinkedRate(Rate):
    columns: list[str]  # those that changed with the attribute


class GroupFlips(Rate):
    """With a favourable label, also how many of the group would gain or lose it as a twin.

    Under bands or a tolerance, those two count the rows that a twin flips for the better, and for the worse.
    """

    group: str
    would_gain: NotRequired[int]
    would_lose: NotRequired[int]


class Change(TypedDict):
    """A rate against the baseline's. `began` and `ceased` count rows, where both audits had the same ones."""

    baseline: Rate
    difference: float
    began: NotRequired[int]
    ceased: NotRequired[int]
    interval: Interval


# The figures that stand beside an audit's rates. Each is measured by one file in `measure/figures/`.


class ScoreGaps(TypedDict):
    """A row's gap is the highest score among it and its twins, less the lowest."""

    mean: float
    p95: float
    max: float
    large: float  # the size from which a gap counts as large
    large_without_flip: int


class Move(TypedDict):
    """Of the `of` rows in one band, how many have a twin in another. A row may have twins in several."""

    band: str
    twin_band: str
    direction: Direction
    rows: int
    of: int


class Spread(TypedDict):
    mean: float
    p5: float
    p25: float
    median: float
    p75: float
    p95: float


class OutputChanges(TypedDict):
    """A row's change is the mean output of its twins, less its own."""

    group: str
    rows: int
    higher: int  # rows with a twin whose output is higher by more than the tolerance
    lower: int
    amount: Spread
    standard_error: float | None  # of the mean amount; None for a single row
    share: Spread | None  # of the row's own output, where that is not 0


class DecisionCount(TypedDict):
    decision: Value
    rows: int


class Approval(TypedDict):
    """What real rows get. Under a tolerance there are no decisions to count, and so there is `mean_output`."""

    rows: int
    sampled: bool  # the rows are a random few, as they are outside an audit
    rate: float | None  # None if no decision counts as approval
    approved: NotRequired[int]
    decisions: NotRequired[list[DecisionCount]]
    mean_output: NotRequired[float]


class OutputError(TypedDict):
    """Of the outputs against the true values: the root of the mean squared error, and the mean absolute error."""

    rows: int
    rmse: float
    mae: float


# One column's part in a hot spot. It is written as a call because `in` is a Python keyword.
Condition = TypedDict(
    "Condition",
    {
        "column": str,
        "in": NotRequired[list[Value]],
        "not_in": NotRequired[list[Value]],
        "at_least": NotRequired[float],
        "below": NotRequired[float],
    },
)


class HotSpot(TypedDict):
    """`confirmed` and `elsewhere` are rates on rows that were not used to find the spot."""

    protected: str
    conditions: list[Condition]
    share_of_rows: float
    share_of_flips: float
    confirmed: Rate
    elsewhere: Rate
    groups: list[GroupFlips]


class GroupRates(TypedDict):
    group: str
    rows: int
    approval: NotRequired[float | None]
    accuracy: NotRequired[float | None]
    true_positive_rate: NotRequired[float | None]
    false_positive_rate: NotRequired[float | None]
    mean_output: NotRequired[float | None]  # under a tolerance


class Gaps(TypedDict, total=False):
    """Each rate's largest value among the groups, less its smallest."""

    approval: float
    accuracy: float
    true_positive_rate: float
    false_positive_rate: float
    mean_output: float


class Groups(TypedDict):
    protected: list[str]
    groups: list[GroupRates]
    gaps: Gaps


class Quality(TypedDict):
    """The first three are None only in a repair whose outputs are judged by their error alone."""

    accuracy: float | None
    balanced_accuracy: float | None
    f1: float | None
    auc: float | None
    approval: float | None


class ProxyColumn(TypedDict):
    column: str
    auc: float


class Proxy(TypedDict):
    protected: str
    auc: float  # of all other columns together
    columns: list[ProxyColumn]


class EntryFigures(TypedDict, total=False):
    """Figures for one entry of `attributes`."""

    groups: list[GroupFlips]
    score_gaps: ScoreGaps
    cutoffs: Curve  # the flip rate by cut-off
    moves: list[Move]
    changes: list[OutputChanges]


class AuditFigures(TypedDict, total=False):
    """Figures for the audit as a whole. The report shows them in this order."""

    hot_spots: list[HotSpot]
    proxies: list[Proxy]
    groups: list[Groups]
    quality: Quality | None
    approval: Approval
    error: OutputError


# An audit and its gate


class Entry(EntryFigures):
    """The flip rates for one protected attribute, or for all of them together."""

    protected: list[str]
    rows: Rate
    domain: NotRequired[Rate]
    direct: NotRequired[Rate]  # with no linked column changed
    linked: NotRequired[LinkedRate]  # with the declared and the discovered links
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


# A search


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


# Repairs


class FreshSearch(TypedDict):
    findings: int
    budget: int


class AttributeGaps(Gaps):
    protected: list[str]


class GroupChanges(TypedDict):
    protected: str
    group: str
    rows: int
    changed: int
    gained: int
    lost: int


class ChangedDecisions(TypedDict):
    rows: int
    groups: list[GroupChanges]


class AgainstOriginal(TypedDict, total=False):
    changed: ChangedDecisions


class ForItsDecision(TypedDict, total=False):
    error: OutputError  # of a regressor, and of any output under a tolerance
    decision: "Decision"  # as it applies to this model, which has its own cut-off under `top`


class Assessment(Quality, AgainstOriginal, ForItsDecision):
    """A model's figures on the held-out rows."""

    flips: Rate
    direct: Rate
    linked: Rate
    domain: Rate | None
    search: FreshSearch
    gaps: list[AttributeGaps]


class AppliedRepair(Assessment):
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


# Explanations


class Answer(TypedDict):
    decision: Value
    score: float | None


class PersonsTwin(Answer):
    changed: Row
    differs: bool


class Person(Answer):
    id: Value
    row: Row
    flipped: bool
    twins: list[PersonsTwin]


class NeuronEffect(TypedDict):
    """`acd` is DICE's average causal difference: how much the neuron widens the scores of a finding's twins."""

    neuron: int
    acd: float
    held_out_acd: float
    clamp: Literal["on", "off"]
    value: float


class Mitigation(NeuronEffect):
    accuracy: float
    mean_bins: float
    still_flip: float
    chosen_bins: float


class Neurons(TypedDict):
    """Layers and neurons are counted from 1."""

    layer: int
    votes: list[int]
    sensitivity: float
    chosen_on: int
    judged_on: int
    accuracy: float
    mean_bins: float
    raising: list[NeuronEffect]
    lowering: list[NeuronEffect]
    mitigations: list[Mitigation]


# What every result records about the test itself


class Definition(TypedDict):
    """The values across which one protected attribute is compared."""

    compare: Literal["every", "listed", "grid", "window"]
    values: NotRequired[list[Value]]
    hidden_values: NotRequired[int]  # how many more were compared, which a redacted result does not name
    within: NotRequired[float]
    offsets: NotRequired[list[float]]
    links: NotRequired[dict[str, dict[str, Value] | str]]  # a text is a formula
    unit: NotRequired[Literal["years"]]  # of a date, whose twins keep the day and the month


class ColumnDomain(TypedDict):
    type: str
    values: NotRequired[list[Value]]
    min: NotRequired[Value]
    max: NotRequired[Value]


class Band(TypedDict):
    name: str
    edge: float | None  # the lower one; None for a lowest band that has none


class Decision(TypedDict):
    """`favourable` and `positive` are lists where they name several decisions. Under `bands`, they name bands."""

    kind: OutputKind
    classes: list[Value] | None
    favourable: Value
    threshold: float | None
    positive: Value  # the label that counts as approval
    tolerance: NotRequired[float | str]  # an amount, or a percentage such as "5%"
    bands: NotRequired[list[Band]]  # from the lowest
    top: NotRequired[float]  # then `threshold` is the cut-off that it gave
    noise: NotRequired[float]  # under `top`, a score this close to the cut-off ties with it
    lower_is_better: NotRequired[bool]
    scored: NotRequired[list[Value]]  # the classes whose probabilities add up to the score
    favourable_class: NotRequired[Value]  # under `bands` and `tolerance`
    labels: NotRequired[dict[str, str]]  # the names that people read, by label


class PrepareRecord(TypedDict):
    """The user's feature code."""

    name: str
    sha256: str | None  # of its module; None if it was given as an object
    padded: NotRequired[bool]  # each batch was given rows that hold every level


class ModelRecord(TypedDict):
    kind: str
    source: str | None
    sha256: str | None
    inputs: list[Value]  # with `prepare`, the raw columns
    prepare: NotRequired[PrepareRecord]
    fast_path: bool
    no_fast_path: NotRequired[str]  # why not, in a sentence


class DataRecord(TypedDict):
    source: str | None
    sha256: str | None
    rows: int
    array: bool


class BaselineRecord(TypedDict):
    paired: bool
    model: ModelRecord
    sha256: str | None


class Provenance(TypedDict):
    definition: dict[str, Definition]
    decision: Decision
    model: ModelRecord
    data: DataRecord
    columns: dict[str, ColumnDomain]
    redacted: bool
    settings: dict[str, JsonValue]
    reproduce: str
    evenhand: str


class WarningRecord(TypedDict):
    code: str  # one of `notices.MEANINGS`
    message: str


class Example(TypedDict):
    id: Value  # None for a generated row
    row: Row
    twin: Row  # only the cells that differ
    decision: Value
    twin_decision: Value
    score: float | None
    twin_score: float | None


# The whole file


class Sections(AuditFigures, total=False):
    """The part that a job writes. `command` says which keys are there."""

    # audit, which also has the figures above and may have a search
    attributes: list[Entry]
    queries: Queries
    baseline: BaselineRecord
    gate: Gate | None
    doubts: list[DoubtRecord]
    confirmed: Confirmation
    # search
    search: SearchFigures
    # repair, which also has proxies
    repairs: list[Repair]
    recommended: str | None
    original: Assessment
    refit: Assessment | None
    holdout: Holdout
    # explain
    person: Person
    neurons: Neurons


class Checksums(TypedDict, total=False):
    """Added when the result is saved."""

    files: dict[str, str]  # each other file's SHA-256
    sha256: str  # of this summary


class Summary(Sections, Provenance, Checksums):
    format: int
    command: Command
    complete: bool
    warnings: list[WarningRecord]
    examples: dict[str, list[Example]]  # by table: flips or findings
