"""The evidence tables: rows beside their twins, spilled to disk once they grow large."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pandas as pd

from evenhand.arrays import Array, Rows
from evenhand.data.schema import Schema
from evenhand.data.twins import Twins
from evenhand.models.rule import Rule

_CELLS_IN_MEMORY = 5_000_000


def evidence(
    own: pd.DataFrame,
    pair: tuple[Rows, Rows],
    decisions: Array,
    scores: Array,
    schema: Schema,
    twins: Twins,
    rule: Rule,
) -> pd.DataFrame:
    """`own` holds the rows as the user has them; `decisions` and `scores` have a column for each of the pair."""
    added = {f"twin.{schema.names[at]}": schema.columns[at].decode(pair[1][:, at]) for at in twins.columns}
    added |= {"_decision": rule.names(decisions[:, 0]), "_twin_decision": rule.names(decisions[:, 1])}
    if rule.kind != "labels" and not (len(scores) and np.isnan(scores).all()):
        added |= {"_score": pd.Series(scores[:, 0], dtype=float), "_twin_score": pd.Series(scores[:, 1], dtype=float)}
    sets, which = np.unique(twins.changed(*pair) @ (1 << np.arange(len(twins.names))), return_inverse=True)
    names = [",".join(name for at, name in enumerate(twins.names) if bits >> at & 1) for bits in sets.tolist()]
    added["_changed"] = pd.Series(pd.array(names, dtype="str").take(which))
    return pd.concat([own, pd.DataFrame(added).set_axis(own.index)], axis=1)


class Table:
    """Parts are appended in order. The spill file is private to this process, and goes when the table does."""

    def __init__(self) -> None:
        self._parts: list[pd.DataFrame] = []
        self._spill: IO[bytes] | None = None
        self._spilled = 0
        self.count = 0

    def append(self, part: pd.DataFrame) -> None:
        if len(part) or not self.count:
            self._parts = [*self._parts, part] if self.count else [part]
        self.count += len(part)
        if sum(each.size for each in self._parts) > _CELLS_IN_MEMORY:
            self._spill = self._spill or tempfile.TemporaryFile()  # noqa: SIM115
            self._spill.seek(0, 2)
            pickle.dump(pd.concat(self._parts), self._spill, pickle.HIGHEST_PROTOCOL)
            self._parts, self._spilled = [], self._spilled + 1

    def __iter__(self) -> Iterator[pd.DataFrame]:
        position = 0
        for _ in range(self._spilled):
            assert self._spill is not None
            self._spill.seek(position)
            part = pickle.load(self._spill)
            position = self._spill.tell()
            yield part
        if self._parts:
            yield pd.concat(self._parts)

    def __del__(self) -> None:
        if self._spill is not None:
            self._spill.close()
