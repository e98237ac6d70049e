"""Under bands: how many rows of each band have a twin in each other band."""

from __future__ import annotations

from itertools import permutations

import numpy as np

from evenhand.measure.figures import Measured
from evenhand.numerics.weights import share
from evenhand.study.score_rules import BandRule
from evenhand.summary.basics import Direction
from evenhand.summary.figures import EntryFigures, Move


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    rule = audit.rule
    results = audit.results
    if not isinstance(rule, BandRule) or results.twin_bands is None:
        return {}
    moves: list[Move] = []
    for own, other in permutations(rule.labels, 2):
        in_band = (results.decisions == own) & results.tested[:, entry]
        moved = (results.twin_bands[in_band, entry] & (1 << other)) > 0
        if not moved.any():
            continue
        move: Move = {
            "band": rule.labels[own],
            "twin_band": rule.labels[other],
            "direction": _direction(rule, is_up=other > own),
            "rows": int(np.count_nonzero(moved)),
            "of": len(moved),
        }
        if results.weights is not None:
            move["weighted_share"] = share(moved, results.weights[in_band])
        moves.append(move)
    return {"moves": moves}


def _direction(rule: BandRule, *, is_up: bool) -> Direction:
    if not rule.has_direction:
        return "up" if is_up else "down"
    return "worse" if is_up == rule.prefers_low else "better"
