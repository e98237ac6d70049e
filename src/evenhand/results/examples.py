"""A few clear pairs from an evidence table, for the summary and the report."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.summary.basics import Example, Row
from evenhand.values import plain

_MOST = 6


def example_pairs(table: pd.DataFrame, names: list[str], id_column: str | None) -> list[Example]:
    """The pairs with the largest change of score, taking each set of changed attributes in turn."""
    table = table.rename(columns=str).reset_index(drop=True)
    if table.empty:
        return []
    gaps = (table["_score"] - table["_twin_score"]).abs().to_numpy() if "_score" in table else np.zeros(len(table))
    by_gap = table[["_changed"]].iloc[np.argsort(-gaps, kind="stable")]
    rank_within_set = by_gap.groupby("_changed").cumcount()
    chosen = rank_within_set.sort_values(kind="stable").index[:_MOST]
    records = [{str(name): plain(table[name].iloc[position]) for name in table} for position in chosen]
    return [_example(record, names, id_column) for record in records]


def _example(record: Row, names: list[str], id_column: str | None) -> Example:
    row = {name: record[name] for name in names if name in record}
    twin = {name: record.get(f"twin.{name}", own) for name, own in row.items()}
    is_real = "_row" in record
    return {
        "id": record.get(id_column or "_row") if is_real else None,
        "row": row,
        "twin": {name: value for name, value in twin.items() if value != row[name]},
        "decision": record["_decision"],
        "twin_decision": record["_twin_decision"],
        "score": record.get("_score"),
        "twin_score": record.get("_twin_score"),
    }
