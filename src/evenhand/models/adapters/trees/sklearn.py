"""scikit-learn's decision trees, random forests and two kinds of gradient boosting."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from evenhand.cores.forest import LEAF, Link, Tree
from evenhand.cores.links import scaled
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.formula import Formula, Trees, in_output
from evenhand.models.adapters.libraries import Estimator, is_exactly
from evenhand.models.adapters.linear import link_of_loss
from evenhand.models.base import NoFastPath
from evenhand.numerics.arrays import Array


def _both_kinds(*stems: str) -> tuple[str, ...]:
    return tuple(f"sklearn.{stem}{kind}" for stem in stems for kind in ("Classifier", "Regressor"))


# Their answer is the mean of their trees' values or class shares.
_AVERAGING = (
    *_both_kinds("ensemble.ExtraTrees", "ensemble.RandomForest", "tree.DecisionTree", "tree.ExtraTree"),
    "imblearn.ensemble.BalancedRandomForestClassifier",
)


def sklearn_formula(model: Estimator) -> Formula | None:
    gives_values = not hasattr(model, "classes_")
    link: Link
    if is_exactly(model, *_AVERAGING):
        trees = _averaged(model, gives_values)
        link = "sum"
    elif is_exactly(model, *_both_kinds("ensemble.GradientBoosting")):
        trees = _boosted(model)
        link = "sum" if gives_values else scaled(2 if model.loss == "exponential" else 1, "logits")
    elif is_exactly(model, *_both_kinds("ensemble.HistGradientBoosting")):
        trees = _histogram_boosted(model)
        link = link_of_loss(model._loss) if gives_values else "logits"
    else:
        return None
    return Formula(partial(final_features, model), model.n_features_in_, trees, len(trees.base), link, gives_values)


def _averaged(model: Estimator, gives_values: bool) -> Trees:
    members = getattr(model, "estimators_", [model])
    trees = []
    for member in members:
        values = member.tree_.value[:, 0]  # (nodes, classes), or (nodes, 1)
        trees.append(_tree(member.tree_, (values if gives_values else _shares(values)) / len(members)))
    base = np.zeros(trees[0].value.shape[1])
    return Trees(trees, base, single_precision=True, takes_missing=model.__sklearn_tags__().input_tags.allow_nan)


def _shares(weights: Array) -> Array:
    """From the classes' weights, shape (nodes, classes). For two classes, a core gives only the second's share."""
    totals = weights @ np.ones((weights.shape[1], 1))  # far quicker than a sum along so short an axis
    shares: Array = (weights[:, 1:] if weights.shape[1] == 2 else weights) / totals
    return shares


def _boosted(model: Estimator) -> Trees:
    if model.init not in (None, "zero"):
        raise NoFastPath(f"The {type(model).__name__} starts from the answers of another model, its option init.")
    trees = []
    for stage in model.estimators_:  # which has a tree for each output
        for output, member in enumerate(stage):
            values = member.tree_.value[:, 0, 0] * model.learning_rate
            trees.append(_tree(member.tree_, in_output(values, output, len(stage))))
    any_row = np.zeros((1, model.n_features_in_), dtype=np.float32)
    return Trees(trees, np.ravel(model._raw_predict_init(any_row)), single_precision=True, takes_missing=False)


def _tree(structure: Any, values: Array) -> Tree:
    """From an estimator's `tree_`, and values of shape (nodes, outputs)."""
    is_leaf = structure.children_left < 0
    return Tree(
        feature=np.where(is_leaf, LEAF, structure.feature),
        threshold=structure.threshold,
        left=structure.children_left,
        right=structure.children_right,
        missing_left=structure.missing_go_to_left,
        value=values,
    )


def _histogram_boosted(model: Estimator) -> Trees:
    trees = []
    for stage in model._predictors:
        for output, predictor in enumerate(stage):
            trees.append(_histogram_tree(predictor, output, len(stage)))
    return Trees(trees, np.ravel(model._baseline_prediction), single_precision=False)


def _histogram_tree(predictor: Any, output: int, outputs: int) -> Tree:
    nodes = predictor.nodes  # a structured array of shape (nodes,)
    bitsets = predictor.raw_left_cat_bitsets.view(np.uint8)
    goes_left = np.unpackbits(bitsets, axis=1, bitorder="little")  # (splits on categories, categories)
    categories = {}
    for node in np.flatnonzero(nodes["is_categorical"]):
        categories[int(node)] = np.flatnonzero(goes_left[nodes["bitset_idx"][node]])
    return Tree(
        feature=np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]),
        threshold=nodes["num_threshold"],
        left=nodes["left"].astype(int),
        right=nodes["right"].astype(int),
        missing_left=nodes["missing_go_to_left"],
        value=in_output(nodes["value"], output, outputs),
        categories=categories,
    )
