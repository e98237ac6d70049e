"""The boosting libraries' bare boosters, and their native files."""

from __future__ import annotations

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.errors import require
from evenhand.models.adapters.boosters import categories, input_names, library_of, with_categories
from evenhand.models.adapters.trees import final_features, forest_of
from evenhand.models.base import Model, ModelParts


class BoosterModel(Model):
    one_against_all = True

    """A bare booster, which has no scikit-learn interface."""

    def __init__(self, booster: Any) -> None:
        self.booster = booster
        self._library = library_of(booster)
        self.description = f"{self._library} booster"
        self.inputs = input_names(booster)
        self._threads = 0
        if self._library == "lightgbm":
            self.width = booster.num_feature()
            objective = booster.dump_model(num_iteration=1).get("objective", "")
        elif self._library == "xgboost":
            self.width = booster.num_features()
            self._from_estimator = "scikit_learn" in booster.attributes()
            objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
        else:
            self.width = len(booster.feature_names_)
            objective = booster.get_all_params()["loss_function"]
            self.classes = np.asarray(booster.classes_).tolist() or None
        self.regression = not re.match("binary(?!:logitraw)|multi|cross_?entropy|logloss", objective.lower())
        self._gives_labels = objective in ("multi:softmax", "binary:hinge")

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._library == "lightgbm":
            return self.booster.predict(frame, num_threads=self._threads)
        if self._library == "catboost":
            kind = "RawFormulaVal" if self.regression else "Probability"
            return self.booster.predict(frame, prediction_type=kind, thread_count=self._threads or -1)
        # An estimator that stopped early predicts with its best round, and its file says so. A bare booster uses all.
        best = self.booster.attr("best_iteration") if self._from_estimator else None
        rounds = (0, 0 if best is None else int(best) + 1)
        answer = self.booster.inplace_predict(frame, iteration_range=rounds, validate_features=False)
        return answer.astype(int) if self._gives_labels else answer

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        return {str(frame.columns[at]): values for at, values in categories(self.booster, frame).items()}

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        return with_categories(self.booster, frame)

    def parts(self) -> ModelParts | None:
        forest = forest_of(self.booster)
        return None if forest is None else ModelParts(forest, partial(final_features, self.booster))

    def limit_threads(self, threads: int) -> None:
        self._threads = threads


def load_booster(path: Path, library: str) -> BoosterModel:
    module = require(library, f"The model {path}", "boosting")
    if library == "catboost":
        with path.open("rb") as stream:
            kind = "cbm" if stream.read(4) == b"CBM1" else "json"
        return BoosterModel(module.CatBoost().load_model(str(path), format=kind))
    if library == "xgboost":  # from bytes, since XGBoost would judge the format by the file's name
        return BoosterModel(module.Booster(model_file=bytearray(path.read_bytes())))
    return BoosterModel(module.Booster(model_file=str(path)))
