"""Splits the flips of linked twins among the protected column and its links."""

from __future__ import annotations

import numpy as np

from evenhand.domain.twins import Twins
from evenhand.measure.drivers.pairs import MOST_PAIRS, CountedSubject, FlippingPairs
from evenhand.measure.shares import rows_per_pair, shares
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.plan import Plan
from evenhand.summary.rates import Driver

_MOST_ROWS = 6000


def planned_rows(plan: Plan, attribute: str) -> int:
    column_count = 1 + len(plan.linked_names(attribute))
    return min(len(plan.rows), _most_pairs(column_count)) * rows_per_pair(column_count)


def drivers(plan: Plan, subject: CountedSubject, twins: Twins, flips: FlippingPairs) -> list[Driver]:
    (attribute,) = twins.names
    names = [attribute, *plan.linked_names(attribute)]
    owners = _owners(plan, twins, names)
    kept = np.unique(np.linspace(0, len(flips.rows), _most_pairs(len(names)), endpoint=False).astype(int))
    kept = kept[kept < len(flips.rows)]
    rows = flips.rows[kept]
    twin_rows = flips.twins[kept]

    def mix(changed: Array) -> Rows:
        subject.count(len(rows))
        return np.asarray(np.where(changed[:, owners], twin_rows, rows))

    return shares(subject.subject, names, len(rows), mix, flips.weights[kept])


def _owners(plan: Plan, twins: Twins, names: list[str]) -> Array:
    """For each of the schema's columns, the place in `names` with which it changes.

    The attribute, at place 0, takes all that no link does: its own indicators, and columns that no twin changes.
    """
    of_row_links = {link.name: list(link.columns) for link in twins.row_links}
    owners = np.zeros(len(plan.schema), dtype=int)
    for place, name in enumerate(names[1:], start=1):
        owners[of_row_links[name] if name in of_row_links else plan.schema.positions[name]] = place
    return owners


def _most_pairs(column_count: int) -> int:
    return min(MOST_PAIRS, max(1, _MOST_ROWS // rows_per_pair(column_count)))
