"""The sum that a model adds up, such as log-odds, and how its scores and decisions follow from that."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from evenhand.config.deciding import amount_of
from evenhand.cores.forest import Link
from evenhand.cores.layers import sigmoid
from evenhand.cores.links import Scaled, exponential, signed_square
from evenhand.numerics.arrays import Array
from evenhand.proofs.refusal import refusal
from evenhand.study.decisions import DecisionRule
from evenhand.study.score_rules import BandRule, ToleranceRule
from evenhand.summary.proof import GapUnit

_STEPS_IN_LINK = 8  # how many roundings a library may spend between its sum and its score


class Scale(NamedTuple):
    """An output is the second class's probability, or a regressor's value. It rises with the sum."""

    unit: GapUnit
    to_output: Callable[[Array], Array]
    to_sum: Callable[[Array], Array]
    of_first_class: bool  # whether a score is 1 minus the output
    output_rounding: float  # as a share of a value, or else of a probability of 1

    @property
    def gives_probabilities(self) -> bool:
        return self.unit in ("log-odds", "probability")

    def outputs(self, scores: Array) -> Array:
        return 1 - scores if self.of_first_class else scores

    def scores(self, sums: Array) -> Array:
        return self.outputs(self.to_output(sums))

    def sums_around(self, scores: Array) -> Array:
        """The least and the greatest sum that could have been rounded to each score, shape (scores, 2)."""
        outputs = self.outputs(scores)
        error = self.output_rounding * (1.0 if self.gives_probabilities else np.abs(outputs))
        ends = np.column_stack([outputs - error, outputs + error])
        with np.errstate(divide="ignore"):
            return self.to_sum(ends)


def _same(values: Array) -> Array:
    return values


def _log_odds(chances: Array) -> Array:
    return np.asarray(logit(np.clip(chances, 0, 1)))


def _log(values: Array) -> Array:
    return np.asarray(np.log(np.maximum(values, 0)))


def _log_of_one_more(values: Array) -> Array:
    return np.asarray(np.log1p(np.maximum(values, -1)))


def _signed_root(values: Array) -> Array:
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))


_UNITS: dict[Link, GapUnit] = {
    "sum": "probability",
    "logits": "log-odds",
    sigmoid: "log-odds",
    exponential: "log of the output",
    np.exp: "log of the output",
    np.expm1: "log of 1 + the output",
    signed_square: "root of the output",
}
_CONVERSIONS: dict[GapUnit, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "probability": (_same, _same),
    "output": (_same, _same),
    "log-odds": (expit, _log_odds),
    "log of the output": (np.exp, _log),
    "log of 1 + the output": (np.expm1, _log_of_one_more),
    "root of the output": (signed_square, _signed_root),
}


def without_factor(link: Link) -> tuple[float, Link]:
    """The factor by which a link first multiplies the sum, and the rest of the link."""
    if not isinstance(link, Scaled):
        return 1.0, link
    factor, rest = without_factor(link.link)
    return link.factor * factor, rest


def scale_of(link: Link, rule: DecisionRule, rounding_unit: float) -> Scale:
    gives_values = rule.kind == "values"
    of_first_class = not gives_values and rule.by_class.scored == [0]
    unit = _UNITS.get(link)
    if unit is None:
        raise refusal("A CalibratedClassifierCV bends its folds' scores, which then add up in no one unit.")
    unit = "output" if gives_values and unit == "probability" else unit
    return Scale(unit, *_CONVERSIONS[unit], of_first_class, _STEPS_IN_LINK * rounding_unit)


def can_lie_apart(unit: GapUnit, scores: Array, gap: float, rounding: float) -> bool:
    """Whether two scores, each off by at most this share, can have that gap."""
    first, second = Scale(unit, *_CONVERSIONS[unit], False, rounding).sums_around(scores)
    least = max(first[0] - second[1], second[0] - first[1])
    most = max(first[1] - second[0], second[1] - first[0])
    return bool(least <= gap <= most)


def cut_off_scores(rule: DecisionRule, scale: Scale, own_cut: float | None) -> Array:
    """The scores at which the decision changes, shape (cut-offs,). For `own_cut`, see `ModelParts.cut`."""
    if isinstance(rule, ToleranceRule):
        return np.zeros(0)
    if isinstance(rule, BandRule):
        return np.array(list(rule.bands.values())[1:], dtype=float)
    if own_cut is not None and not rule.by_score:
        return scale.outputs(np.array([own_cut]))
    return np.array([rule.cut])


def tolerated_changes(rule: ToleranceRule, scale: Scale) -> tuple[float, float]:
    """How far a twin's sum may fall below its row's, and rise above it."""
    amount = amount_of(rule.tolerance)
    if rule.is_relative and scale.unit == "log of the output":
        return -math.log1p(-amount) if amount < 1 else math.inf, math.log1p(amount)
    if not rule.is_relative and scale.unit in ("output", "probability"):
        return amount, amount
    raise refusal(
        f"This model adds up in {scale.unit!r}, and there the tolerance {rule.tolerance} is no fixed gap. A share "
        "needs a model with a log link, and an amount needs one with none. Or give a threshold, and use --max-gap."
    )
