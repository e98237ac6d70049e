"""The audit's two measurements, cut into shards: every real row, and uniform rows of the domain."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.twins import Twins
from evenhand.measure.evidence import FlipTable, evidence
from evenhand.measure.flips import RowResults, block_rows, judge, row_results
from evenhand.numerics.arrays import Array, Rows
from evenhand.progress import Progress
from evenhand.study.plan import Plan
from evenhand.study.study import Study, for_frame
from evenhand.study.subject import Subject
from evenhand.study.targets import target_positions
from evenhand.tables.frames import row_hashes
from evenhand.workers.executor import Executor


def comparisons(plan: Plan) -> dict[tuple[str, str], Twins]:
    """The rates that stand beside an attribute's own: without its links, and with the discovered ones."""
    extra = {}
    for name, spec in plan.specs.items():
        if spec.links and spec.one_hot is None:
            extra[name, "direct"] = plan.alone(name, {})
        if name in plan.suggested:
            extra[name, "linked"] = plan.alone(name, spec.links | plan.suggested[name])
    return extra


def planned_rows(plan: Plan) -> int:
    """An upper bound on the rows that the two measurements send to the model."""
    total = plan.settings.samples * plan.twins.size
    for twins in (plan.twins, *comparisons(plan).values()):
        sizes = np.ones(len(plan.rows))
        for attribute in twins.attributes:
            # A row whose own value is not among the compared ones has one more twin.
            listed = np.isin(plan.rows[:, attribute.position], attribute.values) | attribute.window
            sizes *= len(attribute.values) + ~listed
        total += int(sizes.sum() + sizes.max() * (plan.dataset.count - len(sizes)))
    return total


class _Flips(NamedTuple):
    positions: Array
    own: pd.DataFrame | None  # only for a streamed file, whose rows the collector does not hold
    rows: Rows
    twins: Rows
    decisions: Array
    scores: Array


class _RowShard(NamedTuple):
    outcomes: RowResults
    flips: _Flips
    beside: Array  # (flipped, tested) for each of the comparisons
    targets: Array
    hashes: Array
    outside: int
    asked: int
    labels: dict[int, object]


@dataclass
class RealRows:
    """Grows shard by shard, so that an interrupted run still holds what it has measured."""

    parts: list[RowResults] = field(default_factory=list)
    targets: list[Array] = field(default_factory=list)  # positions among the plan's outcomes, or -1
    hashes: list[Array] = field(default_factory=list)
    flips: FlipTable = field(default_factory=FlipTable)
    beside: dict[tuple[str, str], Array] = field(default_factory=dict)
    outside: int = 0
    queries: int = 0

    def measure(self, study: Study, executor: Executor, progress: Progress) -> None:
        dataset = study.plan.dataset
        done = 0
        if dataset.file is not None:
            tasks: list[int | slice] = list(range(dataset.file.partitions))
        else:
            size = block_rows(study.subject, study.plan.twins)
            tasks = [slice(start, start + size) for start in range(0, dataset.count, size)]
        names = list(comparisons(study.plan))
        for shards in executor.map("rows", _measure_part, tasks):
            for outcomes, flips, *rest in shards:
                shard = _RowShard(RowResults(*outcomes), _Flips(*flips), *rest)
                study.subject.rule.labels.update(shard.labels)
                self.parts.append(shard.outcomes)
                self.targets.append(shard.targets)
                self.hashes.append(shard.hashes)
                self.flips.append(_table(study, shard.flips))
                self.beside = {
                    name: self.beside.get(name, 0) + counts for name, counts in zip(names, shard.beside, strict=True)
                }
                self.outside += shard.outside
                self.queries += shard.asked * study.subject.cost
                done += len(shard.targets)
            progress("Real rows", done, dataset.count)


def _table(study: Study, flips: _Flips) -> pd.DataFrame:
    plan = study.plan
    own = plan.dataset.frame.iloc[flips.positions] if flips.own is None else flips.own
    own = own[[column.label for column in plan.schema.columns]]
    pair = (flips.rows, flips.twins)
    return evidence(own, pair, flips.decisions, flips.scores, plan.schema, plan.twins, study.subject.rule).assign(
        _row=flips.positions
    )


def _measure_part(study: Study, part: int | slice) -> list[_RowShard]:
    plan = study.plan
    if isinstance(part, slice):
        return [_measure_block(study, study.subject, plan.dataset.frame.iloc[part], plan.rows[part], part.start)]
    frame = plan.dataset.partition(part)
    if not len(frame):
        return []
    subject, rows = for_frame(study, frame)
    size = block_rows(subject, plan.twins)
    first = plan.dataset.starts[part]
    blocks = (slice(start, start + size) for start in range(0, len(rows), size))
    return [_measure_block(study, subject, frame.iloc[at], rows[at], first + at.start) for at in blocks]


def _measure_block(study: Study, subject: Subject, frame: pd.DataFrame, rows: Rows, first: int) -> _RowShard:
    plan = study.plan
    rule = subject.rule
    verdicts = judge(subject, plan.twins, rows)
    asked = np.count_nonzero(verdicts.grid.index >= 0)
    beside = []
    for twins in comparisons(plan).values():
        other = judge(subject, twins, rows)
        beside.append([other.flipped.sum(), (other.grid.index[:, 1:] >= 0).any(axis=1).sum()])
        asked += np.count_nonzero(other.grid.index >= 0)
    at = np.flatnonzero(verdicts.flipped)
    found = verdicts.part(at)
    slots = np.column_stack([np.zeros_like(at), found.clearest()])
    decisions, scores = found.answers.take((np.arange(len(at))[:, None], slots))
    scores = np.full(slots.shape, np.nan) if scores is None else scores
    own = None if plan.dataset.file is None else frame.iloc[at]
    flips = _Flips(first + at, own, rows[at], found.twins(slots[:, 1])[0], decisions, scores)
    hashes = row_hashes(frame[[column.label for column in plan.schema.columns]])
    outside = int(subject.schema.outside(rows).any(axis=1).sum())
    outcomes = row_results(verdicts, plan.twins, rule.favoured)
    return _RowShard(
        outcomes,
        flips,
        np.array(beside),
        target_positions(plan, frame),
        hashes,
        outside,
        int(asked),
        rule.labels,
    )
