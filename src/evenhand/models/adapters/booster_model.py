"""The boosting libraries' bare boosters, and their native files."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import require
from evenhand.models.adapters import boosters
from evenhand.models.adapters.boosters import Booster, Library
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.libraries import is_exactly
from evenhand.models.adapters.trees import forest_of
from evenhand.models.base import Model, ModelParts

CATBOOST_SIGNATURE = b"CBM1"
"""The first bytes of CatBoost's binary format."""

# How the three libraries' names for a classification objective begin, in lower case.
_CLASSIFYING = ("binary", "multi", "cross_entropy", "crossentropy", "logloss")
_XGBOOST_MARGINS = "binary:logitraw"  # classifies, but answers with a margin, which needs a threshold like any value
_XGBOOST_LABELS = ("multi:softmax", "binary:hinge")  # these answer with the class itself, as a float

_DEFAULT_THREADS = 0  # LightGBM's way to ask for every core
_CATBOOST_DEFAULT_THREADS = -1
_ALL_ROUNDS = (0, 0)  # as XGBoost's iteration range


class BoosterModel(Model):
    """A bare booster, which has no scikit-learn interface. Each library has a subclass that knows how to ask it."""

    one_against_all = True

    def __init__(self, booster: Booster, width: int, objective: str) -> None:
        self.booster = booster
        self.description = f"{boosters.library_of(booster)} booster"
        self.inputs = boosters.input_names(booster)
        self.width = width
        self.regression = objective == _XGBOOST_MARGINS or not objective.lower().startswith(_CLASSIFYING)
        self._threads = _DEFAULT_THREADS

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        by_position = boosters.categories(self.booster, frame)
        return {str(frame.columns[position]): values for position, values in by_position.items()}

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return boosters.with_categories(self.booster, frame)

    def parts(self) -> ModelParts | None:
        forest = forest_of(self.booster)
        return None if forest is None else ModelParts(forest, partial(final_features, self.booster))

    def limit_threads(self, threads: int) -> None:
        self._threads = threads


class _LightGbmModel(BoosterModel):
    """A `lightgbm.Booster`."""

    def __init__(self, booster: Booster) -> None:
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        super().__init__(booster, booster.num_feature(), objective)

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.booster.predict(frame, num_threads=self._threads)


class _XgBoostModel(BoosterModel):
    """An `xgboost.Booster`."""

    def __init__(self, booster: Booster) -> None:
        objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        super().__init__(booster, booster.num_features(), objective)
        self._gives_labels = objective in _XGBOOST_LABELS
        self._saved_by_estimator = "scikit_learn" in booster.attributes()

    def predict(self, frame: pd.DataFrame) -> Any:
        answer = self.booster.inplace_predict(frame, iteration_range=self._rounds(), validate_features=False)
        return answer.astype(int) if self._gives_labels else answer

    def _rounds(self) -> tuple[int, int]:
        """After early stopping, an estimator predicts with the rounds up to its best, and a bare booster with all."""
        best_round = self.booster.attr("best_iteration")
        if best_round is None or not self._saved_by_estimator:
            return _ALL_ROUNDS
        return 0, int(best_round) + 1


class _CatBoostModel(BoosterModel):
    """A `catboost.CatBoost`."""

    def __init__(self, booster: Booster) -> None:
        objective = booster.get_all_params()["loss_function"]
        super().__init__(booster, len(booster.feature_names_), objective)
        self.classes = np.asarray(booster.classes_).tolist() or None

    def predict(self, frame: pd.DataFrame) -> Any:
        kind = "RawFormulaVal" if self.regression else "Probability"
        threads = self._threads or _CATBOOST_DEFAULT_THREADS
        return self.booster.predict(frame, prediction_type=kind, thread_count=threads)


def adapt_booster(thing: object) -> BoosterModel | None:
    """The adapter for a bare booster, or None for anything else."""
    if is_exactly(thing, "lightgbm.Booster"):
        return _LightGbmModel(thing)
    if is_exactly(thing, "xgboost.Booster"):
        return _XgBoostModel(thing)
    if is_exactly(thing, "catboost.CatBoost"):
        return _CatBoostModel(thing)
    return None


def load_booster(path: Path, library: Library) -> BoosterModel:
    """Opens a file in the library's own format."""
    module = require(library, f"The model {path}", "boosting")
    if library == "lightgbm":
        return _LightGbmModel(module.Booster(model_file=str(path)))
    if library == "xgboost":
        # From bytes, since XGBoost would otherwise judge the format by the file's name.
        return _XgBoostModel(module.Booster(model_file=bytearray(path.read_bytes())))
    with path.open("rb") as stream:
        is_binary = stream.read(len(CATBOOST_SIGNATURE)) == CATBOOST_SIGNATURE
    return _CatBoostModel(module.CatBoost().load_model(str(path), format="cbm" if is_binary else "json"))
