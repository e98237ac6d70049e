"""scikit-learn's CalibratedClassifierCV, as one formula: its folds' sums side by side, and a link that calibrates.

An isotonic curve is a staircase, so the least error in a fold's score can move the answer by a whole step. The link
therefore works out how far each answer might be off, and gives NaN where that is more than the formula's `error`.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.cores.forest import LEAF, Link
from evenhand.cores.joined import Joined
from evenhand.cores.layers import sigmoid, softmax
from evenhand.cores.links import apply_link
from evenhand.models.adapters.formula import DOUBLE_DRIFT, Formula, Trees
from evenhand.models.adapters.libraries import Estimator, Table
from evenhand.models.base import NoFastPath
from evenhand.numerics.arrays import Array

_LOG_FLOOR = 1e-12  # scikit-learn adds this to a probability before it takes the logarithm
_SINGLE_RESOLUTION = 2e-7  # of a probability in float32
_DOUBLE_RESOLUTION = 1e-14

# The error that an answer may have is this many times the folds' drift, within these bounds.
_ERROR_PER_DRIFT = 10
_LEAST_ERROR = 1e-6
_MOST_ERROR = 1e-3


def calibrated(wrapper: Estimator, formulas: list[Formula]) -> Formula:
    """`formulas` are those of the wrapper's folds."""
    ends = np.cumsum([formula.outputs for formula in formulas]).tolist()
    folds = [
        _fold(fitted, formula, slice(end - formula.outputs, end))
        for fitted, formula, end in zip(wrapper.calibrated_classifiers_, formulas, ends, strict=True)
    ]
    drift = max(formula.drift for formula in formulas)
    error = float(np.clip(_ERROR_PER_DRIFT * drift, _LEAST_ERROR, _MOST_ERROR))
    if wrapper.method == "temperature":  # its logarithm magnifies the last digit of a probability of 1
        error = _MOST_ERROR
    return Formula(
        partial(_side_by_side, [formula.transform for formula in formulas]),
        width=sum(formula.width for formula in formulas),
        sums=_joined_sums(formulas),
        outputs=ends[-1],
        link=partial(_mean_of_folds, folds, error),
        gives_values=False,
        drift=drift,
        error=error,
    )


@dataclass(frozen=True, eq=False)
class _Fold:
    """One fold's way from its sums to calibrated probabilities. All arrays have the outputs on the last axis."""

    outputs: slice  # its sums, among those of all folds
    link: Link | None  # to the probabilities that are calibrated; None where the sums themselves are
    drift: float
    curves: list[Callable[[Array], Array]]  # one for each score, and each monotone
    inverse_temperature: float | None  # in place of curves, for more than two classes
    steepest: float | None = None  # of logistic curves, whose error is at most this times the slack, as a share

    def answers(self, sums: Array) -> tuple[Array, Array]:
        """The probabilities, and how far they might be off, with one column."""
        scores, slack = self._scores(sums[..., self.outputs])
        if self.inverse_temperature is not None:
            logits = scores if self.link is None else np.log(scores + _LOG_FLOOR)
            doubt = np.full((*scores.shape[:-1], 1), self.inverse_temperature * self.drift)
            return softmax(self.inverse_temperature * logits), doubt
        chances = self._on_curves(scores)
        if self.steepest is None:
            doubt = np.abs(self._on_curves(scores + slack) - self._on_curves(scores - slack))
        else:
            doubt = self.steepest * slack * chances
        if len(self.curves) == 1:
            return chances, doubt
        total = chances.sum(axis=-1, keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            return chances / total, doubt.sum(axis=-1, keepdims=True) / total

    def _scores(self, sums: Array) -> tuple[Array, Array | float]:
        """What the curves are given, and how far the library's own scores may be from that."""
        if self.link is None:
            return sums, self.drift
        chances = apply_link(self.link, sums)
        resolution = _SINGLE_RESOLUTION if self.drift > DOUBLE_DRIFT else _DOUBLE_RESOLUTION
        return chances, 2 * self.drift * np.abs(chances * (1 - chances)) + resolution

    def _on_curves(self, scores: Array) -> Array:
        return np.stack([curve(scores[..., at]) for at, curve in enumerate(self.curves)], axis=-1)


def _mean_of_folds(folds: list[_Fold], error: float, sums: Array) -> Array:
    chances, doubt = folds[0].answers(sums)
    for fold in folds[1:]:
        more_chances, more_doubt = fold.answers(sums)
        chances += more_chances
        doubt += more_doubt
    return np.where(doubt <= error * len(folds), chances / len(folds), np.nan)


def _fold(fitted: Estimator, formula: Formula, outputs: slice) -> _Fold:
    classes = len(fitted.classes)
    uses_sums = hasattr(fitted.estimator, "decision_function")  # which scikit-learn prefers to probabilities
    if formula.error:
        raise NoFastPath("The CalibratedClassifierCV holds a model that is itself calibrated.")
    if not np.array_equal(fitted.estimator.classes_, fitted.classes):
        raise NoFastPath("A fold of the CalibratedClassifierCV lacks one of the classes.")
    if formula.gives_values or (uses_sums and formula.outputs == 2):
        raise NoFastPath("The CalibratedClassifierCV holds a model with an objective that does not suit its classes.")
    link = None if uses_sums else formula.link
    if fitted.method == "temperature" and classes > 2:
        return _Fold(outputs, link, formula.drift, [], float(fitted.calibrators[0].beta_))
    curves = [_curve(fitted.method, calibrator, uses_sums) for calibrator in fitted.calibrators]
    steepest = max(abs(float(each.a_)) for each in fitted.calibrators) if fitted.method == "sigmoid" else None
    return _Fold(outputs, link, formula.drift, curves, None, steepest)


def _curve(method: str, calibrator: Estimator, uses_sums: bool) -> Callable[[Array], Array]:
    match method:
        case "sigmoid":
            return partial(_logistic, -float(calibrator.a_), -float(calibrator.b_))
        case "isotonic":
            return partial(_staircase, calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_.astype(float))
        case "temperature" if uses_sums:  # a softmax over the margin and its negative
            return partial(_logistic, 2 * float(calibrator.beta_), 0.0)
        case "temperature":
            return partial(_tempered, float(calibrator.beta_))
    raise NoFastPath(f"The calibration method {method} is not one that evenhand reads.")


def _logistic(slope: float, offset: float, scores: Array) -> Array:
    return sigmoid(slope * scores + offset)


def _staircase(corners: Array, heights: Array, scores: Array) -> Array:
    # With a single corner, `interp` would give its height for NaN too.
    return np.where(np.isnan(scores), np.nan, np.interp(scores, corners, heights))


def _tempered(inverse_temperature: float, chances: Array) -> Array:
    chances = np.clip(chances, 0, 1)
    return sigmoid(inverse_temperature * np.log((chances + _LOG_FLOOR) / (1 - chances + _LOG_FLOOR)))


def _side_by_side(transforms: list[Callable[[Table], Array]], table: Table) -> Array:
    """Each fold has features of its own, since it may have fitted its own encoders."""
    return np.hstack([transform(table) for transform in transforms])


def _joined_sums(formulas: list[Formula]) -> Trees | Joined:
    """Trees become one forest, in which each fold's trees read its own features and add to its own outputs."""
    all_sums = [formula.sums for formula in formulas]
    groves = [sums for sums in all_sums if isinstance(sums, Trees)]
    if len(groves) < len(formulas) or len({grove.single_precision for grove in groves}) > 1:
        members = [sums.forest("sum") if isinstance(sums, Trees) else sums for sums in all_sums]
        return Joined(members, [formula.width for formula in formulas], "sum")
    base = np.concatenate([grove.base for grove in groves])
    trees = []
    first_feature = first_output = 0
    for grove, formula in zip(groves, formulas, strict=True):
        for tree in grove.trees:
            value = np.zeros((len(tree.value), len(base)))
            value[:, first_output : first_output + formula.outputs] = tree.value
            feature = np.where(tree.feature == LEAF, LEAF, tree.feature + first_feature)
            trees.append(tree._replace(feature=feature, value=value))
        first_feature += formula.width
        first_output += formula.outputs
    return Trees(trees, base, groves[0].single_precision, all(grove.takes_missing for grove in groves))
