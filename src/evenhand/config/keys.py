"""The config's top-level keys, grouped by the code that reads them. docs/reference.md describes each key."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Final, Literal, Self, TypeVar

from pydantic import field_validator

from evenhand.config.deciding import DecisionSpec
from evenhand.config.fields import AboveZero, Count, Name, Names, NotNegative, Positive, Section
from evenhand.config.http import HttpSpec
from evenhand.config.monitor import MonitorSpec
from evenhand.config.sections import AttributeLimits, ColumnSpec, GroupSpec, ReadSpec, TwinSpec

FORMAT: Final = 1

SeedKind = Literal["cluster", "random", "uniform", "fipser", "tway", "synthetic"]
OutputReading = Literal["labels", "probabilities", "logits", "values"]
Group = TypeVar("Group", bound=Section)


class Setup(DecisionSpec):
    """What is tested: the model, the data, the twins and the decision. Every job starts from one."""

    model: Any = None
    data: Any = None
    target: Name | None = None
    id: Name | None = None
    protected: Names = []
    demographics: Any = None
    weight: Name | None = None
    groups: dict[Name, GroupSpec] = {}
    min_group_rows: Positive = 30
    output: OutputReading | None = None
    inputs: Names | None = None
    prepare: Any = None
    columns: dict[Name, ColumnSpec] = {}
    twins: dict[Name, TwinSpec] = {}
    constraints: list[str] = []
    read: ReadSpec = ReadSpec()
    http: HttpSpec = HttpSpec()
    cache: Path | None = None
    seed: Count = 0
    jobs: Positive | None = None
    fast_path: bool = True
    device: str = "cpu"


class RunSpec(Section):
    """Where a job runs, and what it leaves behind."""

    cluster: str | None = None
    out: Path | None = None
    resume: bool = False
    redact: bool = False
    model_name: Name | None = None
    model_version: Name | None = None
    model_owner: Name | None = None


class SearchLimits(Section):
    """When a search stops. This is all that a user says about the searches within a repair or an explanation."""

    budget: Count | None = None
    time: AboveZero | None = None


class SearchSpec(SearchLimits):
    """Which search method runs, and how."""

    strategy: str = "frontier"
    seeds: SeedKind | None = None
    n_seeds: Positive | None = None
    set: dict[str, Any] = {}
    labels_only: bool = False
    realistic: bool | None = None
    synthesiser: Any = "trees"

    @field_validator("synthesiser")
    @classmethod
    def _can_synthesise(cls, given: Any) -> Any:
        if not hasattr(given, "sample") and given not in ("trees", "ctgan"):
            raise ValueError('give "trees", "ctgan", or a fitted object with sample(rows)')
        return given


class GateSpec(AttributeLimits):
    """The limits that an audit is held to, and the files in which CI gets the verdict."""

    limits: dict[Name, AttributeLimits] = {}
    accept: Names = []
    baseline: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None

    @property
    def has_limits(self) -> bool:
        general = (self.max_rate, self.max_flips, self.baseline, self.min_impact_ratio, self.max_indirect_rate)
        return bool(self.limits) or any(limit is not None for limit in general)


class RepairSpec(Section):
    """Which repairs are tried, and how they are judged."""

    method: Names = []
    holdout: Any = None
    train: Any = None
    rounds: Positive = 1
    max_accuracy_loss: NotNegative = 2


# pydantic lists the fields of the last base first, and results record the options in that order.
class Config(RepairSpec, SearchSpec, GateSpec, RunSpec, Setup):
    """Every key, since one file serves all jobs. A job takes its own options from here: see `config/jobs.py`."""

    format: Literal[1] = FORMAT
    samples: Count | None = None
    max_queries: Positive | None = None
    max_gap: NotNegative | None = None
    prove: bool = False
    row: Any = None
    neurons: bool = False
    monitor: MonitorSpec = MonitorSpec()

    _file: Path | None = None
    _out_is_from_file: bool = False

    @property
    def file(self) -> Path | None:
        """The config file that was read, if any."""
        return self._file

    @property
    def out_is_from_file(self) -> bool:
        return self._out_is_from_file

    def read_from(self, file: Path | None, *, gives_out: bool) -> Self:
        copy = self.model_copy()
        copy._file = file
        copy._out_is_from_file = gives_out
        return copy

    def changed(self, **changes: object) -> Self:
        return super().changed(**changes).read_from(self.file, gives_out=self.out_is_from_file and "out" not in changes)

    def part(self, group: type[Group]) -> Group:
        """One group of the keys, alone."""
        return group.model_validate({key: value for key, value in self.given().items() if key in group.model_fields})
