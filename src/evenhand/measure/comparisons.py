"""The rates that stand beside an attribute's own: without its links, and with the suggested ones too."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.twins import Grid, Twins
from evenhand.measure.flips import slots_of_entries
from evenhand.measure.merits import Merits, Standpoints, merits_of
from evenhand.measure.rates import tally
from evenhand.numerics.arrays import Array, differ
from evenhand.study.subject import Subject
from evenhand.study.verdicts import Verdicts, judge


class Compared(NamedTuple):
    tally: Array
    asked: int
    merits: Merits | None  # None unless `standpoints` were given


def under_other_twins(
    subject: Subject,
    verdicts: Verdicts,
    entry: int,
    other: Twins,
    weights: Array | None,
    standpoints: Standpoints | None,
    positions: Array,
) -> Compared:
    """How the rows of `verdicts` fare under another definition of the twins of the attribute at `entry`.

    A link often changes only some rows, as that to "Husband" and "Wife" does. The others keep their verdicts.
    """
    rows = verdicts.grid.rows
    slots = slots_of_entries(verdicts.changes)[entry]
    other_grid, _ = other.grid(rows)
    is_changed = _has_other_twins(verdicts.grid.part(slice(None), slots), other_grid)
    flipped = np.asarray(verdicts.differing.T[slots].any(axis=0))
    asked = 0
    merits = []
    if standpoints is not None:
        kept = np.flatnonzero(flipped & ~is_changed)
        merits.append(merits_of(verdicts.part(kept), entry, standpoints, positions[kept]))
    if is_changed.any():
        anew = judge(subject, other, rows[is_changed])
        flipped[is_changed] = anew.flipped
        asked = anew.asked
        if standpoints is not None:
            merits.append(merits_of(anew, 0, standpoints, positions[is_changed]))
    has_twin = (other_grid.index.T[1:] >= 0).any(axis=0)
    return Compared(tally(flipped, np.asarray(has_twin), weights), asked, Merits.joined(merits) if merits else None)


def _has_other_twins(first: Grid, second: Grid) -> Array:
    """For two grids of the same rows, which rows differ in some slot. Shape (rows,)."""
    if first.index.shape != second.index.shape:
        return np.ones(len(first.rows), dtype=bool)
    is_other = (first.index >= 0) != (second.index >= 0)
    for column in np.union1d(first.columns, second.columns):
        is_other |= differ(_held_in(first, column), _held_in(second, column)) & (first.index >= 0)
    return np.asarray(np.ascontiguousarray(is_other.T).any(axis=0))


def _held_in(grid: Grid, column: int) -> Array:
    """What the twins hold in a column, shape (rows, slots), or (rows, 1) if the grid leaves it alone."""
    if column not in grid.columns:
        return grid.rows[:, [column]]
    return np.asarray(grid.table[:, grid.columns.tolist().index(column)].take(grid.index))
