"""A proof as result.json holds it."""

from __future__ import annotations

import numpy as np

from evenhand.proofs.prover import Prover
from evenhand.study.study import Study
from evenhand.summary.proof import Ending, Gap, GapUnit, Proof, ProofMethod


def proof_by_bounds(study: Study, prover: Prover, *, was_interrupted: bool) -> Proof:
    prover.check_figures()
    last = prover.milestone()
    ending: Ending = "interrupted" if was_interrupted else "time"
    return {
        "protected": study.plan.twins.names,
        "verdict": prover.verdict,
        "method": "bounds",
        "gap": _gap(prover),
        "rate": {"lower": last["lower"], "upper": last["upper"]},
        "ending": "finished" if prover.is_finished else ending,
        "seconds": prover.seconds,
        "boxes": prover.flips.bounded + prover.gap.bounded,
        "milestones": [*prover.milestones, last],
    }


def _gap(prover: Prover) -> Gap:
    scale = prover.reading.scale
    bound = prover.gap_bound
    with np.errstate(over="ignore"):
        at_risk = np.sort(scale.scores(prover.reading.cut_offs + np.array([-bound, bound])), axis=1)
    largest = np.finfo(float).max  # JSON has no infinity
    at_risk = at_risk.clip(0, 1) if scale.gives_probabilities else at_risk.clip(-largest, largest)
    gap: Gap = {
        "found": prover.witnesses.largest_gap,
        "bound": bound,
        "unit": scale.unit,
        "exact": prover.gap.is_exact,
        "at_risk": at_risk.tolist(),
    }
    scores, largest_real = prover.real_rows
    if len(scores):
        is_at_risk = ((at_risk[:, 0] <= scores[:, None]) & (scores[:, None] <= at_risk[:, 1])).any(axis=1)
        gap["real"] = {"rows": len(scores), "largest": largest_real, "protected": int((~is_at_risk).sum())}
    return gap


def proof_by_construction(study: Study, method: ProofMethod) -> Proof:
    """For a model that cannot tell a row from its twins."""
    unit: GapUnit = "probability" if study.rule.kind == "probabilities" else "output"
    return {
        "protected": study.plan.twins.names,
        "verdict": "none",
        "method": method,
        "gap": {"found": 0.0, "bound": 0.0, "unit": unit, "exact": True, "at_risk": []},
        "rate": {"lower": 0.0, "upper": 0.0},
        "ending": "finished",
        "seconds": 0.0,
        "boxes": 0,
        "milestones": [],
    }
