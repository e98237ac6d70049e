"""scikit-learn's linear models and MLPs."""

from __future__ import annotations

from functools import partial

import numpy as np

from evenhand.cores.dense import Dense
from evenhand.cores.forest import Link
from evenhand.cores.layers import Layer
from evenhand.cores.links import exponential
from evenhand.cores.network import Network
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.formula import Formula
from evenhand.models.adapters.libraries import Estimator, is_exactly
from evenhand.models.base import NoFastPath


def _linear_models(names: str) -> tuple[str, ...]:
    return tuple(f"sklearn.linear_model.{name}" for name in names.split())


LOGISTIC_REGRESSIONS = _linear_models("LogisticRegression LogisticRegressionCV")

# Their sums are their `decision_function`, which a calibrating wrapper turns into probabilities.
_MARGIN_CLASSIFIERS = (
    *_linear_models("PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier"),
    "sklearn.svm.LinearSVC",
)
_GENERALISED = _linear_models("GammaRegressor PoissonRegressor TweedieRegressor")
_REGRESSORS = (
    *_GENERALISED,
    *_linear_models(
        "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV LassoLars "
        "LassoLarsCV LassoLarsIC LinearRegression OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV "
        "PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor"
    ),
    "sklearn.svm.LinearSVR",
)
_MLP_CLASSIFIER = "sklearn.neural_network.MLPClassifier"
_MLP_REGRESSOR = "sklearn.neural_network.MLPRegressor"

_MLP_ACTIVATIONS = {"logistic": "sigmoid", "identity": "linear"}  # where scikit-learn's name is not ours
_MLP_LINKS: dict[str, Link] = {"identity": "sum", "exp": exponential, "logistic": "logits", "softmax": "logits"}

# How far a sum may be off. Even with float64 weights, the scalers before them may have worked in float32.
_DRIFTS = {"float32": 1e-5, "float64": 1e-6}


def network_of(estimator: Estimator) -> Network | None:
    """An MLP's layers, or a logistic regression as a network without hidden ones. None for any other estimator."""
    return Network(_layers(estimator)) if is_exactly(estimator, *LOGISTIC_REGRESSIONS, _MLP_CLASSIFIER) else None


def why_margins_are_not_enough(estimator: Estimator) -> str | None:
    """A sentence, for a linear classifier whose probabilities are not the sigmoid of its margin."""
    if not is_exactly(estimator, *_MARGIN_CLASSIFIERS):
        return None
    name = type(estimator).__name__
    if not hasattr(estimator, "predict_proba"):
        return f"The {name}'s answers are labels, without scores to show which calls are close."
    if estimator.loss == "log_loss" and len(estimator.classes_) == 2:
        return None
    return f"evenhand runs an {name} only with the loss log_loss and two classes."


def dense_formula(estimator: Estimator) -> Formula | None:
    """None unless the estimator is a linear model or an MLP."""
    gives_values = is_exactly(estimator, *_REGRESSORS, _MLP_REGRESSOR)
    if not gives_values and not is_exactly(estimator, *LOGISTIC_REGRESSIONS, *_MARGIN_CLASSIFIERS, _MLP_CLASSIFIER):
        return None
    layers = _layers(estimator)
    return Formula(
        partial(final_features, estimator),
        width=len(layers[0].weights),
        sums=Dense(layers),
        outputs=layers[-1].weights.shape[1],
        link=_link(estimator, gives_values),
        gives_values=gives_values,
        # A regressor's sums have no fixed unit. `Dense.rounding` speaks for them.
        drift=0.0 if gives_values else _DRIFTS[layers[0].weights.dtype.name],
    )


def _layers(estimator: Estimator) -> list[Layer]:
    if is_exactly(estimator, _MLP_CLASSIFIER, _MLP_REGRESSOR):
        return _mlp_layers(estimator)
    coefficients = estimator.coef_
    if hasattr(coefficients, "toarray"):  # after `sparsify()`
        coefficients = coefficients.toarray()
    weights = np.atleast_2d(coefficients)  # (outputs, features)
    return [Layer(weights.T, np.broadcast_to(estimator.intercept_, len(weights)))]


def _mlp_layers(mlp: Estimator) -> list[Layer]:
    if mlp.out_activation_ == "logistic" and mlp.n_outputs_ > 1:
        raise NoFastPath("The MLPClassifier gives several labels for each row.")
    activation = _MLP_ACTIVATIONS.get(mlp.activation, mlp.activation)
    *hidden, last = zip(mlp.coefs_, mlp.intercepts_, strict=True)
    return [*(Layer(weights, bias, activation) for weights, bias in hidden), Layer(*last)]


def _link(estimator: Estimator, gives_values: bool) -> Link:
    if is_exactly(estimator, _MLP_CLASSIFIER, _MLP_REGRESSOR):
        return _MLP_LINKS[estimator.out_activation_]
    if is_exactly(estimator, *_GENERALISED):
        return link_of_loss(estimator._base_loss)
    return "sum" if gives_values else "logits"


def link_of_loss(loss: object) -> Link:
    """The link of one of scikit-learn's internal losses for regression."""
    links: dict[str, Link] = {"IdentityLink": "sum", "LogLink": exponential}
    return links[type(getattr(loss, "link", None)).__name__]
