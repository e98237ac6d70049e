"""A proof's witnesses as a table of rows beside their twins. docs/results.md describes its columns."""

from __future__ import annotations

import pandas as pd

from evenhand.measure.evidence import Pairs, evidence
from evenhand.proofs.witnesses import Pair, Witnesses
from evenhand.study.study import Study


def witness_table(study: Study, witnesses: Witnesses) -> pd.DataFrame:
    """`_shows` says "flip" or "gap". `_row` is the position in the data, and is empty for a generated row."""
    pairs = {"flip": witnesses.flip, "gap": witnesses.gap}
    tables = [_table(study, pair).assign(_shows=name) for name, pair in pairs.items() if pair is not None]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _table(study: Study, pair: Pair) -> pd.DataFrame:
    plan = study.plan
    shown = sorted({*plan.inputs, *plan.twins.columns.tolist()})
    cells = plan.schema.decode(pair.rows[:1], shown)
    cells["_row"] = pd.array([pair.position], dtype="Int64")
    if plan.setup.id is not None and plan.schema.positions[plan.setup.id] not in shown:
        label = plan.schema.columns[plan.schema.positions[plan.setup.id]].label
        own_id = None if pair.position is None else str(plan.dataset.frame[label].iloc[pair.position])
        cells[label] = pd.array([own_id], dtype="string")
    decisions, scores = pair.answers
    assert scores is not None
    return evidence(study, cells, Pairs(pair.rows[:1], pair.rows[1:], decisions[None, :], scores[None, :]))
