"""scikit-learn's decision trees, random forests and two kinds of gradient boosting."""

from __future__ import annotations

from typing import Any

import numpy as np

from evenhand.cores.forest import LEAF, Forest, Tree
from evenhand.models.adapters.libraries import Estimator, is_exactly
from evenhand.numerics.arrays import Array

# Classifiers whose probabilities are the mean of their trees' class shares.
_AVERAGING = (
    "sklearn.ensemble.ExtraTreesClassifier",
    "sklearn.ensemble.RandomForestClassifier",
    "sklearn.tree.DecisionTreeClassifier",
    "sklearn.tree.ExtraTreeClassifier",
)


def sklearn_forest(model: Estimator) -> Forest | None:
    if is_exactly(model, *_AVERAGING):
        return _averaged(model)
    if is_exactly(model, "sklearn.ensemble.GradientBoostingClassifier"):
        return _boosted(model)
    if is_exactly(model, "sklearn.ensemble.HistGradientBoostingClassifier"):
        return _histogram_boosted(model)
    return None


def _averaged(model: Estimator) -> Forest:
    members = getattr(model, "estimators_", [model])
    trees = []
    for member in members:
        weights = member.tree_.value[:, 0]  # (nodes, classes)
        shares = weights / weights.sum(axis=1, keepdims=True)
        if shares.shape[1] == 2:
            shares = shares[:, 1:]  # for two classes, a Forest gives only the second's probability
        trees.append(_tree(member.tree_, shares / len(members)))
    base = np.zeros(trees[0].value.shape[1])
    takes_missing = model.__sklearn_tags__().input_tags.allow_nan
    return Forest.of(trees, base, "sum", single_precision=True, takes_missing=takes_missing)


def _boosted(model: Estimator) -> Forest | None:
    # With another loss the sums are not logits, and with an `init` estimator each row starts from its own base.
    if model.loss != "log_loss" or model.init is not None:
        return None
    # Each stage has a tree for each output. Row k of this matrix places a value in output k, and scales it.
    to_output = np.eye(model.estimators_.shape[1]) * model.learning_rate
    trees = []
    for stage in model.estimators_:
        for output, member in enumerate(stage):
            values = member.tree_.value[:, 0]  # (nodes, 1)
            trees.append(_tree(member.tree_, values * to_output[output]))
    any_row = np.zeros((1, model.n_features_in_), dtype=np.float32)
    base = model._raw_predict_init(any_row)
    return Forest.of(trees, base, "logits", single_precision=True, takes_missing=False)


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


def _histogram_boosted(model: Estimator) -> Forest:
    to_output = np.eye(model.n_trees_per_iteration_)
    trees = []
    for stage in model._predictors:
        for output, predictor in enumerate(stage):
            trees.append(_histogram_tree(predictor, to_output[output]))
    return Forest.of(trees, model._baseline_prediction, "logits", single_precision=False)


def _histogram_tree(predictor: Any, to_output: Array) -> Tree:
    """`to_output`, of shape (outputs,), is 1 at the output that this tree adds to, and 0 elsewhere."""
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
        value=np.outer(nodes["value"], to_output),
        categories=categories,
    )
