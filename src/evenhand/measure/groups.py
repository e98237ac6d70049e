"""Figures per protected group: who flips and which way, approval rates, and error rates."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.twins import Twins
from evenhand.measure.flips import RowResults, entries
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array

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


def directions(column: Column, outcomes: RowResults, entry: int, favoured: int | None) -> list[dict[str, Any]]:
    """Flips per group; with a favourable label, how many would gain or lose it as a twin."""
    groups, names = groups_of(column, outcomes.protected[:, entry])

    def count(marked: Array) -> Array:
        return np.bincount(groups[marked], minlength=len(names))

    flipped = count(outcomes.flipped[:, entry])
    tested = count(outcomes.tested[:, entry])
    rows = [{"group": name, **rate(flipped[at], tested[at])} for at, name in enumerate(names)]
    if favoured is not None:
        has_it = outcomes.decisions == favoured
        gain = count(~has_it & outcomes.favoured_twin[:, entry])
        lose = count(has_it & outcomes.flipped[:, entry])
        for at, row in enumerate(rows):
            row |= {"would_gain": int(gain[at]), "would_lose": int(lose[at])}
    return rows


def group_rates(
    groups: Array, names: list[str], decisions: Array, truth: Array | None, positive: int | None
) -> dict[str, Any]:
    """Approval and error rates per group, and each rate's gap: its largest value less its smallest."""

    def share(hits: Array, among: Array) -> list[float | None]:
        totals, counts = (np.bincount(groups[marked], minlength=len(names)) for marked in (among, hits & among))
        return [float(count / total) if total else None for count, total in zip(counts, totals, strict=True)]

    rates = {}
    if positive is not None:
        rates["approval"] = share(decisions == positive, np.ones(len(groups), dtype=bool))
    if truth is not None:
        rates["accuracy"] = share(decisions == truth, truth >= 0)
    if truth is not None and positive is not None:
        rates["true_positive_rate"] = share(decisions == positive, truth == positive)
        rates["false_positive_rate"] = share(decisions == positive, (truth >= 0) & (truth != positive))
    sizes = np.bincount(groups, minlength=len(names))
    known = {key: [value for value in values if value is not None] for key, values in rates.items()}
    return {
        "groups": [
            {"group": name, "rows": int(sizes[at]), **{key: values[at] for key, values in rates.items()}}
            for at, name in enumerate(names)
        ],
        "gaps": {key: max(values) - min(values) for key, values in known.items() if values},
    }


def rates_by_group(
    twins: Twins, protected: Array, decisions: Array, truth: Array | None, positive: int | None
) -> list[dict[str, Any]]:
    """For each attribute, then for their intersection. `protected` holds the rows' own values."""
    splits = [groups_of(attribute.column, protected[:, at]) for at, attribute in enumerate(twins.attributes)]
    if len(splits) > 1:
        sizes = [len(names) for _, names in splits]
        present, groups = np.unique(np.ravel_multi_index([groups for groups, _ in splits], sizes), return_inverse=True)
        parts = np.column_stack(np.unravel_index(present, sizes))
        splits.append(
            (groups, [", ".join(names[at] for (_, names), at in zip(splits, part, strict=True)) for part in parts])
        )
    return [
        {"protected": names, **group_rates(*split, decisions, truth, positive)}
        for names, split in zip(entries(twins), splits, strict=True)
    ]
