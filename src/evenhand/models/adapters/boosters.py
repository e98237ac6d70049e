"""What the models of LightGBM, XGBoost and CatBoost say about themselves: their library, columns and categories.

Each library has two kinds of model. A booster holds the trees, and an estimator wraps one in scikit-learn's interface.
The functions here take either.
"""

from __future__ import annotations

import json
import re
from typing import Any, Literal, TypeAlias

import pandas as pd

from evenhand.errors import DataError, ModelError, listing
from evenhand.models.adapters import catboost_categories
from evenhand.models.adapters.libraries import Estimator, is_provided_by

Library: TypeAlias = Literal["lightgbm", "xgboost", "catboost"]

Booster: TypeAlias = Any
"""A `lightgbm.Booster`, an `xgboost.Booster` or a `catboost.CatBoost`."""

Categories: TypeAlias = dict[int, list[Any]]
"""The values that a model knows for each categorical column, by the column's position."""

_XGBOOST_CATEGORICAL = "c"  # among a booster's feature types
_CATBOOST_SEVERAL_TARGETS = ("MultiLogloss", "MultiCrossEntropy", "MultiRMSE")
_CATBOOST_CUT_OFF = "binclass_probability_threshold"  # in its metadata

EVEN_ODDS = 0.5  # the cut-off at which the likelier of two classes wins

CATBOOST_LOGARITHMIC = ("Poisson", "Tweedie")
"""Under these losses, the trees add up to the logarithm of the prediction."""

SEVERAL_TARGETS = "The model predicts several targets. Wrap it in a function that returns one of them."


def library_of(model: object) -> Library | None:
    """None for a model of any other library, and for a user's own subclass."""
    if is_provided_by(model, "lightgbm"):
        return "lightgbm"
    if is_provided_by(model, "xgboost", "xgboost.dask"):
        return "xgboost"
    if is_provided_by(model, "catboost"):
        return "catboost"
    return None


def booster_of(model: Estimator | Booster) -> Booster:
    """The booster inside an estimator. A CatBoost estimator is its own booster."""
    if hasattr(model, "get_booster"):
        return model.get_booster()
    return getattr(model, "booster_", model)


def input_names(model: Estimator | Booster) -> list[str] | None:
    """The training columns, or None if the model was fitted on an array."""
    booster = booster_of(model)
    match library_of(model):
        case "lightgbm":
            names = booster.feature_name()
        case "xgboost":
            names = booster.feature_names
        case _:
            names = booster.feature_names_
    if not names or all(_is_made_up(name, position) for position, name in enumerate(names)):
        return None
    return list(names)


def _is_made_up(name: str, position: int) -> bool:
    """Whether this is what LightGBM, XGBoost or CatBoost would call an unnamed column."""
    return name in (f"Column_{position}", f"f{position}", str(position))


def require_one_target(model: Estimator | Booster) -> None:
    """The probabilities of two separate targets look just like those of two classes."""
    booster = booster_of(model)
    match library_of(model):
        case "xgboost":
            parameters = json.loads(booster.save_config())["learner"]["learner_model_param"]
            has_several = int(parameters.get("num_target", 1)) > 1
        case "catboost":
            has_several = booster.is_fitted() and catboost_loss(booster).startswith(_CATBOOST_SEVERAL_TARGETS)
        case _:
            has_several = False
    if has_several:
        raise ModelError(SEVERAL_TARGETS)


def catboost_loss(booster: Booster) -> str:
    """Its name, without the parameters that may follow a colon. A sum of models may record none."""
    if "params" not in booster.get_metadata():
        return ""
    return str(booster.get_all_params().get("loss_function", "")).partition(":")[0]


def catboost_cut_off(booster: Booster) -> float:
    """The probability above which it chooses the second of two classes."""
    return float(booster.get_metadata().get(_CATBOOST_CUT_OFF, EVEN_ODDS))


def xgboost_rounds(model: Estimator | Booster) -> int:
    """How many rounds predict, or 0 for all.

    After early stopping, an estimator uses the rounds up to its best, and so does the file that it saved. A bare
    booster uses all.
    """
    booster = booster_of(model)
    best_round = booster.attr("best_iteration")
    is_from_estimator = model is not booster or "scikit_learn" in booster.attributes()
    return int(best_round) + 1 if best_round is not None and is_from_estimator else 0


def categories(model: Estimator | Booster, frame: pd.DataFrame) -> Categories:
    """The values known for the columns that the library itself treats as categories, with no encoder before it."""
    booster = booster_of(model)
    match library_of(model):
        case "lightgbm":
            return _lightgbm_categories(booster, frame)
        case "xgboost":
            return _xgboost_categories(booster)
        case _:
            # CatBoost cannot list its values. It can only show that it knows none of those in a column.
            return {position: [] for position in catboost_categories.unknown_columns(booster, frame)}


def unused_inputs(model: Estimator | Booster) -> list[int]:
    """Only CatBoost needs this to show that it is blind to a category, since the others list their values."""
    if library_of(model) != "catboost":
        return []
    importances = booster_of(model).get_feature_importance(type="PredictionValuesChange")
    return [position for position, importance in enumerate(importances) if importance == 0]


def _lightgbm_categories(booster: Booster, frame: pd.DataFrame) -> Categories:
    """LightGBM stores the values of each categorical column in order, but not which columns they belong to."""
    stored = booster.pandas_categorical or []
    positions = [position for position, dtype in enumerate(frame.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    if len(positions) != len(stored):
        positions = _lightgbm_categorical_features(booster)
    if len(positions) != len(stored):
        # An ordered category is stored with the others, but LightGBM splits it as a number and does not list it.
        text = [position for position, dtype in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
        positions = sorted({*positions, *text})
    if len(positions) != len(stored):
        return {}
    return dict(zip(positions, stored, strict=True))


def _lightgbm_categorical_features(booster: Booster) -> list[int]:
    """The positions that the model's text gives among its training parameters."""
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", booster.model_to_string(num_iteration=1))
    if listed is None:
        return []
    return sorted(int(position) for position in listed[1].split(","))


def _xgboost_categories(booster: Booster) -> Categories:
    has_categories = _XGBOOST_CATEGORICAL in (booster.feature_types or [])
    can_list_them = hasattr(booster, "get_categories")  # older versions store only the codes
    if not has_categories or not can_list_them:
        return {}
    known = {}
    for position, (_, values) in enumerate(booster.get_categories(export_to_arrow=True).to_arrow()):
        if values is not None and len(values):
            known[position] = values.to_pylist()
    return known


def assumption_about_codes(model: Estimator | Booster, frame: pd.DataFrame) -> str | None:
    """Before version 3.1, XGBoost stored only the codes of a frame's categories, and not what they stand for.

    Raises an error for a column that does not show its codes, and otherwise says how they were taken.
    """
    # A model without names was trained on an array, whose numbers were the codes themselves.
    if library_of(model) != "xgboost" or input_names(model) is None:
        return None
    booster = booster_of(model)
    stored = _xgboost_categories(booster)
    types = zip(frame.columns, booster.feature_types or [], strict=False)
    unnamed = [name for at, (name, kind) in enumerate(types) if kind == _XGBOOST_CATEGORICAL and at not in stored]
    if unclear := [name for name in unnamed if not _shows_its_codes(frame[name])]:
        raise DataError(
            f"The XGBoost model holds only codes for the categories of {listing(unclear)}, as any from before version "
            "3.1 does, and this data does not say which value has which code. Pass a DataFrame with the category "
            "dtypes of training, or train the model again with XGBoost 3.1 or later."
        )
    if not unnamed:
        return None
    return (
        f"The XGBoost model holds only codes for the categories of {listing(unnamed)}. The data's categories were "
        "numbered from 0 in their order, which must be that of training."
    )


def _shows_its_codes(cells: pd.Series[Any]) -> bool:
    """The numbers 0, 1, 2 and so on are the same whether they are read as values or as codes."""
    distinct = set(cells.dropna().unique())
    return isinstance(cells.dtype, pd.CategoricalDtype) or distinct == set(range(len(distinct)))


def with_categories(model: Estimator | Booster, frame: pd.DataFrame) -> pd.DataFrame:
    """Makes categories of the columns that were so in training, since LightGBM and XGBoost refuse them as text."""
    if library_of(model) not in ("lightgbm", "xgboost"):
        return frame
    frame = frame.copy(deep=False)
    for position, known in categories(model, frame).items():
        cells = frame.iloc[:, position]
        if not isinstance(cells.dtype, pd.CategoricalDtype):
            unseen = sorted(set(cells.dropna().unique()) - set(known), key=str)
            frame[cells.name] = pd.Categorical(cells, categories=[*known, *unseen])
    return frame
