"""Gives each row the columns that a second table holds under its id. No row is ever added or lost."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evenhand.numerics.arrays import Array
from evenhand.summary.provenance import JoinCounts
from evenhand.tables.frames import labels_by_name
from evenhand.tables.ids import Ids, as_ids, without_zeros

NO_MATCH = -1


@dataclass(frozen=True)
class Join:
    """An adjustment for a `Dataset`."""

    id_names: tuple[str, ...]  # what the rows may call their id
    keeps_zeros: bool
    ids: pd.Index[Any]
    people: pd.DataFrame  # a row for each of `ids`, with its position as its label

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column that the frame has already stays as it is."""
        labels = labels_by_name(frame)
        added = [name for name in self.people if name not in labels]
        if not added:
            return frame
        id_label = next(labels[name] for name in self.id_names if name in labels)
        cells = self.people[added].reindex(self.positions(as_ids(frame[id_label])))
        return frame.assign(**{str(name): cells[name].set_axis(frame.index) for name in added})

    def positions(self, ids: Ids) -> Array:
        """Each id's row in `people`, or NO_MATCH. Shape (ids,)."""
        return np.asarray(self.ids.get_indexer(pd.Index(ids if self.keeps_zeros else without_zeros(ids))))

    def digest(self) -> str:
        """Changes with any id, or any cell that is joined."""
        people = self.people.drop(index=NO_MATCH, errors="ignore").set_axis(self.ids)
        return hashlib.sha256(pd.util.hash_pandas_object(people).to_numpy().tobytes()).hexdigest()


def build_join(
    own: Ids, others: Ids, table: pd.DataFrame, id_names: tuple[str, ...], *, keeps_zeros: bool
) -> tuple[Join, JoinCounts]:
    """`own` are the ids of all rows, and `others` those of `table`.

    An id whose rows in the table contradict each other is left out, since nothing says which of them is right.
    """
    if not keeps_zeros:
        own = without_zeros(own)
        others = without_zeros(others)
    has_id = others.notna().to_numpy()
    table = table[has_id].reset_index(drop=True)
    listed = others[has_id].reset_index(drop=True)
    is_repeated = listed.duplicated(keep=False)
    with_ids = pd.concat([listed.to_frame(), table], axis=1, ignore_index=True)
    versions = with_ids[is_repeated].drop_duplicates()[0]
    contradicted = pd.Index(versions[versions.duplicated()].unique())
    is_kept = ~listed.duplicated().to_numpy() & ~_is_among(listed, contradicted)
    join = Join(id_names, keeps_zeros, pd.Index(listed[is_kept]), table[is_kept].reset_index(drop=True))

    is_matched = _is_among(own, join.ids)
    is_contradicted = _is_among(own, contradicted)
    own_ids = own.dropna()
    counts: JoinCounts = {
        "matched": int(is_matched.sum()),
        "unmatched": int((~is_matched & ~is_contradicted).sum()),
        "contradicted": int(is_contradicted.sum()),
        "repeated_in_data": own_ids[own_ids.duplicated()].nunique(),
        "rows": len(others),
        "unused": int((~_is_among(others, pd.Index(own_ids.unique()))).sum()),
        "repeated": listed[is_repeated].nunique(),
        "contradictory": len(contradicted),
    }
    if not is_matched.all():
        # An empty row gives the columns dtypes that hold a gap, so that all parts of a large file get the same ones.
        join = replace(join, people=join.people.reindex(range(NO_MATCH, len(join.ids))))
    return join, counts


def _is_among(ids: Ids, distinct: pd.Index[Any]) -> Array:
    return np.asarray(distinct.get_indexer(pd.Index(ids)) != NO_MATCH)
