"""How far scores move between a row and its twins, and how many rows would flip at other cut-offs."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.weights import among, mean, quantiles, share, weigh_nothing
from evenhand.study.score_rules import ToleranceRule
from evenhand.summary.figures import EntryFigures

_LARGE_GAP = 0.1  # of a probability, or of the range in which nine tenths of a regressor's outputs lie
_CUT_OFFS = np.arange(1, 20) / 20  # probabilities, or quantiles of a regressor's outputs


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    if isinstance(audit.rule, ToleranceRule):  # it has no cut-off, and `changes.py` gives its gaps with their signs
        return {}
    results = audit.results
    tested = results.tested[:, entry]
    scores = results.scores[tested]
    # With several classes and no favourable one, a row's score and its twin's may belong to different classes.
    comparable = bool(audit.rule.scored)
    if weigh_nothing(tested, results.weights) or np.isnan(scores).any() or not comparable:
        return {}
    weights = among(results.weights, tested)

    large = _LARGE_GAP
    cut_offs = _CUT_OFFS
    if audit.rule.kind == "values":
        large = _LARGE_GAP * float(np.ptp(quantiles(scores, [0.05, 0.95], weights)))
        cut_offs = np.unique(quantiles(scores, _CUT_OFFS, weights))
    lowest = results.lowest[:, entry][tested]
    highest = results.highest[:, entry][tested]
    gaps = (highest - lowest).astype(float)
    curve = []
    for cut in cut_offs.astype(np.float32).tolist():  # in the precision of the stored scores
        would_flip = (lowest < cut) & (highest >= cut)
        curve.append([float(f"{cut:.6g}"), share(would_flip, weights)])
    return {
        "score_gaps": {
            "mean": mean(gaps, weights),
            "p95": float(quantiles(gaps, [0.95], weights)[0]),
            "max": float(gaps.max()),
            "large": large,
            "large_without_flip": int(((gaps > large) & ~results.flipped[:, entry][tested]).sum()),
        },
        "cutoffs": curve,
    }
