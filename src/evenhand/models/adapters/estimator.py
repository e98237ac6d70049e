"""Fitted scikit-learn-style estimators and Pipelines, the boosting libraries' included."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.layers import Layer
from evenhand.cores.network import Network
from evenhand.errors import ModelError
from evenhand.models.adapters import boosters, pipelines
from evenhand.models.adapters.trees import final_features, forest_of
from evenhand.models.base import Model, ModelParts, Wrapper
from evenhand.numerics.arrays import Array
from evenhand.values import plain

# Classifiers whose `predict` is the most probable class. Any other may tune or shift its own cut-off.
_DECIDE_BY_SCORE = (
    *("sklearn.tree.", "sklearn.neural_network.", "sklearn.naive_bayes", "sklearn.linear_model._logistic"),
    *("sklearn.ensemble._forest", "sklearn.ensemble._gb", "sklearn.ensemble._hist", "sklearn.calibration"),
    *("sklearn.neighbors._classification", "lightgbm.", "xgboost."),
)


class EstimatorModel(Model):
    def __init__(self, estimator: Any) -> None:
        # The set-up checks report these once; the model would on every batch. A filter that stays is safe for threads.
        warnings.filterwarnings(
            "ignore", "X (has|does not have valid) feature names|Found unknown categories", module="sklearn"
        )
        self.estimator = estimator
        self.steps, self.final = pipelines.split(estimator)
        self.description = type(self.final).__name__ + (" in a Pipeline" if self.steps else "")
        _require_fitted(self.final)
        self.inputs, self.ignored = pipelines.input_names(self.steps[0] if self.steps else self.final)
        self.width = getattr(estimator, "n_features_in_", None) or None
        classes = getattr(estimator, "classes_", None)
        if classes is not None and len(classes) and np.ndim(classes[0]):
            raise ModelError("The model predicts several targets. Wrap it in a function that returns one of them.")
        self.classes = None if classes is None else [plain(label) for label in classes]
        self.regression = classes is None and pipelines.is_regressor(self.final)
        self.separate_scores = hasattr(estimator, "predict_proba")
        own_pipeline = estimator is self.final or type(estimator).__module__.startswith(("sklearn.", "imblearn."))
        plain_final = type(self.final).__module__.startswith(_DECIDE_BY_SCORE) or boosters.plain_catboost(self.final)
        self.scores_decide = self.separate_scores and own_pipeline and plain_final
        if isinstance(estimator, Wrapper):
            self.scores_decide = estimator.cut == 0.5
            self.regression = estimator.inner.regression

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.estimator.predict(self.as_given(frame))

    def scores(self, frame: pd.DataFrame) -> Any:
        return self.estimator.predict_proba(self.as_given(frame))

    def as_given(self, frame: pd.DataFrame) -> Any:
        """A model that was fitted on a bare array of numbers gets one."""
        bare = self.inputs is None and self.width is not None
        return frame.to_numpy() if bare and all(dtype.kind in "iufb" for dtype in frame.dtypes) else frame

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Any]]:
        return pipelines.known_values([*self.steps, self.final], frame)

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        if isinstance(self.estimator, Wrapper):
            return self.estimator.inner.prepare(frame)
        return frame if self.steps else boosters.with_categories(self.final, frame)

    def parts(self) -> ModelParts | None:
        if not self.scores_decide or not all(map(pipelines.works_by_column, self.steps)):
            return None
        core = network_of(self.final) or forest_of(self.final)
        return None if core is None else ModelParts(core, self.features)

    def features(self, frame: pd.DataFrame) -> Array:
        """What the final estimator works on, as a dense matrix."""
        return final_features(self.final, pipelines.transformed(self.steps, self.as_given(frame)))


def _require_fitted(estimator: Any) -> None:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if isinstance(estimator, BaseEstimator) and type(estimator).__module__.startswith(
        ("sklearn.", "lightgbm", "xgboost")
    ):
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise ModelError(f"The {type(estimator).__name__} is not fitted. Call fit() before testing it.") from None


def network_of(estimator: Any) -> Network | None:
    """An MLP's layers, or a logistic regression as a network without hidden ones."""
    kind = type(estimator).__name__
    if kind in ("LogisticRegression", "LogisticRegressionCV") and isinstance(estimator.coef_, np.ndarray):
        return Network([Layer(estimator.coef_.T, np.broadcast_to(estimator.intercept_, len(estimator.coef_)))])
    if kind != "MLPClassifier" or (estimator.out_activation_ == "logistic" and estimator.n_outputs_ > 1):
        return None
    hidden = {"logistic": "sigmoid", "identity": "linear"}.get(estimator.activation, estimator.activation)
    activations = [hidden] * (len(estimator.coefs_) - 1) + ["linear"]
    return Network([Layer(*parts) for parts in zip(estimator.coefs_, estimator.intercepts_, activations, strict=True)])
