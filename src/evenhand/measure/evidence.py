"""The evidence tables: rows beside their twins."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from evenhand.domain.schema import Schema
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import DecisionRule
from evenhand.workers.spool import Spool


def evidence(
    own: pd.DataFrame,
    pair: tuple[Rows, Rows],
    decisions: Array,
    scores: Array,
    schema: Schema,
    twins: Twins,
    rule: DecisionRule,
) -> pd.DataFrame:
    """`own` holds the rows as the user has them; `decisions` and `scores` have a column for each of the pair."""
    added = {f"twin.{schema.names[at]}": schema.columns[at].decode(pair[1][:, at]) for at in twins.columns}
    added |= {"_decision": rule.names(decisions[:, 0]), "_twin_decision": rule.names(decisions[:, 1])}
    if rule.kind != "labels" and not (len(scores) and np.isnan(scores).all()):
        added |= {"_score": pd.Series(scores[:, 0], dtype=float), "_twin_score": pd.Series(scores[:, 1], dtype=float)}
    sets, which = np.unique(twins.changed(*pair) @ (1 << np.arange(len(twins.names))), return_inverse=True)
    names = [",".join(name for at, name in enumerate(twins.names) if bits >> at & 1) for bits in sets.tolist()]
    added["_changed"] = pd.Series(pd.array(names, dtype="str").take(which))
    # The copy merges the columns' blocks; with a hundred of them, pandas would warn at each further column.
    return pd.concat([own, pd.DataFrame(added).set_axis(own.index)], axis=1).copy()


class FlipTable:
    def __init__(self) -> None:
        self._spool: Spool[pd.DataFrame] = Spool(pd.concat)

    def append(self, part: pd.DataFrame) -> None:
        self._spool.append(part, len(part), part.shape[1])

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter(self._spool)

    def preview(self) -> pd.DataFrame:
        return next(iter(self), pd.DataFrame())
