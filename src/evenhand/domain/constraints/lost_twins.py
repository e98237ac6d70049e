"""Warns of constraints that forbid nearly every twin. A search would then find nothing, which looks like fairness."""

from __future__ import annotations

import numpy as np

from evenhand.domain.constraints.rules import Constraints, shown
from evenhand.domain.twins import Twins
from evenhand.numerics.arrays import Array, Rows

_MIN_TRIAL_ROWS = 50
_MAX_TRIAL_ROWS = 1000
_MAX_TRIAL_TWINS = 500_000
_MIN_SHARE_WITH_TWIN = 0.05
_MAX_BLAMED = 3


def twin_warning(constraints: Constraints, twins: Twins, rng: np.random.Generator) -> str | None:
    """The warning, if for some attribute almost no valid row has a valid twin."""
    rows = _valid_rows(constraints, twins, rng)
    if not len(rows):
        return (
            "Almost no row satisfies both the constraints and the twins' values and links, so finding nothing would "
            "mean nothing. Check the constraints against [twins]."
        )
    grid, changes = twins.grid(rows)
    row_of_twin, slot_of_twin = np.nonzero(grid.index >= 0)
    broken = constraints.broken(grid.pick(row_of_twin, slot_of_twin))  # (constraints, twins)
    is_valid = ~broken.any(axis=0)
    for number, name in enumerate(twins.names):
        changes_attribute = changes[slot_of_twin, number]
        rows_with_twin = np.unique(row_of_twin[is_valid & changes_attribute])
        share = len(rows_with_twin) / len(rows)
        times_broken = broken[:, changes_attribute].sum(axis=1)
        if share < _MIN_SHARE_WITH_TWIN and times_broken.any():
            return _few_twins_message(name, share, constraints.texts, times_broken)
    return None


def _valid_rows(constraints: Constraints, twins: Twins, rng: np.random.Generator) -> Rows:
    """Random rows that satisfy the constraints and agree with their links. There may be none."""
    schema = constraints.schema
    count = min(_MAX_TRIAL_ROWS, _MAX_TRIAL_TWINS // twins.size)
    count = max(_MIN_TRIAL_ROWS, count)
    rows = twins.randomised(schema.sample(count, rng), rng)
    every_column = np.arange(len(schema))
    unprotected = np.setdiff1d(every_column, twins.protected)
    # Protected values change only where nothing else mends the row, so that the groups stay evenly represented.
    rows = twins.conform(constraints.repair(rows, rng, unprotected))
    rows = twins.conform(constraints.repair(rows, rng, every_column))
    valid: Rows = rows[constraints(rows)]
    return valid


def _few_twins_message(name: str, share: float, texts: list[str], times_broken: Array) -> str:
    most_broken = np.argsort(-times_broken)[:_MAX_BLAMED]
    blamed = " and ".join(shown(texts[number]) for number in most_broken if times_broken[number])
    how_many = f"only {share:.1%} of rows" if share else "no row"
    return (
        f"The constraints leave {how_many} a valid twin with another {name}, so finding nothing would mean nothing. "
        f"Twins break {blamed}. If a column restates {name}, declare it under [twins.{name}] links, so that it "
        "changes too."
    )
