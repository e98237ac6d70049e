"""Figures per protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.arrays import Array
from evenhand.data.column import Column
from evenhand.measure.flips import Outcomes
from evenhand.measure.rates import rate

MISSING = "(missing)"
_MAX_GROUPS = 12
_BANDS = 5


def groups_of(column: Column, codes: Array) -> tuple[Array, list[str]]:
    """Each row's group and the groups' names. A number with many values is cut into bands of equal size."""
    values, groups = np.unique(codes, return_inverse=True)
    if column.numeric and len(values) > _MAX_GROUPS:
        edges = np.unique(np.nanquantile(codes, np.arange(1, _BANDS) / _BANDS, method="lower"))
        _, bands = np.unique(np.where(np.isnan(values), _BANDS, np.searchsorted(edges, values)), return_inverse=True)
        ends = [[column.value_of(end) for end in values[bands == band][[0, -1]]] for band in range(bands.max() + 1)]
        return bands[groups], [MISSING if low is None else f"{low:g} to {high:g}" for low, high in ends]
    return groups, [MISSING if (value := column.value_of(code)) is None else str(value) for code in values]


def directions(column: Column, outcomes: Outcomes, entry: int, favoured: int | None) -> list[dict[str, Any]]:
    """Flips per group; with a favourable label, how many would gain or lose it as a twin."""
    groups, names = groups_of(column, outcomes.protected[:, entry])

    def count(marked: Array) -> Array:
        return np.bincount(groups[marked], minlength=len(names))

    flipped, tested = count(outcomes.flipped[:, entry]), count(outcomes.tested[:, entry])
    rows = [{"group": name, **rate(flipped[at], tested[at])} for at, name in enumerate(names)]
    if favoured is not None:
        has_it = outcomes.decisions == favoured
        gain, lose = count(~has_it & outcomes.favoured_twin[:, entry]), count(has_it & outcomes.flipped[:, entry])
        for at, row in enumerate(rows):
            row |= {"would_gain": int(gain[at]), "would_lose": int(lose[at])}
    return rows
