"""One real row beside every one of its twins."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.errors import DataError
from evenhand.numerics.arrays import Array, differ
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.study.verdicts import judge
from evenhand.summary.basics import Row, Value
from evenhand.summary.explanations import Answer, Person, PersonsTwin
from evenhand.values import plain, spelling


class Found(NamedTuple):
    frame: pd.DataFrame  # of one row
    position: int  # in the whole data


def explain_person(study: Study, wanted: Value, person: Found) -> Person:
    """Twins that change fewer attributes come first."""
    subject, rows = study.for_frame(person.frame)
    verdicts = judge(subject, study.plan.twins, rows)
    grid = verdicts.grid
    answers = verdicts.answers.take(0)
    own = {column.name: plain(person.frame[column.label].iloc[0]) for column in subject.schema.columns}
    twin_slots = sorted(np.flatnonzero(grid.index[0] >= 0)[1:], key=lambda slot: verdicts.changes[slot].sum())
    twins: list[PersonsTwin] = []
    for slot in twin_slots:
        (twin,) = grid.pick(np.array([0]), np.array([slot]))
        changed = changed_cells(subject.schema, rows[0], twin, grid.columns)
        changed = {name: value for name, value in changed.items() if value != own[name]}
        differs = bool(verdicts.differing[0, slot])
        twins.append({"changed": changed, **answer_of(study.rule, answers, slot), "differs": differs})
    answer = answer_of(study.rule, answers, 0)
    return {
        "id": plain(wanted),
        "row": own,
        "decision": answer["decision"],
        "score": answer["score"],
        "flipped": bool(verdicts.flipped[0]),
        "twins": twins,
    }


def answer_of(rule: DecisionRule, answers: Answers, at: int) -> Answer:
    score = None if answers.scores is None else float(answers.scores[at])
    return {"decision": rule.outcomes(answers.take([at]))[0], "score": score}


def changed_cells(schema: Schema, row: Array, twin: Array, positions: Array) -> Row:
    """The twin's values at those of the positions in which it differs from its row. Both have the shape (columns,)."""
    cells = {}
    for position in positions[differ(row, twin)[positions]]:
        column = schema.columns[position]
        cells[column.name] = column.cell_of(twin[position]) if column.dates else column.value_of(twin[position])
    return cells


def find_person(plan: Plan, wanted: Value) -> Found:
    """The one row with this id; without an id column, at this position, counted from 0."""
    dataset = plan.dataset
    id_column = plan.setup.id
    found = []
    rows_read = 0
    for number in range(dataset.file.partitions if dataset.file else 1):
        frame = dataset.partition(number)
        if id_column is None:
            ids = np.arange(rows_read, rows_read + len(frame)).astype(str)
        else:
            label = plan.schema.columns[plan.schema.names.index(id_column)].label
            ids = frame[label].map(spelling).to_numpy()
        matches = np.flatnonzero(ids == spelling(wanted))
        found += [Found(frame.iloc[[position]], rows_read + int(position)) for position in matches[:2]]
        rows_read += len(frame)
    if len(found) > 1:
        raise DataError(f"Several rows have {id_column} {wanted!r}. Name a column of unique ids with --id.")
    if not found and id_column is not None:
        raise DataError(f"There is no row {wanted!r}. Check the column {id_column!r}.")
    if not found:
        raise DataError(
            f"There is no row {wanted!r}. Rows count from 0 to {rows_read - 1:,}; for ids, give --id COLUMN."
        )
    return found[0]
