"""Under a tolerance: which way, and how far, each group's outputs would move in another group."""

from __future__ import annotations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.measure.groups import grouping
from evenhand.numerics.arrays import Array
from evenhand.summary.figures import EntryFigures, OutputChanges, Spread

_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    results = audit.results
    attributes = audit.plan.twins.attributes
    if results.mean_change is None or results.up is None or results.down is None or entry == len(attributes):
        return {}
    groups = grouping(attributes[entry].column, results.protected[:, entry])
    listed: list[OutputChanges] = []
    for number, name in enumerate(groups.names):
        members = (groups.of_row == number) & results.tested[:, entry]
        if not members.any():
            continue
        change = results.mean_change[members, entry].astype(float)
        size = np.abs(results.scores[members])
        has_size = size > 0
        listed.append(
            {
                "group": name,
                "rows": int(members.sum()),
                "higher": int(results.up[members, entry].sum()),
                "lower": int(results.down[members, entry].sum()),
                "amount": _spread(change),
                "standard_error": float(change.std(ddof=1) / np.sqrt(len(change))) if len(change) > 1 else None,
                "share": _spread(change[has_size] / size[has_size]) if has_size.any() else None,
            }
        )
    return {"changes": listed}


def _spread(changes: Array) -> Spread:
    p5, p25, median, p75, p95 = np.quantile(changes, _QUANTILES).tolist()
    return {"mean": float(changes.mean()), "p5": p5, "p25": p25, "median": median, "p75": p75, "p95": p95}
