"""The flip rate among uniform rows of the domain, measured in shards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Grid, Twins
from evenhand.measure.flips import block_rows, row_results
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.progress import Progress
from evenhand.study.decisions import Answers
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.study import Study
from evenhand.study.subject import Subject, slices
from evenhand.study.verdicts import differs, judge
from evenhand.summary import Rate
from evenhand.workers.executor import Executor, Work

_SHARD_ROWS = 10_000


class _Shard(NamedTuple):
    number: int
    rows: int


class _Counts(NamedTuple):
    """Checkpoints hold these fields in this order."""

    flipped: Array  # by entry
    asked: int


@dataclass
class DomainRows:
    """Grows shard by shard, so that an interrupted run still holds what it has measured."""

    flipped: Array | None = None  # by entry
    tested: int = 0
    queries: int = 0

    def measure(self, study: Study, samples: int, executor: Executor, progress: Progress) -> None:
        starts = range(0, samples, _SHARD_ROWS)
        shards = [_Shard(number, min(_SHARD_ROWS, samples - start)) for number, start in enumerate(starts)]
        work = Work("domain", _measure_shard, restore=_Counts._make)
        for shard, counts in zip(shards, executor.map(work, shards), strict=True):
            self.flipped = counts.flipped if self.flipped is None else self.flipped + counts.flipped
            self.tested += shard.rows
            self.queries += counts.asked * study.subject.cost
            progress("Domain", self.tested, samples)

    def rate(self, entry: int) -> Rate | None:
        return None if self.flipped is None else rate(self.flipped[entry], self.tested)


def _measure_shard(study: Study, shard: _Shard) -> _Counts:
    twins = study.plan.twins
    rows = study.space.sample(shard.rows, stream(study.plan.setup.seed, "domain", shard.number))
    blocks = slices(shard.rows, block_rows(study.subject, twins))
    count = _count_changes if isinstance(study.rule, ToleranceRule) else _count_flips
    counted = [count(study.subject, twins, rows[block]) for block in blocks]
    return _Counts(np.sum([counts.flipped for counts in counted], axis=0), sum(counts.asked for counts in counted))


def _count_changes(subject: Subject, twins: Twins, rows: Rows) -> _Counts:
    """Under a tolerance, a flip does not show in the decisions' codes, by which `_count_flips` goes."""
    verdicts = judge(subject, twins, rows)
    return _Counts(row_results(verdicts, twins).flipped.sum(axis=0), verdicts.asked)


def _count_flips(subject: Subject, twins: Twins, rows: Rows) -> _Counts:
    """Twins that change several attributes are asked only for the rows that no single attribute has flipped."""
    grid, changes = twins.grid(rows)
    is_single = changes.sum(axis=1) <= 1  # the row itself included
    singles = replace(grid, index=grid.index.take(np.flatnonzero(is_single), axis=1))
    decisions = _decisions_by_slot(subject, singles)
    differing = differs(subject.rule, Answers(decisions[:1]), Answers(decisions))
    flipped = [np.count_nonzero(differing[changes_this].any(axis=0)) for changes_this in changes[is_single].T]
    asked = np.count_nonzero(singles.index >= 0)
    if len(flipped) > 1:
        steady = np.flatnonzero(~differing.any(axis=0))
        index = grid.index.take(steady, axis=0).take(np.flatnonzero(~is_single), axis=1)
        multiples = replace(grid, rows=rows.take(steady, axis=0), index=index)
        of_multiples = Answers(_decisions_by_slot(subject, multiples))
        only_together = differs(subject.rule, Answers(decisions[0, steady]), of_multiples).any(axis=0)
        flipped.append(len(rows) - len(steady) + np.count_nonzero(only_together))
        asked += np.count_nonzero(multiples.index >= 0)
    return _Counts(np.array(flipped), int(asked))


def _decisions_by_slot(subject: Subject, grid: Grid) -> Array:
    """Slots by rows, since NumPy is slow along a short last axis."""
    return np.ascontiguousarray(subject.ask_twins(grid).decisions.T)
