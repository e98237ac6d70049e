"""The structure of a scikit-learn Pipeline: its steps, its inputs, and whether each feature has one source column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.models.adapters import boosters, other_encoders
from evenhand.models.adapters.libraries import Estimator, is_exactly, is_instance

ENCODERS = (
    "sklearn.preprocessing.OneHotEncoder",
    "sklearn.preprocessing.OrdinalEncoder",
    "sklearn.preprocessing.TargetEncoder",
)

_BY_STRETCH = ("sklearn.preprocessing.KBinsDiscretizer", "sklearn.preprocessing.SplineTransformer")

BY_COLUMN = (
    *ENCODERS,
    *_BY_STRETCH,
    "sklearn.feature_selection.GenericUnivariateSelect",
    "sklearn.feature_selection.RFE",
    "sklearn.feature_selection.RFECV",
    "sklearn.feature_selection.SelectFdr",
    "sklearn.feature_selection.SelectFpr",
    "sklearn.feature_selection.SelectFromModel",
    "sklearn.feature_selection.SelectFwe",
    "sklearn.feature_selection.SelectKBest",
    "sklearn.feature_selection.SelectPercentile",
    "sklearn.feature_selection.SequentialFeatureSelector",
    "sklearn.feature_selection.VarianceThreshold",
    "sklearn.impute.MissingIndicator",
    "sklearn.impute.SimpleImputer",
    "sklearn.preprocessing.Binarizer",
    "sklearn.preprocessing.MaxAbsScaler",
    "sklearn.preprocessing.MinMaxScaler",
    "sklearn.preprocessing.PowerTransformer",
    "sklearn.preprocessing.QuantileTransformer",
    "sklearn.preprocessing.RobustScaler",
    "sklearn.preprocessing.StandardScaler",
)
"""Transformers that compute each output from one input column alone."""

CALIBRATED = "sklearn.calibration.CalibratedClassifierCV"
FIXED_CUT_OFF = "sklearn.model_selection.FixedThresholdClassifier"
TUNED_CUT_OFF = "sklearn.model_selection.TunedThresholdClassifierCV"
TRANSFORMED_TARGET = "sklearn.compose.TransformedTargetRegressor"

_PIPELINES = ("sklearn.pipeline.Pipeline", "imblearn.pipeline.Pipeline")
_STATSMODELS_RESULTS = ("statsmodels.base.wrapper.ResultsWrapper", "statsmodels.base.model.Results")

_SEARCHES = (
    "sklearn.model_selection.GridSearchCV",
    "sklearn.model_selection.RandomizedSearchCV",
    # These two are experimental. Unpickling one does not add it to the public module.
    "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV",
    "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV",
)


class Branch(NamedTuple):
    """An estimator inside another, and the positions of the columns that it reads."""

    estimator: Estimator
    positions: list[int]


def is_search(estimator: Estimator) -> bool:
    return is_exactly(estimator, *_SEARCHES)


def is_pipeline(estimator: Estimator) -> bool:
    return is_exactly(estimator, *_PIPELINES)


def is_frozen(estimator: Estimator) -> bool:
    return is_exactly(estimator, "sklearn.frozen.FrozenEstimator")


def is_column_transformer(step: Estimator) -> bool:
    return is_exactly(step, "sklearn.compose.ColumnTransformer")


def passes_on_answers(estimator: Estimator) -> bool:
    """Whether the answers are those of the final estimator. A user's own Pipeline class may change them."""
    if is_search(estimator) and hasattr(estimator, "best_estimator_"):
        return passes_on_answers(estimator.best_estimator_)
    if is_frozen(estimator):
        return passes_on_answers(estimator.estimator)
    if is_pipeline(estimator):
        return passes_on_answers(estimator.steps[-1][1])
    return not isinstance(getattr(estimator, "steps", None), list)


def split(estimator: Estimator) -> tuple[list[Estimator], Estimator]:
    """The transformers and the final estimator, through nested Pipelines and parameter searches."""
    if is_search(estimator) and hasattr(estimator, "best_estimator_"):
        return split(estimator.best_estimator_)
    if is_frozen(estimator):
        return split(estimator.estimator)
    if not isinstance(getattr(estimator, "steps", None), list):
        return [], estimator
    transformers = [inner for step in transformers_of(estimator) for inner in flattened(step)]
    _, last_step = estimator.steps[-1]
    inner_transformers, final = split(last_step)
    return transformers + inner_transformers, final


def wrapped_by(estimator: Estimator) -> Estimator | None:
    """The model inside a wrapper that calibrates it, moves its cut-off or restores its target, or else None."""
    if is_exactly(estimator, CALIBRATED):
        return estimator.calibrated_classifiers_[0].estimator  # its folds all take the same columns
    if is_exactly(estimator, FIXED_CUT_OFF, TUNED_CUT_OFF):
        return getattr(estimator, "estimator_", estimator.estimator)
    return estimator.regressor_ if is_exactly(estimator, TRANSFORMED_TARGET) else None


def first_reader(estimator: Estimator) -> Estimator:
    """The step that is handed the rows as they are, through all Pipelines and wrappers."""
    first = flattened(estimator)[0]
    inner = wrapped_by(first)
    return first if inner is None else first_reader(inner)


def transformers_of(pipeline: Estimator) -> list[Estimator]:
    """The steps before the last that act on a row. imbalanced-learn's samplers act only in training."""
    steps = [step for _, step in pipeline.steps[:-1]]
    return [step for step in steps if not _is_placeholder(step) and not hasattr(step, "fit_resample")]


def flattened(estimator: Estimator) -> list[Estimator]:
    """Everything that a row passes through, in order."""
    transformers, final = split(estimator)
    return [*transformers, final]


def _is_placeholder(step: Estimator) -> bool:
    """In place of an estimator, scikit-learn accepts None, "passthrough" or "drop"."""
    return step is None or isinstance(step, str)


def input_names(first_step: Estimator) -> list[str] | None:
    """The columns that the step was fitted on, or None if it was fitted on an array."""
    if boosters.library_of(first_step):
        names = boosters.input_names(first_step)
    elif is_instance(first_step, *_STATSMODELS_RESULTS):
        names = _statsmodels_names(first_step.model)
    else:
        names = getattr(first_step, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def _statsmodels_names(model: Estimator) -> list[str] | None:
    """Without a formula, statsmodels takes a frame's columns by position, whatever they are called."""
    was_fitted_on_frame = is_instance(model.data, "statsmodels.base.data.PandasData")
    if not was_fitted_on_frame or getattr(model, "formula", None) is not None:
        return None
    columns = model.data.orig_exog
    if columns is not None:
        return list(columns.columns) if isinstance(columns, pd.DataFrame) else None
    # Without its data, it may still have a list of names. That ends with any extra parameters, such as a dispersion.
    names: list[str] | None = model.exog_names
    return None if names is None else names[: len(names) - getattr(model, "k_extra", 0)]


def dropped_inputs(first_step: Estimator) -> frozenset[str]:
    """The columns that the step was fitted on, but does not read."""
    if not is_column_transformer(first_step):
        return frozenset()
    names = input_names(first_step)
    if names is None:
        return frozenset()
    used = {names[position] for branch in branches(first_step) for position in branch.positions}
    return frozenset(names) - used


def branches(column_transformer: Estimator) -> Iterator[Branch]:
    """The transformers of a fitted ColumnTransformer that read any column, with the positions that they had then."""
    for name, transformer, _ in column_transformer.transformers_:
        positions = column_transformer._transformer_to_input_indices[name]
        is_dropped = isinstance(transformer, str) and transformer == "drop"
        if positions and not is_dropped:
            yield Branch(transformer, positions)


def works_by_column(step: Estimator) -> bool:
    """Whether each output of the step depends on one input column alone, in a way that probing can learn."""
    return why_not_by_column(step) is None


def why_not_by_column(step: Estimator) -> str | None:
    """A sentence about the first transformer in the step that does not work by column, or None if they all do."""
    if (inner := _transformers_inside(step)) is not None:
        return next(filter(None, map(why_not_by_column, inner)), None)
    name = type(step).__name__
    if _takes_a_number_as_missing(step):
        return f"The step {name} takes the number {step.missing_values} as missing."
    if is_exactly(step, "sklearn.preprocessing.FunctionTransformer"):
        if step.func is None or isinstance(step.func, np.ufunc):
            return None
        function = getattr(step.func, "__name__", type(step.func).__name__)
        return f"The step {name} runs the function {function}, which may combine columns."
    if _is_placeholder(step) or is_exactly(step, *BY_COLUMN) or other_encoders.works_by_column(step):
        return None
    return f"The step {name} is not known to treat each column by itself."


def has_narrow_features(estimator: Estimator) -> bool:
    """Whether any step, however deep inside, cuts a number into stretches that each get a feature of their own."""
    for step in flattened(estimator):
        if is_exactly(step, *_BY_STRETCH):
            return True
        wrapped = wrapped_by(step)
        inner = _transformers_inside(step) if wrapped is None else [wrapped]
        if any(map(has_narrow_features, inner or [])):
            return True
    return False


def _transformers_inside(step: Estimator) -> list[Estimator] | None:
    """None unless the step does nothing but hand its columns to other transformers."""
    if is_column_transformer(step):
        return [branch.estimator for branch in branches(step)]
    if is_pipeline(step):
        return [*transformers_of(step), step.steps[-1][1]]
    if is_frozen(step):
        return [step.estimator]
    if is_exactly(step, "sklearn.pipeline.FeatureUnion"):
        return [transformer for _, transformer in step.transformer_list]
    if is_exactly(step, *other_encoders.WRAPPERS):
        return other_encoders.members(step)
    return None


def _takes_a_number_as_missing(step: Estimator) -> bool:
    """An imputer may treat one number, such as -1, unlike all those around it. No probe is sure to meet that number."""
    marker = getattr(step, "missing_values", None)
    return isinstance(marker, int | float | np.number) and not np.isnan(marker)
