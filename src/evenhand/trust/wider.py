"""Judges real rows against wider twins, in which some gaps are closed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.attribute import BLANK, Attribute
from evenhand.domain.schema import Schema
from evenhand.measure.flips import row_results
from evenhand.numerics.arrays import Array, Rows, differ
from evenhand.study.plan import Plan
from evenhand.study.subject import rows_per_call, slices
from evenhand.study.verdicts import Verdicts
from evenhand.trust.checker import Checker
from evenhand.trust.gaps import Gap


class Flags(NamedTuple):
    flipped: Array  # rows by entries
    tested: Array  # rows by entries
    decisions: Array  # rows


def widened(plan: Plan, gaps: list[Gap]) -> Plan:
    """The plan with the gaps' links, values and bounds. Borrowed columns are not part of a plan."""
    if not gaps:
        return plan
    specs = dict(plan.specs)
    columns = dict(plan.setup.columns)
    for gap in gaps:
        spec = specs[gap.attribute]
        links = {name: link for name, link in (spec.links | gap.links).items() if name not in gap.borrowed}
        spec = spec.changed(links=links)
        if gap.values:
            compared = spec.values or plan.twins.definition()[gap.attribute]["values"]
            spec = spec.changed(values=[*compared, *gap.values])
        specs[gap.attribute] = spec
        if gap.bounds is not None:
            columns[gap.attribute] = gap.bounds
    # A value that a probe has shown the model to know is as good as one that its encoder lists.
    known = dict(plan.known)
    for gap in gaps:
        if gap.values and gap.attribute not in plan.known:
            known[gap.attribute] = [value for value in specs[gap.attribute].values or [] if value != BLANK]
    return replace(plan, known=known).redefined(specs, columns)


class WiderTest:
    """Always asks the model itself. Without gaps, it repeats the audit's own test."""

    def __init__(self, checker: Checker, gaps: list[Gap]) -> None:
        self._checker = checker
        self._gaps = gaps
        self._rng = checker.random("borrowed cells")
        self.plan = widened(checker.study.plan, gaps)

    def of_sample(self, positions: Array) -> Flags:
        """`positions` count the rows that the plan holds in memory."""
        return self._judge(self.plan.schema, self.plan.rows[positions])

    def of_all_rows(self) -> Flags:
        parts = [self._judge(schema, rows) for schema, rows in self._all_rows()]
        return _joined(parts)

    def _all_rows(self) -> Iterator[tuple[Schema, Rows]]:
        dataset = self.plan.dataset
        if dataset.file is None:
            yield self.plan.schema, self.plan.rows
            return
        for number in range(dataset.file.partitions):
            frame = dataset.partition(number)
            if len(frame):
                schema = self.plan.schema.covering(frame)
                yield schema, schema.encode(frame)

    def _judge(self, schema: Schema, rows: Rows) -> Flags:
        block_rows = max(1, rows_per_call(len(schema)) // self.plan.twins.size)
        return _joined([self._judge_block(schema, rows[block]) for block in slices(len(rows), block_rows)])

    def _judge_block(self, schema: Schema, rows: Rows) -> Flags:
        grid, changes = self.plan.twins.grid(rows)
        places = np.nonzero(grid.index >= 0)
        twins = grid.pick(*places)
        frame = schema.decode(twins, self.plan.inputs)
        for attribute in self.plan.twins.attributes:
            new_values = twins[:, attribute.position]
            self._borrow(frame, attribute, new_values, differ(new_values, rows[places[0], attribute.position]))
        given = self._checker.ask(frame)
        answers = self._checker.study.subject.blank(grid.index.shape)
        answers.decisions[places] = given.decisions
        if answers.scores is not None:
            answers.scores[places] = given.scores
        results = row_results(Verdicts(grid, changes, answers, self._checker.study.rule), self.plan.twins)
        return Flags(results.flipped, results.tested, results.decisions)

    def _borrow(self, frame: pd.DataFrame, attribute: Attribute, new_values: Array, is_changed: Array) -> None:
        """All of a twin's borrowed cells come from one person, so that they agree with each other."""
        names = [name for gap in self._gaps if gap.attribute == attribute.name for name in gap.borrowed]
        names = [name for name in names if name in self.plan.schema.positions]  # not that of a group of indicators
        if not names:
            return
        lenders = self._people_with(attribute, new_values)
        for name in names:
            position = self.plan.schema.positions[name]
            column = self.plan.schema.columns[position]
            if column.label in frame:
                lent = column.decode(self.plan.rows[lenders, position])
                frame[column.label] = frame[column.label].mask(is_changed, lent)

    def _people_with(self, attribute: Attribute, values: Array) -> Array:
        """For each value, a random real row that holds it, or else one that holds the next larger value."""
        held = self.plan.rows[:, attribute.position]
        order = np.argsort(held, kind="stable")[: np.count_nonzero(~np.isnan(held))]
        first = np.minimum(np.searchsorted(held[order], values, "left"), len(order) - 1)
        after_last = np.maximum(np.searchsorted(held[order], values, "right"), first + 1)
        return order[self._rng.integers(first, after_last)]


def _joined(parts: list[Flags]) -> Flags:
    return Flags(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
