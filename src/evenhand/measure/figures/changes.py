"""Under a tolerance: which way, and how far, each group's outputs would move in another group."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.arrays import Array
from evenhand.numerics.weights import among, mean, quantiles, standard_error, weigh_nothing
from evenhand.summary.figures import EntryFigures, OutputChanges, Spread

_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    results = audit.results
    attributes = audit.plan.twins.attributes
    if results.mean_change is None or results.up is None or results.down is None or entry == len(attributes):
        return {}
    groups = audit.tested_groups[entry]
    listed: list[OutputChanges] = []
    for number, name in enumerate(groups.names):
        members = (groups.of_row == number) & results.tested[:, entry]
        if weigh_nothing(members, results.weights):
            continue
        weights = among(results.weights, members)
        change = results.mean_change[members, entry].astype(float)
        size = np.abs(results.scores[members])
        has_size = size > 0
        relative = None
        if not weigh_nothing(has_size, weights):
            relative = _spread(change[has_size] / size[has_size], among(weights, has_size))
        listed.append(
            {
                "group": name,
                "rows": int(members.sum()),
                "higher": int(results.up[members, entry].sum()),
                "lower": int(results.down[members, entry].sum()),
                "amount": _spread(change, weights),
                "standard_error": standard_error(change, weights),
                "share": relative,
            }
        )
    return {"changes": listed}


def _spread(changes: Array, weights: Array | None) -> Spread:
    p5, p25, median, p75, p95 = quantiles(changes, _QUANTILES, weights).tolist()
    return {"mean": mean(changes, weights), "p5": p5, "p25": p25, "median": median, "p75": p75, "p95": p95}
