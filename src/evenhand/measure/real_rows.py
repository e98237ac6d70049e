"""Judges every real row against its twins, in shards."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.measure.comparisons import under_other_twins
from evenhand.measure.evidence import FlipTable, Pairs, evidence
from evenhand.measure.flips import RowResults, block_rows, row_results
from evenhand.measure.merits import Merits, Standpoints, merits_of
from evenhand.numerics.arrays import Array, Rows
from evenhand.progress import Progress
from evenhand.study.plan import Comparison, Plan
from evenhand.study.study import Study
from evenhand.study.subject import Subject, slices
from evenhand.study.targets import target_positions
from evenhand.study.verdicts import Verdicts, judge
from evenhand.summary.basics import Value
from evenhand.tables.frames import row_hashes
from evenhand.workers.executor import Executor, Work

REAL_ROWS = "Real rows"  # in reports of progress
_WORK = "rows"
_MOST_WAITING_CELLS = 1_000_000


class _Flips(NamedTuple):
    """The rows of a block that flip. Checkpoints hold these fields in this order."""

    positions: Array  # in the whole data
    cells: pd.DataFrame | None  # only for a file that is read in parts, whose rows the collector does not hold
    rows: Rows
    twins: Rows
    decisions: Array  # rows by 2: the row's, and the twin's
    scores: Array  # likewise

    @classmethod
    def joined(cls, parts: list[_Flips]) -> _Flips:
        positions, cells, *others = zip(*parts, strict=True)
        joined_cells = None if cells[0] is None else pd.concat(cells)
        return cls(np.concatenate(positions), joined_cells, *map(np.concatenate, others))


class _Block(NamedTuple):
    """What is learnt from some consecutive rows. Checkpoints hold these fields in this order."""

    results: RowResults
    flips: _Flips
    comparisons: Array  # a `tally` for each
    targets: Array
    hashes: Array
    outside: int  # how many rows lie outside the declared domain
    asked: int
    labels: dict[int, Value]
    # These two are empty where flips have no direction, and in a checkpoint from release 0.1.0.
    merits: Sequence[Merits] = ()  # for each attribute
    compared_merits: Sequence[Merits] = ()  # for each comparison


@dataclass
class RealRows:
    """Grows shard by shard, so that an interrupted run still holds what it has measured."""

    flips: FlipTable = field(default_factory=FlipTable)
    comparisons: dict[Comparison, Array] = field(default_factory=dict)  # each as a `tally`
    standpoints: dict[str, Standpoints] = field(default_factory=dict)  # by attribute; none without a direction
    count: int = 0
    outside: int = 0
    queries: int = 0
    _results: list[RowResults] = field(default_factory=list)
    _targets: list[Array] = field(default_factory=list)
    _hashes: list[Array] = field(default_factory=list)
    _merits: list[Sequence[Merits]] = field(default_factory=list)
    _compared_merits: list[Sequence[Merits]] = field(default_factory=list)
    _waiting: list[_Flips] = field(default_factory=list)  # pandas is slow to make a small table, so blocks share one

    def measure(self, study: Study, executor: Executor, progress: Progress) -> None:
        dataset = study.plan.dataset
        shards: list[int] | list[slice]
        if dataset.file is not None:
            shards = list(range(dataset.file.partitions))
        else:
            shards = slices(dataset.count, _resumed_shard_rows(executor) or block_rows(study.subject, study.plan.twins))
        names = list(study.plan.comparisons)
        if study.rule.has_direction:
            self.standpoints = {one.name: Standpoints.of(one, study.plan.rows) for one in study.plan.twins.attributes}
        work = Work(_WORK, partial(_measure_shard, standpoints=self.standpoints), _restore_blocks)
        try:
            for blocks in executor.map(work, shards):
                for block in blocks:
                    self._add(study, block, names)
                progress(REAL_ROWS, self.count, dataset.count)
        finally:
            self._list_waiting_flips(study)

    def _add(self, study: Study, block: _Block, names: list[Comparison]) -> None:
        study.rule.learn(block.labels)
        self._results.append(block.results)
        self._targets.append(block.targets)
        self._hashes.append(block.hashes)
        self._waiting.append(block.flips)
        if self.standpoints:
            self._merits.append(block.merits or self._merits_anew(study, block.flips))
            self._compared_merits.append(block.compared_merits)
        for name, counts in zip(names, block.comparisons, strict=True):
            self.comparisons[name] = self.comparisons.get(name, 0) + counts
        self.count += len(block.targets)
        self.outside += block.outside
        self.queries += block.asked * study.subject.cost
        if sum(flips.rows.size for flips in self._waiting) > _MOST_WAITING_CELLS:
            self._list_waiting_flips(study)

    def _merits_anew(self, study: Study, flips: _Flips) -> list[Merits]:
        """For a block whose checkpoint lacks them, the model is asked again about the rows that flip."""
        if not len(flips.rows):
            return [Merits(flips.positions, np.empty((0, len(one.names)))) for one in self.standpoints.values()]
        subject, rows = (study.subject, flips.rows) if flips.cells is None else study.for_frame(flips.cells)
        verdicts = judge(subject, study.plan.twins, np.ascontiguousarray(rows))
        self.queries += verdicts.asked * subject.cost
        return _merits_by_attribute(verdicts, self.standpoints, flips.positions)

    def _list_waiting_flips(self, study: Study) -> None:
        if self._waiting:
            self.flips.append(_evidence_of(study, _Flips.joined(self._waiting)))
            self._waiting = []

    def results(self) -> RowResults:
        # The whole takes the place of its parts, since with millions of rows there is no room for both.
        if len(self._results) > 1:
            self._results = [RowResults.joined(self._results)]
        return self._results[0]

    def merits(self) -> list[Merits]:
        """For each attribute."""
        return [Merits.joined(list(parts)) for parts in zip(*self._merits, strict=True)]

    def compared_merits(self) -> dict[Comparison, Merits]:
        """Empty unless every block has them."""
        if not self._compared_merits or not all(self._compared_merits):
            return {}
        by_comparison = zip(self.comparisons, *self._compared_merits, strict=True)
        return {name: Merits.joined(parts) for name, *parts in by_comparison}

    def targets(self) -> Array:
        """Each row's position among the target's values: see `target_positions`."""
        return np.concatenate(self._targets)

    def hashes(self) -> Array:
        return np.concatenate(self._hashes)


def planned_rows(plan: Plan, *, compared: bool = True) -> int:
    """An upper bound on the real rows and twins that are sent to the model. `compared` adds each `Comparison`."""
    total = 0
    others = plan.comparisons.values() if compared else []
    for twins in (plan.twins, *others):
        family_sizes = np.ones(len(plan.rows))
        for attribute in twins.attributes:
            # A row whose own value is not among the compared ones has one more twin.
            is_compared = np.isin(plan.rows[:, attribute.position], attribute.values) | attribute.window
            family_sizes *= len(attribute.values) + ~is_compared
        beyond_sample = plan.dataset.count - len(plan.rows)
        total += int(family_sizes.sum() + family_sizes.max() * beyond_sample)
    return total


def _resumed_shard_rows(executor: Executor) -> int | None:
    """The version that wrote a checkpoint may have cut other shards, as it may have had no fast path for the model."""
    saved = None if executor.checkpoint is None else executor.checkpoint.load(f"{_WORK}-0")
    return None if saved is None else len(_restore_blocks(saved)[0].targets)


def _restore_blocks(saved: list[Any]) -> list[_Block]:
    blocks = [_Block(RowResults(*results), _Flips(*flips), *rest) for results, flips, *rest in saved]
    return [
        block._replace(
            merits=list(map(Merits._make, block.merits)), compared_merits=list(map(Merits._make, block.compared_merits))
        )
        for block in blocks
    ]


def _measure_shard(study: Study, shard: int | slice, standpoints: dict[str, Standpoints]) -> list[_Block]:
    """A shard is a slice of the rows in memory, or the number of a file's partition."""
    plan = study.plan
    if isinstance(shard, slice):
        frame = plan.dataset.frame.iloc[shard]
        return [_measure_block(plan, study.subject, standpoints, frame, plan.rows[shard], shard.start)]
    frame = plan.dataset.partition(shard)
    if not len(frame):
        return []
    subject, rows = study.for_frame(frame)
    first = plan.dataset.starts[shard]
    blocks = slices(len(rows), block_rows(subject, plan.twins))
    return [
        _measure_block(plan, subject, standpoints, frame.iloc[block], rows[block], first + block.start)
        for block in blocks
    ]


def _measure_block(
    plan: Plan, subject: Subject, standpoints: dict[str, Standpoints], frame: pd.DataFrame, rows: Rows, first: int
) -> _Block:
    """`first` is the position of the block's first row in the whole data."""
    verdicts = judge(subject, plan.twins, np.ascontiguousarray(rows))  # a model reads them row by row
    weights = plan.weights_of(rows)
    positions = first + np.arange(len(rows))
    others = [
        under_other_twins(
            subject, verdicts, plan.twins.names.index(name), twins, weights, standpoints.get(name), positions
        )
        for (name, _), twins in plan.comparisons.items()
    ]
    return _Block(
        results=row_results(verdicts, plan.twins)._replace(
            weights=None if weights is None else weights.copy(),  # a view would keep the whole block in memory
            chances=_chances_of(plan, rows),
        ),
        flips=_clearest_flips(verdicts, None if plan.dataset.file is None else frame, first),
        comparisons=np.array([other.tally for other in others]),
        targets=target_positions(plan, frame),
        hashes=_hashes_of(subject.schema, frame, rows),
        outside=int(np.count_nonzero(subject.schema.outside(rows).any(axis=1))),
        asked=verdicts.asked + sum(other.asked for other in others),
        labels=subject.rule.labels,
        merits=_merits_by_attribute(verdicts, standpoints, positions),
        compared_merits=[other.merits for other in others if other.merits is not None],
    )


def _merits_by_attribute(verdicts: Verdicts, standpoints: dict[str, Standpoints], positions: Array) -> list[Merits]:
    return [merits_of(verdicts, entry, one, positions) for entry, one in enumerate(standpoints.values())]


def _chances_of(plan: Plan, rows: Rows) -> Array | None:
    by_attribute = [plan.memberships_of(name, rows) or {} for name in plan.twins.names]
    columns = [chances for by_group in by_attribute for chances in by_group.values()]
    return np.column_stack(columns) if columns else None


def _hashes_of(schema: Schema, frame: pd.DataFrame, rows: Rows) -> Array:
    coded = {
        column.label: (rows[:, position].astype(np.intp), column.values)
        for position, column in enumerate(schema.columns)
        if column.kind == "category"
    }
    return row_hashes(frame[[column.label for column in schema.columns]], coded)


def _clearest_flips(verdicts: Verdicts, frame: pd.DataFrame | None, first: int) -> _Flips:
    positions = np.flatnonzero(verdicts.flipped)
    flipped = verdicts.part(positions)
    twin_slots = flipped.clearest()
    both_slots = np.column_stack([np.zeros_like(twin_slots), twin_slots])
    decisions, scores = flipped.answers.take((np.arange(len(positions))[:, None], both_slots))
    twin_rows, _ = flipped.twins(twin_slots)
    return _Flips(
        positions=first + positions,
        cells=None if frame is None else frame.iloc[positions],
        rows=flipped.grid.rows,
        twins=twin_rows,
        decisions=decisions,
        scores=np.full(both_slots.shape, np.nan) if scores is None else scores,
    )


def _evidence_of(study: Study, flips: _Flips) -> pd.DataFrame:
    plan = study.plan
    cells = _rows_at(plan.dataset.frame, flips.positions) if flips.cells is None else flips.cells
    cells = cells[[column.label for column in plan.schema.columns]]
    pairs = Pairs(flips.rows, flips.twins, flips.decisions, flips.scores)
    return evidence(study, cells, pairs, are_real=True).assign(_row=flips.positions)


def _rows_at(frame: pd.DataFrame, positions: Array) -> pd.DataFrame:
    """The positions ascend. Slicing comes first, since Arrow would join up a whole column to take a few cells."""
    if not len(positions):
        return frame.iloc[:0]
    return frame.iloc[positions[0] : positions[-1] + 1].take(positions - positions[0])
