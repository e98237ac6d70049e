"""The flip rate among uniform rows of the domain, measured in shards."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Grid, Twins
from evenhand.measure.flips import block_rows, row_results
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream
from evenhand.progress import Progress
from evenhand.study.close_pairs import may_have_close_pairs
from evenhand.study.decisions import Answers
from evenhand.study.study import Study
from evenhand.study.subject import Subject, slices
from evenhand.study.verdicts import differs, judge
from evenhand.summary.rates import Rate
from evenhand.workers.executor import Executor, Work

DOMAIN = "Domain"  # in reports of progress

_SHARD_ROWS = 10_000
_CELLS_DRAWN_AT_ONCE = 2_000_000
_FEWEST_SPARING_ROWS = 250  # a round may ask one twin of each row, which must still be worth a call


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

        def show(rows_in_shard: int) -> None:
            progress(DOMAIN, self.tested + rows_in_shard, samples)

        work = Work("domain", _measure_shard, restore=_Counts._make, run_here=partial(_measure_shard, watch=show))
        for shard, counts in zip(shards, executor.map(work, shards), strict=True):
            self.flipped = counts.flipped if self.flipped is None else self.flipped + counts.flipped
            self.tested += shard.rows
            self.queries += counts.asked * study.subject.cost
            show(0)

    def rate(self, entry: int) -> Rate | None:
        return None if self.flipped is None else rate(self.flipped[entry], self.tested)


def _measure_shard(study: Study, shard: _Shard, watch: Callable[[int], None] | None = None) -> _Counts:
    """`watch` is told how many of the shard's rows are done, as they grow."""
    twins = study.plan.twins
    rng = stream(study.plan.setup.seed, "domain", shard.number)
    subject = study.subject
    count = _count_changes if may_have_close_pairs(subject) else _count_flips
    block_size = block_rows(subject, twins)
    if not subject.fast:
        count = _count_sparingly
        block_size = max(block_size, _FEWEST_SPARING_ROWS)
    drawn_at_once = max(1, _CELLS_DRAWN_AT_ONCE // len(study.plan.schema))
    counted = []
    for first in range(0, shard.rows, drawn_at_once):
        rows = study.space.sample(min(drawn_at_once, shard.rows - first), rng)
        for block in slices(len(rows), block_size):
            counted.append(count(subject, twins, rows[block]))
            if watch is not None:
                watch(first + min(block.stop, len(rows)))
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


def _count_sparingly(subject: Subject, twins: Twins, rows: Rows) -> _Counts:
    """For a model that answers by itself. Only whether a row flips counts, so one disagreeing twin settles that."""
    grid, changes = twins.grid(rows)
    own = subject.ask_twins(grid.part(slice(None), slice(1)))
    asked = len(rows)

    def flipping(among: Array, is_wanted: Array) -> Array:
        """Which rows flip in the wanted slots. Only those at the positions `among` are asked about."""
        nonlocal asked
        flips = np.zeros(len(rows), dtype=bool)
        for slots in _rounds(np.flatnonzero(is_wanted)):
            unsettled = among[~flips[among]]
            part = grid.part(unsettled, slots)
            flips[unsettled] = differs(subject.rule, own.take(unsettled), subject.ask_twins(part)).any(axis=1)
            asked += int(np.count_nonzero(part.index >= 0))
        return flips

    changed_count = changes.sum(axis=1)
    flipped = [flipping(np.arange(len(rows)), changes_this & (changed_count == 1)) for changes_this in changes.T]
    if len(flipped) > 1:
        by_any = np.logical_or.reduce(flipped)
        flipped.append(by_any | flipping(np.flatnonzero(~by_any), changed_count > 1))
    return _Counts(np.count_nonzero(flipped, axis=1), asked)


def _rounds(slots: Array) -> Iterator[Array]:
    """The slots in groups that double in size. The ends of a range are the likeliest to disagree, so they go first."""
    ends = np.unique([*slots[:1], *slots[-1:]]).astype(int)
    order = np.concatenate([ends[::-1], stream(0, "rounds").permutation(slots[1:-1])])
    start = 0
    while start < len(order):
        stop = max(1, 2 * start)
        yield order[start:stop]
        start = stop
