"""How far a regressor's outputs are from the true values."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.study.targets import true_values
from evenhand.summary.figures import AuditFigures, OutputError


def measure(audit: Measured) -> AuditFigures:
    truth = true_values(audit.study)
    if truth is None:
        return {}
    _, results = audit.sample()
    truth = truth[: len(results.scores)]  # an interrupted audit has results for only the first rows
    return {"error": output_error(results.scores, truth)} if np.isfinite(truth).any() else {}


def output_error(outputs: Array, truth: Array) -> OutputError:
    """Over the rows with a known true value."""
    misses = (outputs - truth)[np.isfinite(truth)]
    return {"rows": len(misses), "rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(np.abs(misses).mean())}
