"""One real row beside every one of its twins."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.errors import DataError
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.study.verdicts import judge
from evenhand.summary.basics import Value
from evenhand.summary.explanations import Answer, Person, PersonsTwin
from evenhand.values import plain, spelling


def explain_person(study: Study, wanted: Value) -> Person:
    """Twins that change fewer attributes come first."""
    frame = _find(study.plan, wanted)
    subject, rows = study.for_frame(frame)
    verdicts = judge(subject, study.plan.twins, rows)
    columns = subject.schema.columns
    grid = verdicts.grid
    answers = verdicts.answers.take(0)
    outcomes = study.rule.outcomes(answers)

    def answer(slot: int) -> Answer:
        score = None if answers.scores is None else float(answers.scores[slot])
        return {"decision": outcomes[slot], "score": score}

    own = {column.name: plain(frame[column.label].iloc[0]) for column in columns}
    varied = [columns[position] for position in grid.columns]
    twin_slots = np.flatnonzero(grid.index[0] >= 0)[1:]
    twins: list[PersonsTwin] = []
    for slot in sorted(twin_slots, key=lambda slot: verdicts.changes[slot].sum()):
        codes = grid.table[grid.index[0, slot]]
        values = {
            column.name: column.cell_of(code) if column.dates else column.value_of(code)
            for column, code in zip(varied, codes, strict=True)
        }
        changed = {name: value for name, value in values.items() if value != own[name]}
        twins.append({"changed": changed, **answer(slot), "differs": bool(verdicts.differing[0, slot])})
    return {"id": plain(wanted), "row": own, **answer(0), "flipped": bool(verdicts.flipped[0]), "twins": twins}


def _find(plan: Plan, wanted: Value) -> pd.DataFrame:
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
        found += [frame.iloc[[position]] for position in matches[:2]]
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
