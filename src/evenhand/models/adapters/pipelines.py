"""The structure of a scikit-learn Pipeline: its steps, its inputs, and whether each feature has one source column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.models.adapters import boosters
from evenhand.models.adapters.libraries import Estimator, is_exactly, is_instance

ENCODERS = (
    "sklearn.preprocessing.OneHotEncoder",
    "sklearn.preprocessing.OrdinalEncoder",
    "sklearn.preprocessing.TargetEncoder",
)

BY_COLUMN = (
    *ENCODERS,
    "sklearn.feature_selection.SelectKBest",
    "sklearn.feature_selection.SelectPercentile",
    "sklearn.feature_selection.VarianceThreshold",
    "sklearn.impute.MissingIndicator",
    "sklearn.impute.SimpleImputer",
    "sklearn.preprocessing.Binarizer",
    "sklearn.preprocessing.KBinsDiscretizer",
    "sklearn.preprocessing.MaxAbsScaler",
    "sklearn.preprocessing.MinMaxScaler",
    "sklearn.preprocessing.PowerTransformer",
    "sklearn.preprocessing.QuantileTransformer",
    "sklearn.preprocessing.RobustScaler",
    "sklearn.preprocessing.SplineTransformer",
    "sklearn.preprocessing.StandardScaler",
)
"""Transformers that compute each output from one input column alone."""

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


def is_column_transformer(step: Estimator) -> bool:
    return is_exactly(step, "sklearn.compose.ColumnTransformer")


def is_standard_container(estimator: Estimator) -> bool:
    """Whether this is a library's own Pipeline or parameter search, which passes on its final estimator's answers."""
    return is_exactly(estimator, *_PIPELINES, *_SEARCHES)


def split(estimator: Estimator) -> tuple[list[Estimator], Estimator]:
    """The transformers and the final estimator, through nested Pipelines and parameter searches."""
    if is_search(estimator) and hasattr(estimator, "best_estimator_"):
        return split(estimator.best_estimator_)
    if not isinstance(getattr(estimator, "steps", None), list):
        return [], estimator
    transformers = []
    for _, step in estimator.steps[:-1]:
        is_sampler = hasattr(step, "fit_resample")  # imbalanced-learn's samplers act only in training
        if not _is_placeholder(step) and not is_sampler:
            transformers += flattened(step)
    _, last_step = estimator.steps[-1]
    inner_transformers, final = split(last_step)
    return transformers + inner_transformers, final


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
    if is_column_transformer(step):
        return all(works_by_column(branch.estimator) for branch in branches(step))
    if is_exactly(step, *_PIPELINES):
        return all(works_by_column(inner) for _, inner in step.steps)
    if _takes_a_number_as_missing(step):
        return False
    if is_exactly(step, "sklearn.preprocessing.FunctionTransformer"):
        return step.func is None or isinstance(step.func, np.ufunc)
    return _is_placeholder(step) or is_exactly(step, *BY_COLUMN)


def _takes_a_number_as_missing(step: Estimator) -> bool:
    """An imputer may treat one number, such as -1, unlike all those around it. No probe is sure to meet that number."""
    marker = getattr(step, "missing_values", None)
    return isinstance(marker, int | float) and not np.isnan(marker)
