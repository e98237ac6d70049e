"""What a Pipeline's steps do to a number: keep it on a line, keep its order, or anything at all.

This is read from the steps' classes and not from trial values, so it holds for every value between two that were tried.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.models.adapters import encoders, other_encoders, pipelines
from evenhand.models.adapters.libraries import Estimator, Table, is_exactly
from evenhand.models.base import STRAIGHT, Bend, Shape
from evenhand.numerics.arrays import Array

_LINES = (
    *(name for name in pipelines.BY_COLUMN if name.startswith(("sklearn.feature_selection.", "sklearn.impute."))),
    *(f"sklearn.preprocessing.{kind}Scaler" for kind in ("MaxAbs", "MinMax", "Robust", "Standard")),
)
_MONOTONE = tuple(f"sklearn.preprocessing.{name}" for name in ("Binarizer", "PowerTransformer", "QuantileTransformer"))
_MONOTONE_FUNCTIONS = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.cbrt),
    *(np.arcsinh, np.arctan, np.tanh, np.floor, np.ceil, np.rint, np.sign, np.negative),
)


def bends(estimator: Estimator, table: Table) -> list[Bend]:
    """One for each pair of rows in the table, which holds a column's lowest and then its highest value.

    While a column's features keep its order, it reaches a step exactly if the two rows arrive there unequal.
    """
    found = [STRAIGHT] * (table.shape[0] // 2)
    _follow(estimator, table, found, is_model=True)
    return found


def _follow(estimator: Estimator, table: Table, found: list[Bend], *, is_model: bool = False) -> None:
    transformers, last = pipelines.split(estimator)
    for step in transformers:
        _follow(step, table, found)
        table = step.transform(table)
    cells = pd.DataFrame(table.toarray() if hasattr(table, "toarray") else table)
    if is_model:
        _follow_model(last, table, found)
    elif pipelines.is_column_transformer(last):
        for branch, positions in encoders.branches_on(last, cells):
            part = cells.iloc[:, positions]
            _follow(branch, part if isinstance(table, pd.DataFrame) else part.to_numpy(), found)
    elif is_exactly(last, "sklearn.pipeline.FeatureUnion"):
        for _, member in last.transformer_list:
            _follow(member, table, found)
    else:
        bend = Bend(_shape_of(last, table), type(last).__name__)
        for pair in np.flatnonzero(_arrive_unequal(other_encoders.encoded_cells(last, cells))):
            found[pair] = max(found[pair], bend, key=lambda each: each.shape)


def _follow_model(final: Estimator, table: Table, found: list[Bend]) -> None:
    if is_exactly(final, pipelines.CALIBRATED):
        for fold in final.calibrated_classifiers_:
            _follow(fold.estimator, table, found, is_model=True)
    elif (inner := pipelines.wrapped_by(final)) is not None:
        _follow(inner, table, found, is_model=True)
    elif (encoder := getattr(final, "_preprocessor", None)) is not None:  # of histogram boosting's native categories
        cells = pd.DataFrame(table)
        bend = Bend(Shape.ANY, type(encoder).__name__)
        for pair in np.flatnonzero(_arrive_unequal(cells.iloc[:, np.flatnonzero(final.is_categorical_)])):
            found[pair] = bend


def _arrive_unequal(cells: pd.DataFrame) -> Array:
    lowest = cells.iloc[0::2].reset_index(drop=True)
    highest = cells.iloc[1::2].reset_index(drop=True)
    is_equal = lowest.eq(highest).fillna(False) | (lowest.isna() & highest.isna())
    return np.asarray(~is_equal.to_numpy(dtype=bool).all(axis=1))


def _shape_of(step: Estimator, table: Table) -> Shape:
    if step is None or isinstance(step, str):  # "passthrough" or "drop"
        return Shape.LINE
    if is_exactly(step, "sklearn.preprocessing.FunctionTransformer"):
        if step.func is None:
            return Shape.LINE
        return Shape.MONOTONE if step.func in _MONOTONE_FUNCTIONS and _is_defined(step, table) else Shape.ANY
    if hasattr(table, "toarray") and is_exactly(step, *_MONOTONE):
        return Shape.ANY  # a sparse matrix's zeros stay zeros, wherever their neighbours go
    if is_exactly(step, *_LINES):
        return Shape.MONOTONE if getattr(step, "clip", False) else Shape.LINE
    is_ordinal = is_exactly(step, "sklearn.preprocessing.KBinsDiscretizer") and step.encode == "ordinal"
    return Shape.MONOTONE if is_ordinal or is_exactly(step, *_MONOTONE) else Shape.ANY


def _is_defined(function: Estimator, table: Table) -> bool:
    """A logarithm or a root that has a value at both ends of a range has one throughout."""
    cells = np.asarray(table.toarray() if hasattr(table, "toarray") else table, dtype=float)
    with np.errstate(all="ignore"):
        return bool((np.isnan(function.func(cells)) == np.isnan(cells)).all())
