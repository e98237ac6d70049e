"""Runs a search method in fixed shards, and merges their findings in shard order."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from evenhand.config import SearchSpec
from evenhand.numerics.arrays import Array, Rows, ranked
from evenhand.numerics.keys import KeySet
from evenhand.numerics.randomness import stream, subsample
from evenhand.oracle import Findings, Limits
from evenhand.progress import Progress
from evenhand.searching.inequality import inequality
from evenhand.searching.shards import Shard, ShardFigures, ShardResult, cuts, run_shard
from evenhand.searching.table import FindingTable
from evenhand.strategies import build_method
from evenhand.strategies.method import Method
from evenhand.strategies.seeds.choice import SeedSources, choose_seeds
from evenhand.study.study import Study
from evenhand.study.targets import target_positions
from evenhand.summary.basics import Curve
from evenhand.summary.search import MethodFigures, SearchFigures
from evenhand.tables.spreadsheet import as_csv
from evenhand.values import plain
from evenhand.workers.executor import Executor, Work

SEARCH = "Search"  # in reports of progress
DEFAULT_BUDGET = 50_000
_DATA_ROWS = 50_000  # the most real rows that each shard is sent
_CURVE_POINTS = 50
_MOST_KEYS_RESERVED = 1_000_000


class Search:
    """Grows shard by shard, so that an interrupted run still holds what it has found.

    `spec.budget` is the limit as it stands, with None for no limit. `spent` queries already count against it.
    """

    def __init__(self, study: Study, spec: SearchSpec, method: Method, spent: int = 0) -> None:
        self._study = study
        self._spec = spec
        self._method = method
        self._space = study.search_space(realistic=bool(spec.realistic))
        self._seeding = spec.seeds or method.seeding or ("random" if spec.n_seeds else None)

        self.queries = spent
        self.table = FindingTable(study)
        self._test_rows: Rows | None = None  # a covering array, for export

        expected = min((spec.budget or 0) // 2, _MOST_KEYS_RESERVED)  # a finding costs at least two queries
        self._keys = KeySet(expected)
        self._cells = KeySet(expected // 2)
        self._given_seeds = 0
        self._findings_per_seed = np.zeros(0, dtype=np.int64)
        self._queries_at_findings: list[Array] = []
        self._figures: MethodFigures = {}
        self._gradients = 0
        self._seconds = 0.0
        self._reached_limit = False
        self._ran_dry = False  # an endless method ended by itself, so further shards would find nothing new

    @property
    def found(self) -> int:
        return len(self._keys)

    def run(self, executor: Executor, progress: Progress) -> None:
        def show(queries_in_shard: int) -> None:
            progress(SEARCH, self.queries + queries_in_shard, self._spec.budget or 0)

        work = Work(
            "search",
            run_shard,
            restore=ShardResult.restored,
            run_here=partial(run_shard, watch=show),
            # An endless method gains a little from threads, and more from the processes that `jobs` asks for.
            mostly_python=not self._method.endless or self._study.plan.setup.jobs is not None,
            was_cut_short=ShardResult.was_cut_short,
        )
        began = time.time()
        deadline = None if self._spec.time is None else began + self._spec.time
        try:
            for finished in executor.map(work, self._shards(executor, deadline)):
                self._merge(finished)
                if finished.interruption is not None:
                    raise finished.interruption
                show(0)
        finally:
            self._seconds = time.time() - began

    def _shards(self, executor: Executor, deadline: float | None) -> Iterator[Shard]:
        plan = self._study.plan
        rng = stream(plan.setup.seed, "seeds")
        budget_left = None if self._spec.budget is None else self._spec.budget - self.queries
        data = self._space.admit(plan.rows, rng) if plan.has_data else None
        targets = None if plan.target is None else target_positions(plan, plan.dataset.frame)
        sources = SeedSources(self._study.subject, self._space, data, targets, rng, self._spec.synthesiser)
        seeds = self._choose_seeds(sources, budget_left)
        self._given_seeds = len(seeds)
        self._findings_per_seed = np.zeros(len(seeds), dtype=np.int64)

        sent = subsample(len(plan.rows), _DATA_ROWS, rng)
        data = None if data is None else data[sent]
        targets = None if targets is None else targets[sent]
        # A fast path repeats a shard sooner than it could write a journal, and a cluster cannot reach the file.
        journals = executor.checkpoint if executor.on_this_machine and not self._study.subject.fast else None
        for number, (own_seeds, allowance) in enumerate(cuts(self._method, len(seeds), budget_left)):
            limits = Limits(allowance, deadline, executor.halt)
            if self._ran_dry:
                return
            if limits.expired():
                self._reached_limit = True
                return
            yield Shard(
                number=number,
                method=self._method,
                space=self._space,
                seeds=seeds[own_seeds],
                first_seed=own_seeds.start,
                data=data,
                targets=targets,
                limits=limits,
                labels_only=self._spec.labels_only,
                journal=None if journals is None else journals.journal(f"search-{number}"),
            )

    def _choose_seeds(self, sources: SeedSources, budget: int | None) -> Rows:
        if not self._seeding:
            return np.empty((0, len(self._space.schema)))
        count = self._spec.n_seeds or self._method.seed_count
        if budget is not None and self._spec.n_seeds is None:
            gradient_cost = 0 if self._study.subject.differentiable else len(self._space.free)
            affordable = budget // self._method.seed_cost(self._space, gradient_cost)
            count = max(1, min(count, affordable))
        return choose_seeds(self._seeding, count, sources)

    def _merge(self, finished: ShardResult) -> None:
        self._study.rule.learn(finished.labels)
        findings = self._only_new(finished.findings)
        self._credit_seeds(findings)
        self.table.append(findings)
        self._cells.add(self._space.cells(findings.rows))
        self._queries_at_findings.append(findings.spent + self.queries)
        self.queries += finished.queries
        self._gradients += finished.gradients
        self._keep_figures(finished.figures)
        self._reached_limit |= finished.stopped
        self._ran_dry = self._method.endless and not finished.stopped and self._spec.budget is None

    def _only_new(self, findings: Findings) -> Findings:
        """Shards do not share a cache, so two of them can make the same finding."""
        is_new = self._keys.add(findings.keys)
        return findings if is_new.all() else findings.take(np.flatnonzero(is_new))

    def _credit_seeds(self, findings: Findings) -> None:
        """Counts each finding towards its seed.

        A method may also draw seeds of its own, which every shard numbers from the end of the given ones. Those that
        led to a finding are renumbered here, to follow the seeds that are already counted.
        """
        origins = findings.origins
        from_own_seed = origins >= self._given_seeds
        productive, rank = ranked(origins[from_own_seed])
        origins[from_own_seed] = len(self._findings_per_seed) + rank
        self._findings_per_seed = np.append(self._findings_per_seed, np.zeros(len(productive), dtype=np.int64))
        self._findings_per_seed += np.bincount(origins[origins >= 0], minlength=len(self._findings_per_seed))

    def _keep_figures(self, figures: ShardFigures) -> None:
        """Where several shards report the same figure, the first one's stands."""
        self._test_rows = figures.pop("test_rows", self._test_rows)
        reported: MethodFigures = figures
        self._figures = {**reported, **self._figures}

    def summary(self) -> SearchFigures:
        parameters = dataclasses.asdict(self._method)
        return {
            "strategy": self._spec.strategy,
            "findings": self.found,
            "cells": len(self._cells),
            "queries": self.queries,
            "productive_seeds": int(np.count_nonzero(self._findings_per_seed)),
            "seconds": self._seconds,
            "gradients": self._gradients,
            "budget": self._spec.budget,
            "stopped_by": "limit" if self._reached_limit else "method",
            "parameters": {name: "inf" if value == np.inf else plain(value) for name, value in parameters.items()},
            "labels_only": self._spec.labels_only,
            "realistic": self._space.plausible is not None,
            "constraints": self._study.plan.setup.constraints,
            "seeding": self._seeding,
            "seeds": len(self._findings_per_seed),
            "curve": self._curve(),
            **inequality(self._findings_per_seed),
            **self._figures,
        }

    def files(self) -> dict[str, bytes]:
        """What the result folder gets besides the findings."""
        if self._test_rows is None:
            return {}
        plan = self._study.plan
        return {"tests.csv": as_csv([plan.schema.decode(self._test_rows, plan.inputs)])}

    def _curve(self) -> Curve:
        marks = np.unique(np.linspace(0, self.queries, _CURVE_POINTS + 1).astype(np.int64))
        queries_at_findings = np.concatenate([np.empty(0), *self._queries_at_findings])
        found_by_then = np.searchsorted(queries_at_findings, marks, "right")
        curve: Curve = np.column_stack([marks, found_by_then]).tolist()
        return curve


def fresh_findings(study: Study, spec: SearchSpec, progress: Progress) -> Rows:
    """The encoded findings of a search that another job runs for its own ends."""
    search = Search(study, spec, build_method(spec.strategy, spec.set))
    search.run(Executor(study), progress)
    return search.table.encoded_rows()
