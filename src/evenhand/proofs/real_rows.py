"""What the real rows show. A real flip is the most telling witness, and a real gap is where the search starts."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.proofs.reading import Reading
from evenhand.proofs.witnesses import Witnesses
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.study.subject import slices
from evenhand.study.verdicts import judge
from evenhand.summary.proof import RealGap

_MOST_TWINS = 1_000_000
_TWINS_AT_ONCE = 100_000


def within_domain(plan: Plan) -> Array:
    """Which real rows a proof covers, shape (rows,). It takes their protected and linked columns as they are."""
    if not plan.has_data:
        return np.zeros(len(plan.rows), dtype=bool)
    is_bounded = plan.schema.is_usable.copy()
    is_bounded[plan.twins.columns] = False
    return np.asarray(~(plan.schema.outside(plan.rows) & is_bounded).any(axis=1))


def try_real_rows(study: Study, reading: Reading, witnesses: Witnesses) -> RealGap | None:
    """The largest gap among them, or among the first of very many."""
    plan = study.plan
    positions = np.flatnonzero(within_domain(plan))[: _MOST_TWINS // plan.twins.size]
    largest = 0.0
    for part in slices(len(positions), _TWINS_AT_ONCE // plan.twins.size):
        verdicts = judge(study.subject, plan.twins, plan.rows[positions[part]])
        witnesses.queries += verdicts.asked * study.subject.cost
        scores = verdicts.answers.scores
        assert scores is not None
        around = reading.scale.sums_around(scores.ravel().astype(float)).reshape(*scores.shape, 2)
        with np.errstate(invalid="ignore"):
            gaps = np.nan_to_num(np.fmax(around[..., 0] - around[:, :1, 1], around[:, :1, 0] - around[..., 1]))

        row, slot = np.unravel_index(np.where(verdicts.differing, gaps, -np.inf).argmax(), gaps.shape)
        if verdicts.differing[row, slot]:
            witnesses.try_flip(verdicts.grid.pick(np.array([row, row]), np.array([0, slot])), int(positions[part][row]))
        row, slot = np.unravel_index(np.where(verdicts.grid.index >= 0, gaps, -np.inf).argmax(), gaps.shape)
        pair = verdicts.grid.pick(np.array([row, row]), np.array([0, slot]))
        largest = max(largest, witnesses.try_gap(pair, int(positions[part][row])))
    return RealGap(gap=largest, rows=len(positions)) if len(positions) else None
