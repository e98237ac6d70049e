"""What stands beside a flip rate: hot spots, group rates, proxies, score gaps and other cut-offs."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.domain.space import Space
from evenhand.measure.flips import RowResults
from evenhand.measure.groups import directions, rates_by_group
from evenhand.measure.hotspots import hot_spots
from evenhand.measure.proxies import proxies
from evenhand.measure.quality import quality
from evenhand.numerics.arrays import Array, Rows
from evenhand.study.decisions import DecisionRule

_LARGE_GAP = 0.1


def score_context(outcomes: RowResults, entry: int, rule: DecisionRule) -> dict[str, Any]:
    """How far scores spread over a row and its twins, and how many rows would flip at other cut-offs."""
    tested = outcomes.tested[:, entry]
    lowest = outcomes.lowest[tested, entry]
    highest = outcomes.highest[tested, entry]
    scores = outcomes.scores[tested]
    if not len(scores) or np.isnan(scores).any() or (len(rule.labels) > 2 and rule.favoured is None):
        return {}
    gaps = (highest - lowest).astype(float)
    values = rule.kind == "values"
    large = _LARGE_GAP * float(np.ptp(np.quantile(scores, [0.05, 0.95]))) if values else _LARGE_GAP
    shares = np.arange(1, 20) / 20
    return {
        "score_gaps": {
            "mean": float(gaps.mean()),
            "p95": float(np.quantile(gaps, 0.95)),
            "max": float(gaps.max()),
            "large": large,
            "large_without_flip": int(((gaps > large) & ~outcomes.flipped[tested, entry]).sum()),
        },
        "cutoffs": [
            [float(f"{cut:.6g}"), float(((lowest < cut) & (highest >= cut)).mean())]
            for cut in (np.unique(np.quantile(scores, shares)) if values else shares).astype(np.float32).tolist()
        ],
    }


def context(
    space: Space, rule: DecisionRule, outcomes: RowResults, truth: Array | None, sample: Rows, at: Array
) -> dict[str, Any]:
    """`sample` holds the rows at positions `at` among the outcomes: all of them, unless the file is streamed."""
    twins = space.twins
    known = truth is not None and (truth >= 0).any()
    return {
        "hot_spots": _hot_spots(space, rule, sample, outcomes.take(at)),
        "groups": rates_by_group(twins, outcomes.protected, outcomes.decisions, truth, rule.positive),
        "quality": quality(outcomes.decisions, outcomes.scores, truth, rule.positive)
        if truth is not None and known
        else None,
        "proxies": proxies(space.schema, twins, sample),
    }


def _hot_spots(space: Space, rule: DecisionRule, rows: Rows, outcomes: RowResults) -> list[dict[str, Any]]:
    listed = []
    for entry, attribute in enumerate(space.twins.attributes):
        tested = outcomes.take(outcomes.tested[:, entry])
        columns = np.setdiff1d(np.union1d(space.free, space.twins.protected), attribute.position)
        for spot, inside in hot_spots(space.schema, columns, rows[outcomes.tested[:, entry]], tested.flipped[:, entry]):
            groups = directions(attribute.column, tested.take(inside), entry, rule.favoured)
            listed.append({"protected": attribute.name, **spot, "groups": groups})
    return sorted(listed, key=lambda spot: -spot["share_of_flips"] * spot["confirmed"]["flipped"])
