"""How well a model predicts."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.study.decisions import DecisionRule
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.summary.figures import AuditFigures, Quality


def measure(audit: Measured) -> AuditFigures:
    if audit.truth is None or not (audit.truth >= 0).any() or isinstance(audit.rule, ToleranceRule):
        return {"quality": None}
    return {"quality": quality(audit.results.decisions, audit.results.scores, audit.truth, audit.rule)}


def quality(decisions: Array, scores: Array, truth: Array, rule: DecisionRule) -> Quality:
    """Over the rows with a known outcome. F1 and AUC are those of approval; without any, F1 is the classes' mean."""
    known = truth >= 0
    approved = rule.approves(decisions[known])
    deserving = rule.by_class.approves(truth[known])
    merits = -scores[known] if rule.prefers_low else scores[known]
    decisions, truth = like_for_like(rule, decisions[known], truth[known])
    classes = np.unique(truth)
    recalls = [(decisions[truth == label] == label).mean() for label in classes]
    f1s = [_f1(approved, deserving)] if rule.approved else [_f1(decisions == each, truth == each) for each in classes]
    return {
        "accuracy": float((decisions == truth).mean()),
        "balanced_accuracy": float(np.mean(recalls)),
        "f1": float(np.mean(f1s)),
        "auc": auc(merits, deserving) if rule.approved and not np.isnan(merits).any() else None,
        "approval": float(approved.mean()) if rule.approved else None,
    }


def like_for_like(rule: DecisionRule, decisions: Array, truth: Array) -> tuple[Array, Array]:
    """Codes that are equal where a decision is right. A band is, if it approves just those of a favourable class."""
    if isinstance(rule, BandRule):
        return rule.approves(decisions), rule.by_class.approves(truth)
    return decisions, truth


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
    positives = np.sort(scores[positive])  # which makes the searches several times faster
    beaten = np.searchsorted(negatives, positives, "left")
    beaten_or_tied = np.searchsorted(negatives, positives, "right")
    return float((beaten + beaten_or_tied).mean() / 2 / len(negatives))
