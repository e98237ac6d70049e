"""Hot spots: short rules for where flips concentrate, found on one half of the rows and confirmed on the other."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from evenhand.domain.column import Column
from evenhand.domain.schema import Schema
from evenhand.measure.rates import rate
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

_MAX_SPOTS = 3
_MAX_CONDITIONS = 3
_MAX_BINS = 128
_MAX_LISTED = 5
_MIN_ROWS = 10
_PENALTY = 4.0  # the log-likelihood that each bound of a rule must add
_FALSE_ALARM = 1e-3
_MIN_LIFT = 1.5


@dataclass(frozen=True)
class _Bins:
    """A column's rows by bin. For a number, bin i starts at `starts[i]`, and the last one holds the gaps."""

    column: Column
    codes: Array
    starts: Array | None

    @classmethod
    def of(cls, column: Column, values: Array) -> _Bins:
        if not column.numeric:
            return cls(column, values.astype(np.intp), None)
        starts = np.unique(values[np.isfinite(values)])
        if len(starts) > _MAX_BINS:
            starts = np.unique(
                np.quantile(values[np.isfinite(values)], np.arange(_MAX_BINS) / _MAX_BINS, method="lower")
            )
        return cls(
            column, np.where(np.isfinite(values), np.searchsorted(starts, values, "right") - 1, len(starts)), starts
        )

    @property
    def count(self) -> int:
        return len(self.column.values) if self.starts is None else len(self.starts) + 1

    def choices(self, rows: Array, flips: Array) -> tuple[Array, Array, Array, Array]:
        """Runs of bins: an order of the bins, each run's first and last place in it, and its number of bounds."""
        if self.starts is None:
            order = np.argsort(np.where(rows >= _MIN_ROWS, -flips / np.maximum(rows, 1), 1), kind="stable")
            last = np.arange((rows >= _MIN_ROWS).sum())
            last = last[(last < _MAX_LISTED) | (last >= self.count - 1 - _MAX_LISTED)]
            return order, np.zeros_like(last), last, 1 + 0.3 * np.minimum(last, np.maximum(self.count - 2 - last, 0))
        first, last = np.triu_indices(self.count - 1)
        first = np.append(first, self.count - 1)
        last = np.append(last, self.count - 1)
        return np.arange(self.count), first, last, np.maximum((first > 0) * 1.0 + (last < self.count - 2), 1)

    def describe(self, chosen: Array) -> dict[str, Any]:
        name = self.column.name
        inside = np.flatnonzero(chosen)
        if self.starts is None:
            negated = chosen.sum() > max(2, self.count / 2)
            return {
                "column": name,
                "not_in" if negated else "in": [
                    self.column.value_of(code) for code in np.flatnonzero(chosen != negated).tolist()
                ],
            }
        if inside[0] == self.count - 1:
            return {"column": name, "in": [None]}
        condition: dict[str, Any] = {"column": name}
        if inside[0] > 0 or inside[-1] == self.count - 2:
            condition["at_least"] = self.column.value_of(self.starts[inside[0]])
        if inside[-1] < self.count - 2:
            condition["below"] = self.column.value_of(self.starts[inside[-1] + 1])
        return condition


def hot_spots(schema: Schema, columns: Array, rows: Rows, flipped: Array) -> list[tuple[dict[str, Any], Array]]:
    """Each confirmed spot, strongest first, with the confirming rows that lie in it."""
    from scipy.special import fdtr

    finding = stream(0, "hot spots").random(len(rows)) < 0.5
    if min(flipped[finding].sum(), flipped[~finding].sum()) < 3:
        return []
    bins = [_Bins.of(schema.columns[at], rows[:, at]) for at in columns]
    open_rows = np.ones(len(rows), dtype=bool)
    spots: list[tuple[dict[str, Any], Array]] = []
    while len(spots) < _MAX_SPOTS and (rule := _best_rule(bins, np.flatnonzero(finding & open_rows), flipped)):
        inside = np.logical_and.reduce([chosen[bins[at].codes] for at, (chosen, _) in rule.items()])
        judged = inside & ~finding & open_rows
        rest = ~inside & ~finding & open_rows
        hits = flipped[judged].sum()
        others = flipped[rest].sum()
        # Given the number of flips, those inside are binomial if they fall at random. This is that tail.
        odds = judged.sum() / max(rest.sum(), 1)
        surprising = hits > 0 and fdtr(2 * hits, 2 * (others + 1), (others + 1) / hits * odds) < _FALSE_ALARM
        if not surprising or flipped[judged].mean() < _MIN_LIFT * flipped[~finding].mean():
            break
        confirming = inside & ~finding
        elsewhere = ~inside & ~finding
        spot = {
            "conditions": [bins[at].describe(chosen) for at, (chosen, _) in rule.items()],
            "share_of_rows": float(inside.mean()),
            "share_of_flips": float(flipped[inside].sum() / flipped.sum()),
            "confirmed": rate(flipped[confirming].sum(), confirming.sum()),
            "elsewhere": rate(flipped[elsewhere].sum(), elsewhere.sum()),
        }
        spots.append((spot, confirming))
        open_rows &= ~inside
    return spots


def _evidence(rows: Array, flips: Array, total: int, all_flips: int) -> Array:
    """The log-likelihood ratio of a higher rate inside than outside, against one rate for all."""
    from scipy.special import xlogy

    def fit(count: Any, hits: Any) -> Any:
        return xlogy(hits, hits) + xlogy(count - hits, count - hits) - xlogy(count, count)

    ratio = fit(rows, flips) + fit(total - rows, all_flips - flips) - fit(total, all_flips)
    return np.where((rows >= _MIN_ROWS) & (flips * total > all_flips * rows), ratio, 0)


def _best_rule(bins: list[_Bins], at: Array, flipped: Array) -> dict[int, tuple[Array, float]]:
    """Adds, changes or drops one column's condition at a time, for as long as the penalised evidence grows."""
    codes = [each.codes[at] for each in bins]
    flips = flipped[at]
    best = 0.0
    rule: dict[int, tuple[Array, float]] = {}
    for _ in range(4 * _MAX_CONDITIONS):
        met = {place: chosen[codes[place]] for place, (chosen, _) in rule.items()}
        improved = None
        for place in range(len(bins)) if len(rule) < _MAX_CONDITIONS else list(rule):
            others = {other: condition for other, condition in rule.items() if other != place}
            among = np.logical_and.reduce([np.ones(len(at), dtype=bool), *(met[other] for other in others)])
            rows, hits = (
                np.bincount(codes[place][marked], minlength=bins[place].count) for marked in (among, among & flips)
            )
            order, first, last, bounds = bins[place].choices(rows, hits)
            sums = [np.append(0, np.cumsum(counts[order])) for counts in (rows, hits)]
            runs = [np.append(each[last + 1] - each[first], each[-1]) for each in sums]  # the last is no condition
            costs = np.append(bounds, 0) + sum(cost for _, cost in others.values())
            scores = _evidence(runs[0], runs[1], len(at), flips.sum()) - _PENALTY * costs
            if scores.max() > best + 1e-9:
                best = scores.max()
                run = scores.argmax()
                improved = others
                if run < len(first):
                    improved = rule | {
                        place: (np.isin(np.arange(len(order)), order[first[run] : last[run] + 1]), bounds[run])
                    }
        if improved is None:
            break
        rule = improved
    return rule
