"""Reads the trees of scikit-learn, LightGBM and XGBoost into a `Forest`."""

from __future__ import annotations

from evenhand.cores.forest import Forest
from evenhand.models.adapters import boosters
from evenhand.models.adapters.libraries import Estimator
from evenhand.models.adapters.trees.lightgbm import lightgbm_forest
from evenhand.models.adapters.trees.sklearn import sklearn_forest
from evenhand.models.adapters.trees.xgboost import xgboost_forest


def forest_of(model: Estimator | boosters.Booster) -> Forest | None:
    """None unless the model is a tree classifier whose every part a `Forest` can express."""
    match boosters.library_of(model):
        case "lightgbm":
            return lightgbm_forest(boosters.booster_of(model))
        case "xgboost":
            return xgboost_forest(model)
        case _:
            return sklearn_forest(model)
