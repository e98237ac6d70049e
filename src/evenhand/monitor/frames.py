"""Verdicts as the DataFrames that `Monitor` returns and a replay writes."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from evenhand.monitor.verdict import Verdict
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value

_CACHED_LINES = 256


def verdict_table(verdicts: list[Verdict], index: pd.Index[Any]) -> pd.DataFrame:
    """One line for each row. A row that was not checked has NA, never False."""
    if len(index) == 1:
        only = verdicts[0]
        if only.labels is not None and only.twins[0]:
            frame = _one_line(int(only.differing_twins[0]), int(only.twins[0]), only.labels[0]).copy()
            frame.index = index
            return frame
    differing = np.zeros(len(index), dtype=np.int64)
    twins = np.zeros(len(index), dtype=np.int64)
    decisions = np.full(len(index), None)
    reasons = np.full(len(index), None)
    start = 0
    for verdict in verdicts:
        place = slice(start, start + verdict.count)
        differing[place] = verdict.differing_twins
        twins[place] = verdict.twins
        reasons[start + np.flatnonzero(~verdict.checked)] = verdict.skip_reason
        if verdict.labels is not None:
            decisions[place] = verdict.labels[: verdict.count]
        start += verdict.count
    return _table(differing, twins, decisions, reasons, index)


@lru_cache(_CACHED_LINES, typed=True)
def _one_line(differing: int, twins: int, decision: Value) -> pd.DataFrame:
    """Single rows are the usual traffic, and copying a frame takes a fraction of the time that building one does."""
    decisions = np.array([decision], dtype=object)
    return _table(np.array([differing]), np.array([twins]), decisions, np.full(1, None), pd.RangeIndex(1))


def _table(differing: Array, twins: Array, decisions: Array, reasons: Array, index: pd.Index[Any]) -> pd.DataFrame:
    columns = {
        "flipped": pd.arrays.BooleanArray(differing > 0, mask=twins == 0),
        "differing_twins": pd.arrays.IntegerArray(differing, mask=twins == 0),
        "twins": twins,
        "decision": decisions,
        "skipped": reasons,
    }
    return pd.DataFrame(columns, index=index, copy=False)


def discrimination_list(verdicts: list[Verdict], index: pd.Index[Any]) -> pd.DataFrame:
    """Every twin that gets another decision, under its row's index, in the columns of a flips table."""
    parts = []
    start = 0
    for verdict in verdicts:
        family = verdict.family
        if family is not None and verdict.labels is not None:
            members = verdict.differing_members
            owners = family.owners[members]
            added: dict[str, Any] = {f"twin.{name}": cells.array[members] for name, cells in family.varied.items()}
            added |= {"_decision": verdict.labels[owners], "_twin_decision": verdict.labels[members]}
            if verdict.scores is not None:
                added |= {"_score": verdict.scores[owners], "_twin_score": verdict.scores[members]}
            rows = family.rows.take(owners).set_axis(index.take(start + owners))
            parts.append(rows.assign(**added))
        start += verdict.count
    return pd.concat(parts).infer_objects() if parts else pd.DataFrame(index=index[:0])
