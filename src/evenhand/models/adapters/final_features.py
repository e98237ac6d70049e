"""The numbers that a final estimator computes with, made from its input as its own library would make them."""

from __future__ import annotations

import numpy as np
import pandas as pd

from evenhand.models.adapters import boosters
from evenhand.models.adapters.libraries import Estimator, Table
from evenhand.numerics.arrays import Array


def final_features(model: Estimator | boosters.Booster, table: Table) -> Array:
    """A dense float64 matrix of shape (rows, features), with NaN for a missing value."""
    library = boosters.library_of(model)
    # scikit-learn's histogram boosting encodes its native categories with a transformer of its own.
    if getattr(model, "_preprocessor", None) is not None:
        table = model._preprocessor.transform(table)
    is_sparse = hasattr(table, "tocoo")
    if is_sparse:
        # XGBoost takes an entry that is not stored as missing, where the others take it as zero.
        return _densified(table, absent=np.nan if library == "xgboost" else 0.0)
    if isinstance(table, pd.DataFrame):
        if library == "lightgbm":
            table = _with_lightgbm_codes(boosters.booster_of(model), table)
        elif library == "xgboost":
            table = _with_xgboost_codes(model, table)
        return np.asarray(table.to_numpy(dtype=float, na_value=np.nan))
    matrix = np.asarray(table)
    # LightGBM's estimators let scikit-learn turn a matrix of objects into float64 before the booster sees it.
    is_widened_first = library == "lightgbm" and matrix.dtype == object and model is not boosters.booster_of(model)
    if library is not None and matrix.dtype.kind != "f" and not is_widened_first:
        matrix = matrix.astype(np.float32)  # as the boosting libraries do, which rounds large integers
    return np.asarray(matrix, dtype=float)


def _densified(sparse: Table, absent: float) -> Array:
    stored = sparse.tocoo()
    dense = np.full(sparse.shape, absent)
    dense[stored.row, stored.col] = stored.data
    return dense


def _with_xgboost_codes(model: Estimator | boosters.Booster, frame: pd.DataFrame) -> pd.DataFrame:
    """Replaces each category by the code that it had in training. Before version 3.1, that is its code in the frame."""
    categorical = [position for position, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    if not categorical:
        return frame
    known = boosters.categories(model, frame)
    frame = frame.copy(deep=False)
    for position in categorical:
        cells = frame.iloc[:, position].cat
        codes = pd.Index(known.get(position, cells.categories)).get_indexer(cells.categories)
        # XGBoost refuses a value that it never saw, and infinity hands such a row to it. A gap has the last code, -1.
        by_frame_code = np.append(np.where(codes < 0, np.inf, codes), np.nan)
        frame.isetitem(position, by_frame_code[cells.codes])
    return frame


def _with_lightgbm_codes(booster: boosters.Booster, frame: pd.DataFrame) -> pd.DataFrame:
    """Replaces each category by the code that it had in training, or by NaN if it was not seen then."""
    categorical = [name for name in frame if isinstance(frame[name].dtype, pd.CategoricalDtype)]
    if not categorical:
        return frame
    frame = frame.copy(deep=False)
    for name, known in zip(categorical, booster.pandas_categorical, strict=True):
        codes = pd.Index(known).get_indexer(pd.Index(frame[name].astype(object)))
        frame[name] = np.where(codes < 0, np.nan, codes)
    return frame
