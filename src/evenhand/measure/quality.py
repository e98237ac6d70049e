"""How well a model predicts."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive row outscores a negative one, with ties counted as half."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    beaten = np.searchsorted(negatives, scores[positive], "left") + np.searchsorted(
        negatives, scores[positive], "right"
    )
    return float(beaten.mean() / 2 / len(negatives))


def quality(decisions: Array, scores: Array, truth: Array, positive: int | None) -> dict[str, float | None]:
    """F1 and AUC are those of the positive class. Without one, F1 is the mean over the classes."""
    decisions, scores, truth = (values[truth >= 0] for values in (decisions, scores, truth))
    classes = np.unique(truth)

    def f1(label: int) -> float:
        return float(
            2
            * ((decisions == label) & (truth == label)).sum()
            / max(1, (decisions == label).sum() + (truth == label).sum())
        )

    return {
        "accuracy": float((decisions == truth).mean()),
        "balanced_accuracy": float(np.mean([(decisions[truth == label] == label).mean() for label in classes])),
        "f1": float(np.mean([f1(label) for label in classes])) if positive is None else f1(positive),
        "auc": None if positive is None or np.isnan(scores).any() else auc(scores, truth == positive),
        "approval": None if positive is None else float((decisions == positive).mean()),
    }
