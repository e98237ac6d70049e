"""What the decision comes to on the real rows. A cut-off that is the wrong way round shows here."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import mean, share
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.study import Study
from evenhand.summary.figures import Approval, AuditFigures

_FEWEST_ROWS = 10


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    return {"approval": approval(audit.rule, Answers(results.decisions, results.scores), weights=results.weights)}


def in_probe(study: Study) -> AuditFigures:
    """For a job that does not go through the real rows: from those few that the set-up checks asked about."""
    real = study.probe.real
    if len(real) < _FEWEST_ROWS:
        return {}
    return {"approval": approval(study.rule, study.probe.answers.take(real), sampled=True)}


def approval(rule: DecisionRule, answers: Answers, *, sampled: bool = False, weights: Array | None = None) -> Approval:
    """`answers` are those of real rows: of all, or with `sampled` of some."""
    figures: Approval = {"rows": len(answers.decisions), "sampled": sampled, "rate": None}
    weights = weights if weights is not None and weights.any() else None  # an interrupted run may have no weight yet
    if weights is not None:
        figures["weighted"] = True
    if isinstance(rule, ToleranceRule):
        assert answers.scores is not None
        figures["mean_output"] = mean(answers.scores, weights)
        return figures
    if rule.approved:
        approved = rule.approves(answers.decisions)
        figures["approved"] = int(np.count_nonzero(approved))
        figures["rate"] = share(approved, weights)
    codes, counts = np.unique(answers.decisions, return_counts=True)
    count_of = dict(zip(codes.tolist(), counts.tolist(), strict=True))
    figures["decisions"] = [{"decision": label, "rows": count_of.get(code, 0)} for code, label in _in_order(rule)]
    if weights is not None:
        for counted, (code, _) in zip(figures["decisions"], _in_order(rule), strict=True):
            counted["weighted_share"] = share(answers.decisions == code, weights)
    return figures


def _in_order(rule: DecisionRule) -> list[tuple[int, object]]:
    """Labels that are learnt as they occur come in no fixed order."""
    pairs = list(rule.labels.items())
    return pairs if rule.classes is not None else sorted(pairs, key=lambda pair: str(pair[1]))
