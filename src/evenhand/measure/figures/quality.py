"""How well a model predicts."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import among, share, total, weigh_nothing
from evenhand.study.decisions import DecisionRule
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.summary.figures import AuditFigures, Quality


def measure(audit: Measured) -> AuditFigures:
    results = audit.results
    if audit.truth is None or weigh_nothing(audit.truth >= 0, results.weights) or isinstance(audit.rule, ToleranceRule):
        return {"quality": None}
    return {"quality": quality(results.decisions, results.scores, audit.truth, audit.rule, results.weights)}


def quality(decisions: Array, scores: Array, truth: Array, rule: DecisionRule, weights: Array | None = None) -> Quality:
    """Over the rows with a known outcome. F1 and AUC are those of approval; without any, F1 is the classes' mean."""
    known = truth >= 0 if weights is None else (truth >= 0) & (weights > 0)
    weights = among(weights, known)
    approved = rule.approves(decisions[known])
    deserving = rule.by_class.approves(truth[known])
    merits = -scores[known] if rule.prefers_low else scores[known]
    decisions, truth = like_for_like(rule, decisions[known], truth[known])
    classes = np.unique(truth)
    is_right = decisions == truth
    in_classes = [truth == label for label in classes]
    recalls = [total(is_right & in_class, weights) / total(in_class, weights) for in_class in in_classes]
    pairs = [(approved, deserving)] if rule.approved else [(decisions == each, truth == each) for each in classes]
    f1s = [_f1(decided, actual, weights) for decided, actual in pairs]
    return {
        "accuracy": share(is_right, weights),
        "balanced_accuracy": float(np.mean(recalls)),
        "f1": float(np.mean(f1s)),
        "auc": auc(merits, deserving, weights) if rule.approved and not np.isnan(merits).any() else None,
        "approval": share(approved, weights) if rule.approved else None,
    }


def like_for_like(rule: DecisionRule, decisions: Array, truth: Array) -> tuple[Array, Array]:
    """Codes that are equal where a decision is right. A band is, if it approves just those of a favourable class."""
    if isinstance(rule, BandRule):
        return rule.approves(decisions), rule.by_class.approves(truth)
    return decisions, truth


def _f1(decided: Array, actual: Array, weights: Array | None) -> float:
    both_sides = total(decided, weights) + total(actual, weights)
    return 2 * total(decided & actual, weights) / both_sides if both_sides else 0.0


def auc(scores: Array, positive: Array, weights: Array | None = None) -> float | None:
    """The chance that a positive row outscores a negative one, with ties counted as half.

    The proxies call this for each column and group, where the input checks of `sklearn.metrics` would take most of
    the time.
    """
    if positive.all() or not positive.any():
        return None
    if weights is not None:
        from sklearn.metrics import roc_auc_score

        return float(roc_auc_score(positive, scores, sample_weight=weights))
    negatives = np.sort(scores[~positive])
    positives = np.sort(scores[positive])  # which makes the searches several times faster
    beaten = np.searchsorted(negatives, positives, "left")
    beaten_or_tied = np.searchsorted(negatives, positives, "right")
    return float((beaten + beaten_or_tied).mean() / 2 / len(negatives))
