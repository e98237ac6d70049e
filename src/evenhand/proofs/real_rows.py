"""What the real rows show. A real flip is the most telling witness, and a real gap is where the search starts."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array
from evenhand.proofs.reading import Reading
from evenhand.proofs.witnesses import Witnesses
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.study.subject import slices
from evenhand.study.verdicts import judge

_MOST_TWINS = 1_000_000
_TWINS_AT_ONCE = 100_000


class RealRows(NamedTuple):
    scores: Array  # of those that were tried
    largest_gap: float


def with_blanks(plan: Plan) -> Plan:
    """A number that the data leaves blank may be missing in the domain too, though its bounds are declared."""
    has_blanks = np.asarray(np.isnan(plan.rows).any(axis=0))
    columns = zip(plan.schema.columns, has_blanks, strict=True)
    return replace(plan, schema=Schema(replace(column, missing=True) if blank else column for column, blank in columns))


def within_domain(plan: Plan) -> Array:
    """Which real rows a proof covers, shape (rows,). It takes their protected and linked columns as they are."""
    if not plan.has_data:
        return np.zeros(len(plan.rows), dtype=bool)
    is_bounded = plan.schema.is_usable.copy()
    is_bounded[plan.twins.columns] = False
    return np.asarray(~(plan.schema.outside(plan.rows) & is_bounded).any(axis=1))


def try_real_rows(study: Study, reading: Reading, witnesses: Witnesses) -> RealRows:
    """Tries them with all their twins, or an even sample of very many."""
    plan = study.plan
    positions = np.flatnonzero(within_domain(plan))
    positions = positions[:: 1 + len(positions) * plan.twins.size // _MOST_TWINS]
    own_scores = [np.zeros(0)]
    largest = 0.0
    for part in slices(len(positions), _TWINS_AT_ONCE // plan.twins.size):
        verdicts = judge(study.subject, plan.twins, plan.rows[positions[part]])
        scores = verdicts.answers.scores
        assert scores is not None
        own_scores.append(scores[:, 0])
        around = reading.scale.sums_around(scores.ravel().astype(float)).reshape(*scores.shape, 2)
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.fmax(around[..., 0] - around[:, :1, 1], around[:, :1, 0] - around[..., 1]))

        row, slot = np.unravel_index(np.where(verdicts.differing, gaps, -np.inf).argmax(), gaps.shape)
        if verdicts.differing[row, slot]:
            witnesses.try_flip(verdicts.grid.pick(np.array([row, row]), np.array([0, slot])), int(positions[part][row]))
        row, slot = np.unravel_index(np.where(verdicts.grid.index >= 0, gaps, -np.inf).argmax(), gaps.shape)
        pair = verdicts.grid.pick(np.array([row, row]), np.array([0, slot]))
        largest = max(largest, witnesses.try_gap(pair, int(positions[part][row])))
    return RealRows(np.concatenate(own_scores), largest)
