"""The evidence tables: rows beside their twins. docs/results.md describes their columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import Answers
from evenhand.study.study import Study
from evenhand.workers.spool import Spool


class EvidenceTable(Protocol):
    """A table that may be too large for memory, as its parts."""

    def __iter__(self) -> Iterator[pd.DataFrame]: ...

    def preview(self) -> pd.DataFrame:
        """Enough rows to choose examples from."""


class Pairs(NamedTuple):
    """Rows that flip, each with one twin that shows it."""

    rows: Rows
    twins: Rows
    decisions: Array  # rows by 2: the row's, and the twin's
    scores: Array  # likewise; NaN without scores


def evidence(study: Study, cells: pd.DataFrame, pairs: Pairs, *, are_real: bool = False) -> pd.DataFrame:
    """`cells` holds the rows as the user has them. The twin's values and both answers are added as columns."""
    schema = study.plan.schema
    added = {}
    for position in study.plan.twins.columns:
        column = schema.columns[position]
        codes = pairs.twins[:, position]
        if are_real and column.words is not None:
            # The rows of a large file are not those from which the schema has its texts.
            column = column.covering(cells[column.label])
            codes = column.encode(cells[column.label]) + codes - pairs.rows[:, position]
        added[f"twin.{column.name}"] = column.decode(codes)
    for side, name in enumerate(["_decision", "_twin_decision"]):
        added[name] = study.rule.named(Answers(pairs.decisions[:, side], pairs.scores[:, side]))
    scores_were_withheld = len(pairs.scores) > 0 and np.isnan(pairs.scores).all()
    if study.rule.kind != "labels" and not scores_were_withheld:
        added["_score"] = pd.Series(pairs.scores[:, 0], dtype=float)
        added["_twin_score"] = pd.Series(pairs.scores[:, 1], dtype=float)
    added["_changed"] = _changed_attributes(study.plan.twins, pairs)
    # The copy merges the columns' blocks; with a hundred of them, pandas would warn at each further column.
    return pd.concat([cells, pd.DataFrame(added).set_axis(cells.index)], axis=1).copy()


def _changed_attributes(twins: Twins, pairs: Pairs) -> pd.Series[Any]:
    """Texts such as "sex,race". Each set of attributes is packed into one number, so its text is made only once."""
    bits = 1 << np.arange(len(twins.names))
    sets, set_of_row = np.unique(twins.changed(pairs.rows, pairs.twins) @ bits, return_inverse=True)
    texts = [",".join(name for name, bit in zip(twins.names, bits, strict=True) if packed & bit) for packed in sets]
    return pd.Series(pd.array(texts, dtype="str").take(set_of_row))


class FlipTable:
    """The real rows that flip."""

    def __init__(self) -> None:
        self._spool: Spool[pd.DataFrame] = Spool(pd.concat)

    def append(self, part: pd.DataFrame) -> None:
        self._spool.append(part, len(part), part.shape[1])

    @property
    def count(self) -> int:
        return self._spool.count

    def take(self, positions: Array) -> pd.DataFrame:
        return pd.concat(part.iloc[within] for part, within in self._spool.locate(positions, len))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter(self._spool)

    def preview(self) -> pd.DataFrame:
        return next(iter(self), pd.DataFrame())
