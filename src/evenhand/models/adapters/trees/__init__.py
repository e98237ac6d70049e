"""Reads the trees of scikit-learn, LightGBM, XGBoost and CatBoost."""

from __future__ import annotations

from evenhand.models.adapters import boosters
from evenhand.models.adapters.formula import Formula
from evenhand.models.adapters.libraries import Estimator
from evenhand.models.adapters.trees.catboost import catboost_formula
from evenhand.models.adapters.trees.lightgbm import lightgbm_formula
from evenhand.models.adapters.trees.sklearn import sklearn_formula
from evenhand.models.adapters.trees.xgboost import xgboost_formula


def tree_formula(model: Estimator | boosters.Booster) -> Formula | None:
    """None unless the model is made of trees. Raises NoFastPath for one with a part that cannot be read."""
    match boosters.library_of(model):
        case "lightgbm":
            return lightgbm_formula(model)
        case "xgboost":
            return xgboost_formula(model)
        case "catboost":
            return catboost_formula(model)
        case _:
            return sklearn_formula(model)
