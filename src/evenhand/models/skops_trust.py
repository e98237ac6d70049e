"""Which of the classes and functions that a skops file names may be loaded, besides those that skops itself trusts.

A name proves little: `sklearn.some_module.name` also reaches whatever that module imports, and scikit-learn has
functions of its own that write files or start programs. So a name must lead to something that is defined right there,
in a part of the library that holds only models and their arithmetic.
"""

from __future__ import annotations

import importlib
import inspect

from evenhand.errors import require

_BOOSTING = ("lightgbm", "xgboost", "catboost")

_SINGLE_NAMES = {
    "collections.Counter",
    "collections.OrderedDict",
    "collections.defaultdict",
    "collections.deque",
    "functools.partial",  # skops lists the function inside it as well
    "lightgbm.basic.Booster",
    "numpy.dtype",
    "numpy.mean",
    "numpy.number",
    "scipy._lib.array_api_compat.numpy._aliases.asarray",
    "scipy.interpolate._bsplines.BSpline",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils.validation.check_array",  # in a histogram booster's encoder of categories
    "xgboost.callback.EarlyStopping",
    "xgboost.core.Booster",
}
_BOOSTING_ESTIMATORS = ("Classifier", "Regressor", "Ranker", "Model")  # how their names end
_BOOSTING_MODULES = ("lightgbm.sklearn", "xgboost.sklearn", "catboost.core")

_MODEL_PACKAGES = {
    "_loss", "calibration", "cluster", "compose", "covariance", "cross_decomposition", "decomposition",
    "discriminant_analysis", "dummy", "ensemble", "feature_extraction", "feature_selection", "frozen",
    "gaussian_process", "impute", "isotonic", "kernel_approximation", "kernel_ridge", "linear_model", "manifold",
    "metrics", "mixture", "model_selection", "multiclass", "multioutput", "naive_bayes", "neighbors", "neural_network",
    "pipeline", "preprocessing", "random_projection", "semi_supervised", "svm", "tree",
}  # fmt: skip
"""scikit-learn's packages whose classes are trusted."""

_ARITHMETIC_PACKAGES = {"cluster", "feature_selection", "metrics", "preprocessing"}
"""Those whose functions are trusted too. A model holds one as its way to score, or to transform."""


def is_part_of_a_model(name: str) -> bool:
    """`name` is as skops lists it, such as `sklearn.calibration._SigmoidCalibration`."""
    module_name, _, own_name = name.rpartition(".")
    library, *packages = module_name.split(".")
    is_boosting_estimator = module_name in _BOOSTING_MODULES and own_name.endswith(_BOOSTING_ESTIMATORS)
    if library in _BOOSTING and (is_boosting_estimator or name in _SINGLE_NAMES):
        require(library, "This model", "boosting")
    if name in _SINGLE_NAMES:
        return True
    if is_boosting_estimator:
        return inspect.isclass(_defined_in(module_name, own_name))
    if library != "sklearn" or not packages or packages[0] not in _MODEL_PACKAGES or "tests" in packages:
        return False
    found = _defined_in(module_name, own_name)
    return inspect.isclass(found) or (inspect.isroutine(found) and packages[0] in _ARITHMETIC_PACKAGES)


def _defined_in(module_name: str, own_name: str) -> object:
    """None if the module has no such thing, or merely imports it."""
    try:
        found = vars(importlib.import_module(module_name)).get(own_name)
    except ImportError:
        return None
    return found if getattr(found, "__module__", None) == module_name else None
