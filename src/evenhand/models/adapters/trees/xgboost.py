"""XGBoost's trees, read from its JSON format."""

from __future__ import annotations

import json
from typing import TypedDict

import numpy as np

from evenhand.cores.forest import LEAF, Forest, Tree
from evenhand.models.adapters import boosters
from evenhand.models.adapters.libraries import Estimator
from evenhand.numerics.arrays import Array

_PROBABILITY_OBJECTIVES = ("binary:logistic", "multi:softprob")


class _StoredTree(TypedDict):
    """Each list has an entry for each node."""

    split_indices: list[int]
    split_conditions: list[float]  # a split's threshold, or a leaf's value
    split_type: list[int]  # 0 for a number and 1 for a category
    left_children: list[int]  # negative at a leaf
    right_children: list[int]
    default_left: list[int]
    tree_param: dict[str, str]


class _StoredEnsemble(TypedDict):
    trees: list[_StoredTree]
    tree_info: list[int]  # the output that each tree adds to
    iteration_indptr: list[int]  # each round's first tree, and then the number of trees


def xgboost_forest(model: Estimator | boosters.Booster) -> Forest | None:
    booster = boosters.booster_of(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    is_plain_trees = learner["gradient_booster"]["name"] == "gbtree"
    gives_probabilities = learner["objective"]["name"] in _PROBABILITY_OBJECTIVES
    missing_is_nan = getattr(model, "missing", None) is None or np.isnan(model.missing)
    if not (is_plain_trees and gives_probabilities and missing_is_nan):
        return None

    ensemble: _StoredEnsemble = learner["gradient_booster"]["model"]
    stored_trees = ensemble["trees"]
    if rounds := boosters.xgboost_rounds(model):
        stored_trees = stored_trees[: ensemble["iteration_indptr"][rounds]]
    if not all(_is_readable(stored) for stored in stored_trees):
        return None

    parameters = learner["learner_model_param"]
    outputs = max(1, int(parameters["num_class"]))  # which is 0 for two classes
    to_output = np.eye(outputs)
    trees = [_tree(stored, to_output[ensemble["tree_info"][number]]) for number, stored in enumerate(stored_trees)]
    base = np.broadcast_to(json.loads(parameters["base_score"]), outputs)
    if outputs == 1:
        base = np.log(base / (1 - base))  # for two classes it is stored as a probability
    return Forest.of(trees, base, "logits", single_precision=True)


def _is_readable(stored: _StoredTree) -> bool:
    splits_on_categories = any(stored["split_type"])
    has_vector_leaves = int(stored["tree_param"]["size_leaf_vector"]) > 1
    return not splits_on_categories and not has_vector_leaves


def _tree(stored: _StoredTree, to_output: Array) -> Tree:
    """`to_output`, of shape (outputs,), is 1 at the output that this tree adds to, and 0 elsewhere."""
    left = np.array(stored["left_children"])
    conditions = np.array(stored["split_conditions"], dtype=np.float32)
    # XGBoost goes left only below its threshold, and a Tree also at it. So take the next float32 down.
    thresholds = np.nextafter(conditions, np.float32(-np.inf))
    return Tree(
        feature=np.where(left < 0, LEAF, stored["split_indices"]),
        threshold=thresholds,
        left=left,
        right=np.array(stored["right_children"]),
        missing_left=np.array(stored["default_left"]),
        value=np.outer(conditions, to_output),
    )
