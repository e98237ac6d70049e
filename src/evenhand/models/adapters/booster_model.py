"""The boosting libraries' bare boosters, and their native files."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.errors import require
from evenhand.models.adapters import boosters
from evenhand.models.adapters.boosters import Booster, Library
from evenhand.models.adapters.estimator import EstimatorModel
from evenhand.models.adapters.libraries import is_exactly
from evenhand.models.adapters.trees import tree_formula
from evenhand.models.base import Model, ModelParts

CATBOOST_SIGNATURE = b"CBM1"
"""The first bytes of CatBoost's binary format."""

# What each objective answers with. All others give values, which need a threshold.
_LIGHTGBM_OUTPUTS: dict[str, OutputReading] = {
    "binary": "probabilities",
    "cross_entropy": "probabilities",
    "multiclass": "probabilities",
    "multiclassova": "probabilities",
}
_XGBOOST_OUTPUTS: dict[str, OutputReading] = {
    "binary:hinge": "labels",
    "binary:logistic": "probabilities",
    "multi:softmax": "labels",
    "multi:softprob": "probabilities",
}
_CATBOOST_CLASSIFYING = ("Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll")

_DEFAULT_THREADS = 0  # LightGBM's way to ask for every core
_CATBOOST_DEFAULT_THREADS = -1


class BoosterModel(Model):
    """A bare booster, which has no scikit-learn interface. Each library has a subclass that knows how to ask it."""

    one_against_all = True

    def __init__(self, booster: Booster, width: int, output: OutputReading) -> None:
        boosters.require_one_target(booster)
        self.booster = booster
        self.description = f"{boosters.library_of(booster)} booster"
        self.inputs = boosters.input_names(booster)
        self.width = width
        self.output = output
        self._threads = _DEFAULT_THREADS

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        if assumption := boosters.assumption_about_codes(self.booster, frame):
            self.assume(assumption)
        by_position = boosters.categories(self.booster, frame)
        return {str(frame.columns[position]): values for position, values in by_position.items()}

    def unused_inputs(self) -> list[int]:
        return boosters.unused_inputs(self.booster)

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return boosters.with_categories(self.booster, frame)

    def parts(self) -> ModelParts | None:
        formula = tree_formula(self.booster)
        return None if formula is None else formula.parts()

    def limit_threads(self, threads: int) -> None:
        self._threads = threads


class _LightGbmModel(BoosterModel):
    """A `lightgbm.Booster`."""

    def __init__(self, booster: Booster) -> None:
        objective, _, _ = booster.dump_model(num_iteration=1).get("objective", "").partition(" ")
        super().__init__(booster, booster.num_feature(), _LIGHTGBM_OUTPUTS.get(objective, "values"))

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.booster.predict(frame, num_threads=self._threads)


class _XgBoostModel(BoosterModel):
    """An `xgboost.Booster`."""

    def __init__(self, booster: Booster) -> None:
        learner = json.loads(booster.save_config())["learner"]
        super().__init__(booster, booster.num_features(), _XGBOOST_OUTPUTS.get(learner["objective"]["name"], "values"))
        self._gives_labels = self.output == "labels"  # which come as floats
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        self._rounds = boosters.xgboost_rounds(booster)
        best_round = booster.attr("best_iteration")
        if not self._rounds and best_round is not None and int(best_round) + 1 < booster.num_boosted_rounds():
            self.assume(
                "The XGBoost booster stopped early, and all its rounds were used, as Booster.predict does. If you "
                "deploy only those up to the best, pass booster[: booster.best_iteration + 1]."
            )

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._is_linear:  # which has no rounds to choose, and cannot predict in place
            matrix = require("xgboost", "An XGBoost model", "boosting").DMatrix(frame)
            answer = self.booster.predict(matrix, validate_features=False)
        else:
            answer = self.booster.inplace_predict(frame, iteration_range=(0, self._rounds), validate_features=False)
        return answer.astype(int) if self._gives_labels else answer


class _CatBoostModel(BoosterModel):
    """A `catboost.CatBoost`."""

    def __init__(self, booster: Booster) -> None:
        classifies = boosters.catboost_loss(booster) in _CATBOOST_CLASSIFYING
        super().__init__(booster, len(booster.feature_names_), "probabilities" if classifies else "values")
        self.classes = np.asarray(booster.classes_).tolist() or None
        self._prediction_type = "Probability" if classifies else "RawFormulaVal"
        cut_off = boosters.catboost_cut_off(booster)
        self.separate_scores = (
            classifies and cut_off != boosters.EVEN_ODDS
        )  # then only CatBoost's own labels show the decision

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        super().settle_output(given, threshold)
        if self.output == "labels" and self.classes is not None:
            self._prediction_type = "Class"
        if self.output != "probabilities":
            self.separate_scores = False

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._ask(frame, "Class" if self.separate_scores else self._prediction_type)

    def scores(self, frame: pd.DataFrame) -> Any:
        return self._ask(frame, "Probability")

    def _ask(self, frame: pd.DataFrame, prediction_type: str) -> Any:
        threads = self._threads or _CATBOOST_DEFAULT_THREADS
        return self.booster.predict(frame, prediction_type=prediction_type, thread_count=threads)


def adapt_booster(thing: object) -> BoosterModel | None:
    """The adapter for a bare booster, or None for anything else."""
    if is_exactly(thing, "lightgbm.Booster"):
        return _LightGbmModel(thing)
    if is_exactly(thing, "xgboost.Booster"):
        return _XgBoostModel(thing)
    if is_exactly(thing, "catboost.CatBoost"):
        return _CatBoostModel(thing)
    return None


def load_booster(path: Path, library: Library) -> Model:
    """Opens a file in the library's own format."""
    module = require(library, f"The model {path}", "boosting")
    if library == "lightgbm":
        return _LightGbmModel(module.Booster(model_file=str(path)))
    if library == "xgboost":
        # From bytes, since XGBoost would otherwise judge the format by the file's name.
        return _XgBoostModel(module.Booster(model_file=bytearray(path.read_bytes())))
    with path.open("rb") as stream:
        is_binary = stream.read(len(CATBOOST_SIGNATURE)) == CATBOOST_SIGNATURE
    file_format = "cbm" if is_binary else "json"
    booster = module.CatBoost().load_model(str(path), format=file_format)
    if boosters.catboost_loss(booster) not in boosters.CATBOOST_LOGARITHMIC:
        return _CatBoostModel(booster)
    regressor = EstimatorModel(module.CatBoostRegressor().load_model(str(path), format=file_format))
    regressor.assume(
        "The CatBoost model's values are those of CatBoostRegressor.predict, and not their logarithms. To test the "
        "logarithms, pass the catboost.CatBoost object."
    )
    return regressor
