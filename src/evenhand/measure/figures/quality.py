"""How well a model predicts."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.summary import AuditFigures, Quality


def measure(audit: Measured) -> AuditFigures:
    if audit.truth is None or not (audit.truth >= 0).any():
        return {"quality": None}
    return {"quality": quality(audit.results.decisions, audit.results.scores, audit.truth, audit.rule.positive)}


def quality(decisions: Array, scores: Array, truth: Array, positive: int | None) -> Quality:
    """Over the rows with a known outcome. F1 and AUC are the positive class's; without one, F1 is the classes' mean."""
    known = truth >= 0
    decisions = decisions[known]
    scores = scores[known]
    truth = truth[known]
    classes = np.unique(truth)
    recalls = [(decisions[truth == label] == label).mean() for label in classes]
    f1_classes = classes if positive is None else [positive]
    return {
        "accuracy": float((decisions == truth).mean()),
        "balanced_accuracy": float(np.mean(recalls)),
        "f1": float(np.mean([_f1(decisions == label, truth == label) for label in f1_classes])),
        "auc": None if positive is None or np.isnan(scores).any() else auc(scores, truth == positive),
        "approval": None if positive is None else float((decisions == positive).mean()),
    }


def _f1(decided: Array, actual: Array) -> float:
    return float(2 * (decided & actual).sum() / max(1, decided.sum() + actual.sum()))


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive row outscores a negative one, with ties counted as half.

    The proxies call this for each column and group, where the input checks of `sklearn.metrics` would take most of
    the time.
    """
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    beaten = np.searchsorted(negatives, scores[positive], "left")
    beaten_or_tied = np.searchsorted(negatives, scores[positive], "right")
    return float((beaten + beaten_or_tied).mean() / 2 / len(negatives))
