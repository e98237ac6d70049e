"""Fitted scikit-learn-style estimators and Pipelines, the boosting libraries' included."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config.keys import OutputReading
from evenhand.errors import ConfigError, ModelError
from evenhand.models.adapters import boosters, encoders, pipelines, shapes
from evenhand.models.adapters.libraries import Estimator, Table, is_exactly, is_provided_by
from evenhand.models.adapters.linear import LOGISTIC_REGRESSIONS
from evenhand.models.adapters.wrappers import parts_of
from evenhand.models.base import NUMBER_KINDS, Bend, Model, ModelParts, NoFastPath, Wrapper
from evenhand.models.repeated_warnings import without_repeated_warnings
from evenhand.numerics.arrays import Array
from evenhand.summary.basics import Value
from evenhand.values import plain

# Classifiers whose `predict` is the most probable class. Any other may tune or shift its own cut-off.
_CHOOSE_THE_LIKELIEST = (
    *LOGISTIC_REGRESSIONS,
    "imblearn.ensemble.BalancedRandomForestClassifier",
    "sklearn.calibration.CalibratedClassifierCV",
    "sklearn.ensemble.ExtraTreesClassifier",
    "sklearn.ensemble.GradientBoostingClassifier",
    "sklearn.ensemble.HistGradientBoostingClassifier",
    "sklearn.ensemble.RandomForestClassifier",
    "sklearn.naive_bayes.BernoulliNB",
    "sklearn.naive_bayes.CategoricalNB",
    "sklearn.naive_bayes.ComplementNB",
    "sklearn.naive_bayes.GaussianNB",
    "sklearn.naive_bayes.MultinomialNB",
    "sklearn.neighbors.KNeighborsClassifier",
    "sklearn.neighbors.RadiusNeighborsClassifier",
    "sklearn.neural_network.MLPClassifier",
    "sklearn.tree.DecisionTreeClassifier",
    "sklearn.tree.ExtraTreeClassifier",
)


class EstimatorModel(Model):
    """Any object with a `predict` method.

    `estimator` is the object as it was given. `steps` are the transformers inside it, in order, and `final` is the
    estimator that they feed. Outside a Pipeline there are no steps.
    """

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.steps, self.final = pipelines.split(estimator)
        self.description = type(self.final).__name__ + (" in a Pipeline" if self.steps else "")
        _require_fitted(self.final)
        boosters.require_one_target(self.final)
        first = self.steps[0] if self.steps else self.final
        self.inputs = pipelines.input_names(first)
        self.ignored = pipelines.dropped_inputs(first)
        self.width = getattr(estimator, "n_features_in_", None) or None
        self._fitted_on_array = self.inputs is None and self.width is not None
        self.classes = _classes_of(estimator)
        self.separate_scores = hasattr(estimator, "predict_proba")
        if isinstance(estimator, Wrapper):
            is_passed_on = estimator.inner.output in ("values", "labels")
            self.output = estimator.inner.output if is_passed_on else None
            self.scores_decide = estimator.cut == boosters.EVEN_ODDS
        else:
            self.output = "values" if self.classes is None and _is_regressor(self.final) else None
            final_decides = pipelines.passes_on_answers(estimator)
            self.scores_decide = self.separate_scores and final_decides and _chooses_the_likeliest(self.final)

    def settle_output(self, given: OutputReading | None, threshold: float | None) -> None:
        if given is None or isinstance(self.estimator, Wrapper):  # which has stored how to read the model inside it
            return
        readable_as = ("labels", "probabilities") if self.separate_scores else ("labels",)
        if self.classes is not None and given not in readable_as:
            raise ConfigError(
                f"The {self.description} gives {' and '.join(readable_as)}, not {given}. Drop the option output, or "
                f"pass a function that returns its {given}."
            )
        self.output = given
        if given in ("labels", "values"):  # these come from `predict`
            self.separate_scores = False
            self.scores_decide = False

    def predict(self, frame: pd.DataFrame) -> Any:
        return self.estimator.predict(self.as_given(frame))

    def scores(self, frame: pd.DataFrame) -> Any:
        return self.estimator.predict_proba(self.as_given(frame))

    def as_given(self, frame: pd.DataFrame) -> Table:
        """The rows in the form that the estimator was fitted on: a frame, or a bare array of numbers."""
        if (
            self._fitted_on_array
            and isinstance(frame, pd.DataFrame)
            and all(dtype.kind in NUMBER_KINDS for dtype in frame.dtypes)
        ):
            return frame.to_numpy()
        return frame

    def known_values(self, frame: pd.DataFrame) -> dict[str, list[Value]]:
        if assumption := boosters.assumption_about_codes(pipelines.first_reader(self.estimator), frame):
            self.assume(assumption)
        try:
            with without_repeated_warnings():
                return encoders.known_values([*self.steps, self.final], frame)
        except AttributeError as error:
            if self.version_note is None:
                raise
            raise ModelError(f"The model lacks a part ({error}). {self.version_note}") from error

    def unused_inputs(self) -> list[int]:
        return [] if self.steps else boosters.unused_inputs(self.final)

    def prepare(self, frame: pd.DataFrame) -> pd.DataFrame:
        if isinstance(self.estimator, Wrapper):
            return self.estimator.inner.prepare(frame)
        return boosters.with_categories(pipelines.first_reader(self.estimator), frame)

    def parts(self) -> ModelParts | None:
        if isinstance(self.estimator, Wrapper):
            raise NoFastPath("A repaired model answers through code of its own.")
        parts = parts_of(self.estimator)
        # A regressor's objective may be a classifier's, and its values are then that objective's probabilities.
        gives_values = parts.gives_values or self.classes is None
        return parts._replace(transform=partial(self._features, parts.transform), gives_values=gives_values)

    def bends(self, frame: pd.DataFrame) -> list[Bend]:
        return shapes.bends(self.estimator, self.as_given(frame))

    def _features(self, transform: Callable[[Table], Array], frame: pd.DataFrame) -> Array:
        return transform(self.as_given(frame))


def _require_fitted(estimator: Estimator) -> None:
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if not isinstance(estimator, BaseEstimator) or not _shows_when_fitted(estimator):
        return
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise ModelError(f"The {type(estimator).__name__} is not fitted. Call fit() before testing it.") from None


def _shows_when_fitted(estimator: Estimator) -> bool:
    """Only the libraries' own classes are sure to. A user's class may work without ever being fitted."""
    import sklearn

    sklearn_modules = [f"sklearn.{name}" for name in sklearn.__all__]
    from_sklearn = is_provided_by(estimator, *sklearn_modules) or pipelines.is_search(estimator)
    return from_sklearn or boosters.library_of(estimator) in ("lightgbm", "xgboost")


def _classes_of(estimator: Estimator) -> list[Value] | None:
    classes = getattr(estimator, "classes_", None)
    if classes is None or not len(classes):  # CatBoost's regressors have an empty list
        return None
    has_list_per_target = np.ndim(classes[0]) > 0
    if has_list_per_target:
        raise ModelError(boosters.SEVERAL_TARGETS)
    return [plain(label) for label in classes]


def _is_regressor(estimator: Estimator) -> bool:
    from sklearn.base import RegressorMixin

    # Some libraries, CatBoost among them, follow scikit-learn's naming without inheriting from its classes.
    return isinstance(estimator, RegressorMixin) or type(estimator).__name__.endswith("Regressor")


def _chooses_the_likeliest(classifier: Estimator) -> bool:
    """Whether `predict` is known to give the class that `predict_proba` rates highest."""
    library = boosters.library_of(classifier)
    if library == "catboost" and hasattr(classifier, "predict_proba"):
        # With two classes, CatBoost lets the user move the cut-off.
        return len(classifier.classes_) > 2 or bool(classifier.get_probability_threshold() == boosters.EVEN_ODDS)
    return library in ("lightgbm", "xgboost") or is_exactly(classifier, *_CHOOSE_THE_LIKELIEST)
