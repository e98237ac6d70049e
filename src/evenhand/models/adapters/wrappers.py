"""Takes an estimator apart, through the Pipelines, searches and wrappers that it is made of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from evenhand.cores.links import apply_link
from evenhand.models.adapters import linear, pipelines
from evenhand.models.adapters.calibration import calibrated
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.formula import Formula
from evenhand.models.adapters.libraries import Estimator, Table, is_exactly
from evenhand.models.adapters.trees import tree_formula
from evenhand.models.base import ModelParts, NoFastPath
from evenhand.numerics.arrays import Array


def parts_of(estimator: Estimator) -> ModelParts:
    """Raises NoFastPath if any part of the estimator is not fully understood."""
    steps, final = _steps_and_final(estimator)
    # Only a network that stands unwrapped has the model's own gradients and neurons.
    if network := linear.network_of(final):
        parts = ModelParts(network, partial(_through, steps, partial(final_features, final)))
    else:
        parts = _formula(estimator).parts()
    return parts._replace(has_narrow_features=pipelines.has_narrow_features(estimator))


def _formula(estimator: Estimator, *, needs_only_sums: bool = False) -> Formula:
    steps, final = _steps_and_final(estimator)
    formula: Formula | None
    if is_exactly(final, pipelines.CALIBRATED):
        folds = final.calibrated_classifiers_
        formula = calibrated(final, [_formula(fold.estimator, needs_only_sums=True) for fold in folds])
    elif is_exactly(final, pipelines.FIXED_CUT_OFF, pipelines.TUNED_CUT_OFF):
        formula = _with_cut_off(final, needs_only_sums)
    elif is_exactly(final, pipelines.TRANSFORMED_TARGET):
        formula = _with_target_restored(final)
    elif not needs_only_sums and (reason := linear.why_margins_are_not_enough(final)):
        raise NoFastPath(reason)
    else:
        formula = linear.dense_formula(final) or tree_formula(final)
    if formula is None:
        raise NoFastPath(f"{type(final).__name__} is not a kind of model that evenhand can run by itself.")
    return replace(formula, transform=partial(_through, steps, formula.transform))


def _steps_and_final(estimator: Estimator) -> tuple[list[Estimator], Estimator]:
    """Unlike `pipelines.split`, this opens only the libraries' own classes. A user's subclass may do anything."""
    if pipelines.is_search(estimator):
        return _steps_and_final(estimator.best_estimator_)
    if pipelines.is_frozen(estimator):
        return _steps_and_final(estimator.estimator)
    if not pipelines.is_pipeline(estimator):
        return [], estimator
    steps = pipelines.transformers_of(estimator)
    for step in steps:
        if reason := pipelines.why_not_by_column(step):
            raise NoFastPath(reason)
    later_steps, final = _steps_and_final(estimator.steps[-1][1])
    return steps + later_steps, final


def _through(steps: list[Estimator], then: Callable[[Table], Array], table: Table) -> Array:
    for step in steps:
        table = step.transform(table)
    return then(table)


def _with_cut_off(wrapper: Estimator, needs_only_sums: bool) -> Formula:
    """The wrapper chooses its positive class where that class's probability, or else its margin, reaches a cut-off."""
    formula = _formula(pipelines.wrapped_by(wrapper), needs_only_sums=needs_only_sums)
    cuts_margin = wrapper.response_method == "decision_function"
    if is_exactly(wrapper, pipelines.TUNED_CUT_OFF):
        threshold = wrapper.best_threshold_
        positive = wrapper._curve_scorer._get_pos_label()
    else:
        even = 0.0 if cuts_margin else 0.5
        threshold = even if wrapper.threshold == "auto" else wrapper.threshold
        positive = wrapper.pos_label
    first_is_positive = positive is not None and positive == wrapper.classes_[0]
    if not cuts_margin:
        return replace(formula, cut=float(1 - threshold if first_is_positive else threshold))
    margin = np.array([-threshold if first_is_positive else threshold], dtype=float)
    return replace(formula, cut=apply_link(formula.link, margin).item())


def _with_target_restored(wrapper: Estimator) -> Formula:
    """For a regressor that was fitted on the logarithm of its target."""
    formula = _formula(wrapper.regressor_)
    is_function = is_exactly(wrapper.transformer_, "sklearn.preprocessing.FunctionTransformer")
    inverse = wrapper.transformer_.inverse_func if is_function else None
    if inverse not in (np.exp, np.expm1) or formula.link != "sum":
        raise NoFastPath("The TransformedTargetRegressor does more than apply numpy.exp or numpy.expm1 to a plain sum.")
    # Near zero, the error of expm1 is no share of its value.
    return replace(formula, link=inverse, error=formula.drift)
