"""The values that the encoders of category_encoders and optbinning saw in training."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.models.adapters.boosters import Categories
from evenhand.models.adapters.libraries import Estimator, is_exactly, is_provided_by

_UNSEEN_GAP = -2  # category_encoders' code for a missing value, where training had none

WRAPPERS = ("category_encoders.wrapper.NestedCVWrapper", "category_encoders.wrapper.PolynomialWrapper")

_MODULES = ("category_encoders", "category_encoders.glmm")  # the first imports GLMMEncoder only when asked for it

# A HashingEncoder is not among them, since it adds up the hashes of several columns.
_BY_COLUMN = (
    "BackwardDifference BaseN Binary CatBoost Count CountTarget GLMM Gray Helmert JamesStein LeaveOneOut MEstimate "
    "MultiHot OneHot Ordinal Polynomial Quantile RankHot Sum Summary Target WOE"
)


def works_by_column(step: Estimator) -> bool:
    """Whether this is one of category_encoders' encoders, and makes each output from one column alone."""
    classes = [f"{module}.{name}Encoder" for module in _MODULES for name in _BY_COLUMN.split()]
    return is_exactly(step, *classes) and not getattr(step, "composite_cols", None)


def categories(step: Estimator, cells: pd.DataFrame) -> Categories:
    """By position among the cells' columns. Empty for a step from any other library."""
    if is_provided_by(step, *_MODULES) and hasattr(step, "feature_names_in_"):
        named = _with_training_names(cells, list(step.feature_names_in_))
        known = _category_encoders_values(step, named)
    elif is_exactly(step, "optbinning.BinningProcess"):
        named = _with_training_names(cells, list(step.variable_names))
        known = _binning_process_values(step, named)
    else:
        return {}
    return {position: known[name] for position, name in enumerate(named.columns) if name in known}


def encoded_cells(step: Estimator, cells: pd.DataFrame) -> pd.DataFrame:
    """The columns that the step may change. category_encoders pass on all but their own."""
    if not works_by_column(step):
        return cells
    return _with_training_names(cells, list(step.feature_names_in_))[list(step.cols)]


def members(step: Estimator) -> list[Estimator]:
    """The encoders to which a step hands all of its columns."""
    if is_exactly(step, "optbinning.Scorecard"):
        return [step.binning_process_]
    if is_exactly(step, "category_encoders.wrapper.NestedCVWrapper"):
        return [step.feature_encoder]
    if is_exactly(step, "category_encoders.wrapper.PolynomialWrapper"):
        return list(step.feature_encoders.values())[:1]  # one for each class, all fitted on the same rows
    return []


def _with_training_names(cells: pd.DataFrame, names: list[Hashable]) -> pd.DataFrame:
    """Both libraries find a column by its name, or in an array by its place in training."""
    is_an_array = isinstance(cells.columns, pd.RangeIndex) and len(cells.columns) == len(names)
    return cells.set_axis(names, axis=1) if is_an_array else cells


def _category_encoders_values(encoder: Estimator, cells: pd.DataFrame) -> dict[Hashable, list[Any]]:
    """Most of them number the categories with an OrdinalEncoder first. A HashingEncoder keeps no values."""
    if is_exactly(encoder, "category_encoders.SummaryEncoder"):
        return _category_encoders_values(encoder.encoder_list[0], cells)
    if is_exactly(encoder, "category_encoders.MultiHotEncoder"):
        return _cells_with_known_items(encoder, cells)
    mapping = getattr(getattr(encoder, "ordinal_encoder", None) or encoder, "mapping", None) or []
    if isinstance(mapping, dict):  # each column's statistics, indexed by its values
        known = {name: list(statistics.index) for name, statistics in mapping.items()}
    else:
        known = {entry["col"]: _numbered_values(entry["mapping"]) for entry in mapping}
    # Rare values may have been merged, and only their group's name then reaches the mapping.
    for name, group_of in getattr(encoder, "min_group_lumping_", {}).items():
        groups = set(group_of.values())
        known[name] = [*(value for value in known.get(name, []) if value not in groups), *group_of]
    return known


def _numbered_values(codes: pd.Series[int] | dict[Any, int]) -> list[Any]:
    return [value for value, code in codes.items() if not (pd.isna(value) and code == _UNSEEN_GAP)]


def _cells_with_known_items(encoder: Estimator, cells: pd.DataFrame) -> dict[Hashable, list[Any]]:
    """A MultiHotEncoder knows items, of which a cell may list several."""
    known = {}
    for entry in encoder.mapping:
        if entry["col"] in cells:
            known[entry["col"]] = [
                cell
                for cell in cells[entry["col"]].dropna().unique()
                if any(item.strip() in entry["item_pos"] for item in str(cell).split(encoder.delimiter))
            ]
    return known


def _binning_process_values(process: Estimator, cells: pd.DataFrame) -> dict[Hashable, list[Any]]:
    known = {}
    for name in process.get_support(names=True):
        binning = process.get_binned_variable(name)
        if name in cells and getattr(binning, "dtype", None) == "categorical":
            special = [] if binning.special_codes is None else binning.special_codes
            special_codes = _joined(special.values() if isinstance(special, dict) else [special])
            # One list of special codes often serves every column, so a code is no sign that this one ever held it.
            present = set(cells[name].unique())
            known[name] = [*_joined(binning.splits), *(code for code in special_codes if code in present)]
    return known


def _joined(groups: Iterable[Any]) -> list[Any]:
    return [value for group in groups for value in np.asarray(group, dtype=object).ravel().tolist()]
