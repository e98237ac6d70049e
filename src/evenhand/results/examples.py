"""A few clear pairs from an evidence table, for the summary and the report."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from evenhand.values import plain

_MOST = 6


def example_pairs(table: pd.DataFrame, names: list[str], id_column: str | None) -> list[dict[str, Any]]:
    """The pairs with the largest change of score, taking each set of changed attributes in turn."""
    table = table.rename(columns=str).reset_index(drop=True)
    if table.empty:
        return []
    gaps = (table["_score"] - table["_twin_score"]).abs().to_numpy() if "_score" in table else np.zeros(len(table))
    ranked = table[["_changed"]].iloc[np.argsort(-gaps, kind="stable")]
    best = ranked.groupby("_changed").cumcount().sort_values(kind="stable").index[:_MOST]
    return [_pair({str(name): plain(table[name].iloc[at]) for name in table}, names, id_column) for at in best]


def _pair(record: dict[str, Any], names: list[str], id_column: str | None) -> dict[str, Any]:
    row = {name: record[name] for name in names if name in record}
    twin = {name: record[f"twin.{name}"] for name in row if record.get(f"twin.{name}", row[name]) != row[name]}
    answers = {name: record.get(f"_{name}") for name in ("decision", "twin_decision", "score", "twin_score")}
    return {"id": record.get(id_column or "_row") if "_row" in record else None, "row": row, "twin": twin, **answers}
