"""What the decision comes to on the real rows. A cut-off that is the wrong way round shows here."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.study import Study
from evenhand.summary.figures import Approval, AuditFigures

_FEWEST_ROWS = 10


def measure(audit: Measured) -> AuditFigures:
    return {"approval": approval(audit.rule, Answers(audit.results.decisions, audit.results.scores))}


def in_probe(study: Study) -> AuditFigures:
    """For a job that does not go through the real rows: from those few that the set-up checks asked about."""
    real = study.probe.real
    if len(real) < _FEWEST_ROWS:
        return {}
    return {"approval": approval(study.rule, study.probe.answers.take(real), sampled=True)}


def approval(rule: DecisionRule, answers: Answers, *, sampled: bool = False) -> Approval:
    """`answers` are those of real rows: of all, or with `sampled` of some."""
    figures: Approval = {"rows": len(answers.decisions), "sampled": sampled, "rate": None}
    if isinstance(rule, ToleranceRule):
        assert answers.scores is not None
        figures["mean_output"] = float(answers.scores.mean(dtype=float))
        return figures
    if rule.approved:
        figures["approved"] = int(rule.approves(answers.decisions).sum())
        figures["rate"] = figures["approved"] / figures["rows"]
    codes, counts = np.unique(answers.decisions, return_counts=True)
    count_of = dict(zip(codes.tolist(), counts.tolist(), strict=True))
    figures["decisions"] = [{"decision": label, "rows": count_of.get(code, 0)} for code, label in _in_order(rule)]
    return figures


def _in_order(rule: DecisionRule) -> list[tuple[int, object]]:
    """Labels that are learnt as they occur come in no fixed order."""
    pairs = list(rule.labels.items())
    return pairs if rule.classes is not None else sorted(pairs, key=lambda pair: str(pair[1]))
