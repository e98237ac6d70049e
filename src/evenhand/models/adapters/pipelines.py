"""Looks inside scikit-learn Pipelines: their inputs, their encoders, and whether each feature has one source."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from evenhand.models.adapters import boosters

_BY_COLUMN = {
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SimpleImputer", "KBinsDiscretizer", "Binarizer"),
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "PowerTransformer", "QuantileTransformer"),
    *("SplineTransformer", "VarianceThreshold", "SelectKBest", "SelectPercentile", "MissingIndicator"),
}


def _kind(step: Any) -> str:
    """The name of a scikit-learn class itself. A subclass may do anything."""
    return type(step).__name__ if type(step).__module__.startswith(("sklearn.", "imblearn.")) else ""


def split(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers and the final estimator, through nested Pipelines and parameter searches."""
    if _kind(estimator).endswith("SearchCV") and hasattr(estimator, "best_estimator_"):
        return split(estimator.best_estimator_)
    if not isinstance(getattr(estimator, "steps", None), list):
        return [], estimator
    steps = []
    for _, step in estimator.steps[:-1]:
        if step is not None and not isinstance(step, str) and not hasattr(step, "fit_resample"):
            before, last = split(step)
            steps += [*before, last]
    before, final = split(estimator.steps[-1][1])
    return steps + before, final


def is_regressor(estimator: Any) -> bool:
    from sklearn.base import RegressorMixin

    return isinstance(estimator, RegressorMixin) or type(estimator).__name__.endswith("Regressor")


def input_names(first: Any) -> tuple[list[str] | None, frozenset[str]]:
    """The columns that the first step was fitted on, and those of them that it drops."""
    names = boosters.input_names(first) if boosters.library_of(first) else getattr(first, "feature_names_in_", None)
    if names is None:
        return None, frozenset()
    names = [str(name) for name in names]
    if _kind(first) != "ColumnTransformer":
        return names, frozenset()
    used = {names[at] for _, positions in _branches(first) for at in positions}
    return names, frozenset(names) - used


def _branches(transformer: Any) -> Iterator[tuple[Any, list[int]]]:
    for name, branch, _ in transformer.transformers_:
        positions = transformer._transformer_to_input_indices[name]
        if positions and not (isinstance(branch, str) and branch == "drop"):
            yield branch, positions


def works_by_column(step: Any) -> bool:
    """Whether each output of the step depends on one input column alone."""
    kind = _kind(step)
    if kind == "ColumnTransformer":
        return all(works_by_column(branch) for branch, _ in _branches(step))
    if kind == "Pipeline":
        return all(works_by_column(inner) for _, inner in step.steps)
    if isinstance(marker := getattr(step, "missing_values", None), int | float) and not np.isnan(marker):
        return False  # one special number in a range, which no probe is sure to meet
    if kind == "FunctionTransformer":
        return step.func is None or isinstance(step.func, np.ufunc)
    return step is None or isinstance(step, str) or kind in _BY_COLUMN


def transformed(steps: list[Any], table: Any) -> Any:
    for step in steps:
        table = step.transform(table)
    return table


def known_values(steps: list[Any], frame: pd.DataFrame) -> dict[str, list[Any]]:
    """Follows the raw columns through the steps, and asks each encoder on the way what it knows."""
    known: dict[str, list[Any]] = {}
    _follow(steps, frame, list(frame.columns), frame, known)
    return known


def _follow(steps: list[Any], table: Any, origins: list[Any], raw: pd.DataFrame, known: dict[str, list[Any]]) -> None:
    for at, step in enumerate(steps):
        before, step = split(step)
        if before:
            _follow([*before, step, *steps[at + 1 :]], table, origins, raw, known)
            return
        cells = pd.DataFrame(table)
        for position, categories in _categories(step, cells).items():
            if position < len(origins) and origins[position] is not None:
                _record(raw[origins[position]], cells.iloc[:, position], categories, known)
        for branch, positions in _inner(step, cells):
            _follow([branch], cells.iloc[:, positions], [origins[each] for each in positions], raw, known)
        if at == len(steps) - 1 or hasattr(step, "categories_"):
            return
        try:
            table = transformed([step], table)
        except Exception:  # the set-up's first real call reports this, with the model's own message
            return
        if isinstance(table, pd.DataFrame):
            names = [str(name).rpartition("__")[2] for name in table.columns]
            origins = [name if name in raw.columns else None for name in names]
        elif not isinstance(table, np.ndarray):
            return
        elif _kind(step) == "ColumnTransformer":
            origins = _rearranged(step, cells, origins, table.shape[1])
        elif table.shape[1:] != (len(origins),) or _kind(step) not in _BY_COLUMN:
            return
        # What a later step knows about an encoder's codes says nothing new about the raw values.
        origins = [None if str(origin) in known else origin for origin in origins]


def _rearranged(step: Any, cells: pd.DataFrame, origins: list[Any], width: int) -> list[Any]:
    """The raw column behind each output of a ColumnTransformer, where its branch maps columns one to one."""
    spans = {id(branch): step.output_indices_[name] for name, branch, _ in step.transformers_}
    after: list[Any] = [None] * width
    for branch, positions in _inner(step, cells):
        span = spans[id(branch)]
        if span.stop - span.start == len(positions) and works_by_column(branch):
            after[span] = [origins[at] for at in positions]
    return after


def _inner(step: Any, cells: pd.DataFrame) -> Iterator[tuple[Any, list[int]]]:
    """The estimators inside a step, each with the positions of the columns that it reads."""
    everything = list(range(cells.shape[1]))
    if _kind(step) == "ColumnTransformer":
        names = getattr(step, "feature_names_in_", None)
        present = list(cells.columns)
        for branch, positions in _branches(step):
            if names is not None and all(names[at] in present for at in positions):
                yield branch, [present.index(names[at]) for at in positions]
            elif max(positions) < len(present):
                yield branch, positions
    elif _kind(step) == "FeatureUnion":
        yield from ((branch, everything) for _, branch in step.transformer_list)
    elif _kind(step) == "CalibratedClassifierCV":
        yield step.calibrated_classifiers_[0].estimator, everything
    elif _kind(step) in ("VotingClassifier", "StackingClassifier"):
        yield from ((member, everything) for member in step.estimators_)
    elif _kind(step).startswith("HistGradientBoosting") and step._preprocessor is not None:
        yield step._preprocessor, everything
    elif _kind(step) in ("FixedThresholdClassifier", "TunedThresholdClassifierCV", "FrozenEstimator"):
        yield getattr(step, "estimator_", step.estimator), everything


def _categories(step: Any, cells: pd.DataFrame) -> dict[int, list[Any]]:
    if boosters.library_of(step):
        return boosters.categories(step, cells)
    if _kind(step).endswith("Encoder") and hasattr(step, "categories_"):
        return {position: values.tolist() for position, values in enumerate(step.categories_)}
    return {}


def _record(raw: pd.Series[Any], arriving: pd.Series[Any], categories: list[Any], known: dict[str, list[Any]]) -> None:
    present = raw.notna().to_numpy()
    accepted = arriving.isin(categories).to_numpy()
    if raw[present].tolist() == arriving[present].tolist():
        known[str(raw.name)] = categories + ([np.nan] if accepted[~present].any() else [])
    elif not pd.api.types.is_numeric_dtype(raw):  # an earlier step rewrote the values, say to lower case
        known[str(raw.name)] = raw[accepted].unique().tolist()
