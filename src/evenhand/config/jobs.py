"""Each job's own options. A job sees nothing else of the config."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

from evenhand.config.keys import Config, GateSpec, RepairSpec, RunSpec, SearchLimits, SearchSpec, Setup
from evenhand.config.monitor import MonitorSpec
from evenhand.config.recording import RecordedOptions, recorded

DEFAULT_SAMPLES = 100_000
DEFAULT_PROOF_SECONDS = 60


@dataclass(frozen=True)
class JobOptions:
    """What every job that makes a result has."""

    setup: Setup
    run: RunSpec
    recorded: RecordedOptions  # all that the user set, for the result to repeat; nothing acts on these
    typed: str | None = field(default=None, kw_only=True)  # a command that repeats the run without any config


@dataclass(frozen=True)
class AuditOptions(JobOptions):
    search: SearchSpec
    gate: GateSpec
    max_gap: float | None  # only so that the job can say that it is not checked
    samples: int
    samples_are_default: bool
    max_queries: int | None

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            setup=config.part(Setup),
            run=config.part(RunSpec),
            recorded=recorded(config),
            search=config.part(SearchSpec),
            gate=config.part(GateSpec),
            max_gap=config.max_gap,
            samples=DEFAULT_SAMPLES if config.samples is None else config.samples,
            samples_are_default=config.samples is None,
            max_queries=config.max_queries,
        )


@dataclass(frozen=True)
class SearchOptions(JobOptions):
    search: SearchSpec
    max_queries: int | None

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            setup=config.part(Setup),
            run=config.part(RunSpec),
            recorded=recorded(config),
            search=config.part(SearchSpec),
            max_queries=config.max_queries,
        )


@dataclass(frozen=True)
class ProveOptions(JobOptions):
    time: float
    gate: GateSpec
    max_gap: float | None

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            setup=config.part(Setup),
            run=config.part(RunSpec),
            recorded=recorded(config),
            time=config.time or DEFAULT_PROOF_SECONDS,
            gate=config.part(GateSpec),
            max_gap=config.max_gap,
        )


@dataclass(frozen=True)
class RepairOptions(JobOptions):
    repair: RepairSpec
    search: SearchSpec
    samples: int | None
    prove: bool
    max_queries: int | None  # only so that the job can refuse it

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            setup=config.part(Setup),
            run=config.part(RunSpec),
            recorded=recorded(config),
            repair=config.part(RepairSpec),
            search=config.part(SearchSpec),
            samples=config.samples,
            prove=config.prove,
            max_queries=config.max_queries,
        )


@dataclass(frozen=True)
class ExplainOptions(JobOptions):
    row: object
    neurons: bool
    search_limits: SearchLimits

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(
            setup=config.part(Setup),
            run=config.part(RunSpec),
            recorded=recorded(config),
            row=config.row,
            neurons=config.neurons,
            search_limits=config.part(SearchLimits),
        )


@dataclass(frozen=True)
class MonitorOptions:
    setup: Setup
    monitor: MonitorSpec
    gate: GateSpec  # only for its limits on the impact ratio

    @classmethod
    def of(cls, config: Config) -> Self:
        return cls(setup=config.part(Setup), monitor=config.monitor, gate=config.part(GateSpec))
