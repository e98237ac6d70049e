"""The keys at the top of the file."""

from typing_extensions import TypedDict

from evenhand.summary.audit import Confirmation, DoubtRecord, Entry, Gate, Queries
from evenhand.summary.basics import Command, Example
from evenhand.summary.explanations import Neurons, Person
from evenhand.summary.figures import AuditFigures
from evenhand.summary.proof import Proof
from evenhand.summary.provenance import BaselineRecord, Provenance, WarningRecord
from evenhand.summary.repairs import Assessment, Holdout, Repair
from evenhand.summary.search import SearchFigures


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
    # prove, which also has a gate and doubts; and a repair that was asked to prove its recommendation
    proof: Proof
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
