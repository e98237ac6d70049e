"""The values that the encoders of category_encoders and optbinning saw in training."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from evenhand.models.adapters.boosters import Categories
from evenhand.models.adapters.libraries import Estimator, is_exactly, is_provided_by

_UNSEEN_GAP = -2  # category_encoders' code for a missing value, where training had none


def categories(step: Estimator, cells: pd.DataFrame) -> Categories:
    """By position among the cells' columns. Empty for a step from any other library."""
    if is_provided_by(step, "category_encoders"):
        return _by_position(_category_encoders_values(step), list(step.feature_names_in_), cells)
    if is_exactly(step, "optbinning.BinningProcess"):
        return _by_position(_binning_process_values(step), list(step.variable_names), cells)
    return {}


def members(step: Estimator) -> list[Estimator]:
    """The encoders to which a step hands all of its columns."""
    if is_exactly(step, "optbinning.Scorecard"):
        return [step.binning_process_]
    if is_exactly(step, "category_encoders.wrapper.NestedCVWrapper"):
        return [step.feature_encoder]
    if is_exactly(step, "category_encoders.wrapper.PolynomialWrapper"):
        return list(step.feature_encoders.values())[:1]  # one for each class, all fitted on the same rows
    return []


def _by_position(known: dict[Hashable, list[Any]], trained_on: list[Hashable], cells: pd.DataFrame) -> Categories:
    """Both libraries find a column by its name, or in an array by its place in training."""
    present: list[Hashable] = list(cells.columns)
    order = present if all(name in present for name in known) else trained_on
    return {order.index(name): values for name, values in known.items()}


def _category_encoders_values(encoder: Estimator) -> dict[Hashable, list[Any]]:
    """Most of them number the categories with an OrdinalEncoder first. A HashingEncoder keeps no values."""
    mapping = getattr(getattr(encoder, "ordinal_encoder", None) or encoder, "mapping", None) or []
    if isinstance(mapping, dict):  # each column's statistics, indexed by its values
        return {name: list(statistics.index) for name, statistics in mapping.items()}
    known = {}
    for entry in mapping:
        codes = entry["mapping"].items()
        known[entry["col"]] = [value for value, code in codes if not (pd.isna(value) and code == _UNSEEN_GAP)]
    return known


def _binning_process_values(process: Estimator) -> dict[Hashable, list[Any]]:
    known = {}
    for name in process.get_support(names=True):
        binning = process.get_binned_variable(name)
        if getattr(binning, "dtype", None) == "categorical":
            special = [] if binning.special_codes is None else binning.special_codes
            special_groups = special.values() if isinstance(special, dict) else [special]
            groups = [*binning.splits, *special_groups]
            known[name] = [value for group in groups for value in np.asarray(group, dtype=object).ravel().tolist()]
    return known
