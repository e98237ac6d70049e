"""Whom the flips go against: the value with which the same people fare worst.

Counting each group's own flips would not do. A man who is approved, and would not be as a woman, is evidence against
women, as is a woman who is refused and would not be as a man.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from evenhand.measure.merits import Merits
from evenhand.numerics.arrays import Array
from evenhand.summary.harm import Contrast, Harm, Reversal

_STANDARD_ERRORS = 3.0  # of a sign test. Ten people who all agree are the fewest that reach it.


class Standings(NamedTuple):
    """How the people who flip fare with each of an attribute's values."""

    names: list[str]
    merits: Array  # people by values
    weights: Array | None  # of those people

    @classmethod
    def of(cls, names: list[str], merits: Merits, weights_of_all_rows: Array | None) -> Standings:
        weights = None if weights_of_all_rows is None else weights_of_all_rows[merits.positions]
        return cls(names, merits.by_standpoint, weights)

    @property
    def _amounts(self) -> Array:
        return np.ones(len(self.merits)) if self.weights is None else self.weights

    def totals(self) -> Array:
        return np.asarray(self._amounts @ self.merits)

    def leads_over(self, value: int) -> Array:
        """By how many standard errors more people fare better than worse with each value, than with this one."""
        signs = np.sign(self.merits - self.merits[:, [value]])
        error = np.sqrt(np.square(self._amounts) @ np.abs(signs))
        leads = np.divide(self._amounts @ signs, error, out=np.zeros(len(self.names)), where=error > 0)
        # Many small gains must not outvote a few large losses.
        totals = self.totals()
        return np.where(totals > totals[value], leads, 0)

    def contrast(self, worse: int, better: int) -> Contrast:
        agrees = self.merits[:, better] > self.merits[:, worse]
        opposes = self.merits[:, better] < self.merits[:, worse]
        found: Contrast = {
            "worse": self.names[worse],
            "better": self.names[better],
            "agreeing": int(agrees.sum()),
            "opposing": int(opposes.sum()),
        }
        if self.weights is not None:
            found["weighted_shares"] = [float(np.average(side, weights=self.weights)) for side in (agrees, opposes)]
        return found

    @property
    def margin_for_any_pair(self) -> float:
        """More standard errors, for a pair of values that was picked from among all pairs."""
        return math.sqrt(_STANDARD_ERRORS**2 + 2 * math.log(max(1, math.comb(len(self.names), 2))))


def harm(standings: Standings) -> Harm:
    totals = standings.totals()
    worst = int(totals.argmin())
    leads = standings.leads_over(worst)
    may_be_worst = np.flatnonzero(leads <= _STANDARD_ERRORS)
    is_alone = len(may_be_worst) == 1
    is_better = leads > (_STANDARD_ERRORS if is_alone else standings.margin_for_any_pair)
    if not is_better.any():
        return {"harmed": None}
    contrast = standings.contrast(worst, int(np.where(is_better, totals, -np.inf).argmax()))
    if is_alone:
        return {"harmed": standings.names[worst], "contrast": contrast}
    return {"harmed": None, "contrast": contrast, "maybe_harmed": [standings.names[at] for at in may_be_worst]}


def reversal(direct: Standings, linked: Standings) -> Reversal | None:
    """Looks for a value that is the worst for one kind of twin, and clearly beats another value for the other kind."""
    for worse, better in _clear_pairs(direct):
        if linked.leads_over(better)[worse] > _STANDARD_ERRORS:
            return {"direct": direct.contrast(worse, better), "linked": linked.contrast(better, worse)}
    for worse, better in _clear_pairs(linked):
        if direct.leads_over(better)[worse] > _STANDARD_ERRORS:
            return {"direct": direct.contrast(better, worse), "linked": linked.contrast(worse, better)}
    return None


def _clear_pairs(standings: Standings) -> list[tuple[int, int]]:
    """The worst value with each one that is clearly better."""
    worst = int(standings.totals().argmin())
    better = np.flatnonzero(standings.leads_over(worst) > standings.margin_for_any_pair)
    return [(worst, value) for value in better.tolist()]
