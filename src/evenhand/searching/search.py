"""Runs a search method in fixed shards, and merges their findings in shard order."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from evenhand.config import Settings
from evenhand.errors import ConfigError
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.hashing import KeyTable
from evenhand.numerics.randomness import stream, subsample
from evenhand.oracle import Findings, Limits
from evenhand.progress import Progress
from evenhand.searching.inequality import inequality
from evenhand.searching.shards import Shard, ShardResult, cuts, run_shard
from evenhand.searching.table import FindingTable
from evenhand.strategies import STRATEGIES, build_method
from evenhand.strategies.method import Method
from evenhand.strategies.seeds.choice import SeedSources, choose_seeds
from evenhand.study.study import Study
from evenhand.study.targets import target_positions
from evenhand.values import plain
from evenhand.workers.executor import Executor

DEFAULT_BUDGET = 50_000
_DATA_ROWS = 50_000
_CURVE_POINTS = 50
_EXPECTED_AT_MOST = 1_000_000


def check_needs(settings: Settings, study: Study) -> None:
    strategy = settings.strategy
    labels_only = settings.labels_only
    if settings.seeds == "fipser" and (labels_only or study.subject.network is None):
        raise ConfigError(
            "FIPSER ranks seeds by a dense network's weights, which are not available here. Use --seeds cluster or "
            "random."
        )
    offers = {"labels"}
    if study.subject.gives_scores and not labels_only:
        offers |= {"scores", "gradients"}
        if study.subject.network is not None and len(study.subject.network.layers) > 1:
            offers.add("activations")
    if STRATEGIES[strategy].needs not in offers:
        reason = "--labels-only hides them" if labels_only else "this model does not give them"
        usable = ", ".join(name for name, method in STRATEGIES.items() if method.needs in offers)
        raise ConfigError(
            f"Strategy {strategy!r} needs {STRATEGIES[strategy].needs}, and {reason}. These can run: {usable}."
        )


@dataclass
class Search:
    """Grows shard by shard, so that an interrupted run still holds what it has found."""

    study: Study
    settings: Settings
    method: Method
    budget: int | None
    queries: int = 0  # may start with the set-up's, which count against the budget

    def __post_init__(self) -> None:
        expected = min((self.budget or 0) // 2, _EXPECTED_AT_MOST)
        self._keys = KeyTable(expected)
        self._cells = KeyTable(expected // 2)
        self._seeding = self.settings.seeds or self.method.seeding or ("random" if self.settings.n_seeds else None)
        self._per_seed = np.zeros(0, dtype=np.int64)
        self._spent: list[Array] = []
        self._figures: dict[str, Any] = {}
        self._gradients = 0
        self._seconds = 0.0
        self._stopped = False
        self._saturated = False
        self.test_rows: Rows | None = None  # a covering array, for export
        self.table = FindingTable(self.study)
        self.space = self.study.search_space(realistic=bool(self.settings.realistic))

    @property
    def found(self) -> int:
        return len(self._keys)

    def run(self, executor: Executor, progress: Progress) -> None:
        began = time.time()
        try:
            shards = self._shards(executor, began)
            watched = _Watched(self, executor, progress)
            for findings, *rest in executor.map(
                "search", watched, shards, in_python=not self.method.endless or bool(self.settings.jobs)
            ):
                finished = ShardResult(Findings(*findings), *rest)
                self._merge(finished)
                if finished.interruption is not None:
                    raise finished.interruption
                progress("Search", self.queries, self.budget or 0)
        finally:
            self._seconds = time.time() - began

    def _shards(self, executor: Executor, began: float) -> Iterator[Shard]:
        settings = self.settings
        method = self.method
        plan = self.study.plan
        rng = stream(settings.seed, "seeds")
        left = None if self.budget is None else self.budget - self.queries
        data = self.space.admit(plan.rows, rng) if plan.has_data else None
        targets = None if plan.target is None else target_positions(plan, plan.dataset.frame)
        seeds = self._seeds(SeedSources(self.study.subject, self.space, data, targets, rng, settings.synthesiser), left)
        self._per_seed = np.zeros(len(seeds), dtype=np.int64)
        self._given_seeds = len(seeds)
        some = subsample(len(plan.rows), _DATA_ROWS, rng)
        data, targets = (None if part is None else part[some] for part in (data, targets))
        deadline = None if settings.time is None else began + settings.time
        for number, (at, allowance) in enumerate(cuts(method, len(seeds), left)):
            limits = Limits(allowance, deadline, executor.halt)
            if limits.expired() or self._saturated:
                self._stopped |= not self._saturated
                return
            journalled = executor.checkpoint if executor.local and not self.study.subject.fast else None
            journal = None if journalled is None else journalled.journal(f"search-{number}")
            yield Shard(
                number, method, self.space, seeds[at], at.start, data, targets, limits, settings.labels_only, journal
            )

    def _seeds(self, material: SeedSources, left: int | None) -> Rows:
        if not self._seeding:
            return np.empty((0, len(self.space.schema)))
        count = self.settings.n_seeds or self.method.seed_count
        if left is not None and self.settings.n_seeds is None:
            gradient_cost = 0 if self.study.subject.differentiable else len(self.space.free)
            count = max(1, min(count, left // self.method.seed_cost(self.space, gradient_cost)))
        return choose_seeds(self._seeding, count, material)

    def _merge(self, finished: ShardResult) -> None:
        self.study.subject.rule.labels.update(finished.labels)
        findings = finished.findings
        if len(fresh := np.flatnonzero(self._keys.add(findings.keys)[1])) < len(findings.keys):
            findings = findings.take(fresh)
        # Seeds that a method drew by itself are numbered on from the given ones, as far as they led anywhere.
        own = findings.origins >= self._given_seeds
        drawn = np.bincount(findings.origins[own]) > 0
        findings.origins[own] = len(self._per_seed) + np.cumsum(drawn)[findings.origins[own]] - 1
        self._per_seed = np.append(self._per_seed, np.zeros(drawn.sum(), dtype=np.int64))
        self.table.append(findings)
        self._cells.add(self.space.cells(findings.rows))
        self._per_seed += np.bincount(findings.origins[findings.origins >= 0], minlength=len(self._per_seed))
        self._spent.append(findings.spent + self.queries)
        self.queries += finished.queries
        self._gradients += finished.gradients
        self.test_rows = finished.figures.pop("test_rows", self.test_rows)
        self._figures = finished.figures | self._figures
        self._stopped |= finished.stopped
        self._saturated = self.method.endless and not finished.stopped and self.budget is None

    def summary(self) -> dict[str, Any]:
        marks = np.unique(np.linspace(0, self.queries, _CURVE_POINTS + 1).astype(np.int64))
        spent = np.concatenate([np.empty(0), *self._spent])
        parameters = dataclasses.asdict(self.method)
        return {
            "strategy": self.settings.strategy,
            "findings": self.found,
            "cells": len(self._cells),
            "queries": self.queries,
            "productive_seeds": int(np.count_nonzero(self._per_seed)),
            "seconds": self._seconds,
            "gradients": self._gradients,
            "budget": self.budget,
            "stopped_by": "limit" if self._stopped else "method",
            "parameters": {name: "inf" if value == np.inf else plain(value) for name, value in parameters.items()},
            "labels_only": self.settings.labels_only,
            "realistic": self.space.plausible is not None,
            "constraints": self.settings.constraints,
            "seeding": self._seeding,
            "seeds": len(self._per_seed),
            "curve": np.column_stack([marks, np.searchsorted(spent, marks, "right")]).tolist(),
            **(inequality(self._per_seed) if self._per_seed.any() else {}),
            **self._figures,
        }


class _Watched:
    """Runs a shard, and reports progress from within it where it runs in this thread."""

    def __init__(self, search: Search, executor: Executor, progress: Progress) -> None:
        self._search = search
        self._executor = executor
        self._progress = progress

    def __call__(self, study: Study, shard: Shard) -> ShardResult:
        def watch(queries: int) -> None:
            self._progress("Search", self._search.queries + queries, self._search.budget or 0)

        return run_shard(study, shard, watch if self._executor.runs_here else None)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (run_shard,)


def fresh_findings(
    study: Study,
    strategy: str,
    budget: int | None,
    progress: Progress,
    *,
    parameters: dict[str, Any],
    seeds: int | None = None,
) -> Rows:
    """The encoded findings of a search that another job runs for its own ends."""
    choices = {
        "strategy": strategy,
        "seeds": None,
        "n_seeds": None if budget else seeds,
        "labels_only": False,
        "realistic": False,
    }
    search = Search(study, study.plan.settings.model_copy(update=choices), build_method(strategy, parameters), budget)
    search.run(Executor(study, alone=True), progress)
    return np.vstack([part.rows for part in search.table.spool])
