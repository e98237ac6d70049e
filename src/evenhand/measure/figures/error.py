"""How far a regressor's outputs are from the true values."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import among, mean, weigh_nothing
from evenhand.study.targets import true_values
from evenhand.summary.figures import AuditFigures, OutputError


def measure(audit: Measured) -> AuditFigures:
    truth = true_values(audit.study)
    if truth is None:
        return {}
    _, results = audit.sample()
    truth = truth[: len(results.scores)]  # an interrupted audit has results for only the first rows
    if weigh_nothing(np.isfinite(truth), results.weights):
        return {}
    return {"error": output_error(results.scores, truth, results.weights)}


def output_error(outputs: Array, truth: Array, weights: Array | None = None) -> OutputError:
    """Over the rows with a known true value."""
    is_known = np.isfinite(truth)
    misses = (outputs - truth)[is_known]
    weights = among(weights, is_known)
    return {"rows": len(misses), "rmse": mean(misses**2, weights) ** 0.5, "mae": mean(np.abs(misses), weights)}
