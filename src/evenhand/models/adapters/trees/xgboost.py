"""XGBoost's trees, read from its JSON format."""

from __future__ import annotations

import json
from functools import partial
from typing import Any, TypedDict

import numpy as np

from evenhand.cores.forest import LEAF, Link, Tree
from evenhand.cores.links import exponential
from evenhand.models.adapters import boosters
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.formula import Formula, Trees, in_output
from evenhand.models.adapters.libraries import Estimator
from evenhand.models.base import NoFastPath
from evenhand.numerics.arrays import Array

_PROBABILITY_OBJECTIVES = ("binary:logistic", "multi:softprob", "multi:softmax")
_LINKS: dict[str, Link] = {
    **dict.fromkeys(_PROBABILITY_OBJECTIVES, "logits"),
    "reg:logistic": "logits",
    "reg:absoluteerror": "sum",
    "reg:pseudohubererror": "sum",
    "reg:quantileerror": "sum",
    "reg:squarederror": "sum",
    "reg:squaredlogerror": "sum",
    "count:poisson": exponential,
    "reg:gamma": exponential,
    "reg:tweedie": exponential,
}
_FLOAT32_STEP = float(np.finfo(np.float32).eps)
_STEEPEST_SIGMOID = 0.25  # its slope at zero


class _StoredTree(TypedDict):
    """The first five lists have an entry for each node."""

    split_indices: list[int]
    split_conditions: list[float]  # a split's threshold, or a leaf's value
    left_children: list[int]  # negative at a leaf
    right_children: list[int]
    default_left: list[int]
    categories: list[int]  # the codes that go right, for all splits on categories, end to end
    categories_nodes: list[int]  # those splits
    categories_segments: list[int]  # where the codes of each begin
    categories_sizes: list[int]
    tree_param: dict[str, str]


class _StoredEnsemble(TypedDict):
    trees: list[_StoredTree]
    tree_info: list[int]  # the output that each tree adds to
    iteration_indptr: list[int]  # each round's first tree, and then the number of trees


def xgboost_formula(model: Estimator | boosters.Booster) -> Formula:
    booster = boosters.booster_of(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective = learner["objective"]["name"]
    if objective not in _LINKS:
        raise NoFastPath(f"XGBoost's objective {objective} is not one that evenhand reads.")
    if getattr(model, "missing", None) is not None and not np.isnan(model.missing):
        raise NoFastPath(f"XGBoost's option missing={model.missing} makes a number count as missing.")
    parameters = learner["learner_model_param"]
    outputs = max(1, int(parameters["num_class"]))  # which is 0 for two classes
    link = _LINKS[objective]
    base = _base(np.broadcast_to(json.loads(parameters["base_score"]), outputs), link)
    trees = _trees(learner["gradient_booster"], boosters.xgboost_rounds(model), outputs)
    # An estimator of either kind may have a logistic objective.
    classifies = objective in _PROBABILITY_OBJECTIVES if model is booster else hasattr(model, "predict_proba")
    return Formula(
        partial(final_features, model),
        width=int(parameters["num_feature"]),
        sums=Trees(trees, base, single_precision=True),
        outputs=outputs,
        link=link,
        gives_values=not classifies or link != "logits",
        drift=_drift(trees, base, link),
        least_tolerance=_error_at_even_odds(len(trees) // outputs, base) if link == "logits" else 0.0,
    )


def _base(base_score: Array, link: Link) -> Array:
    """With one output, the score is stored as an answer and not as a sum."""
    if link == "sum" or len(base_score) > 1:
        return base_score
    base: Array = np.log(base_score / (1 - base_score) if link == "logits" else base_score)
    return base


def _drift(trees: list[Tree], base: Array, link: Link) -> float:
    """XGBoost adds in float32, so each tree may cost half a step of the largest sum that there can be."""
    largest = np.abs(base) + sum(np.abs(tree.value).max(axis=0) for tree in trees)
    if link == "sum":
        return _FLOAT32_STEP * (len(trees) / 2 + 1) * float(largest.max())
    # No row of a classifier comes near the largest sum, and errors of either sign mostly cancel.
    steps = np.sqrt(len(trees)) if link == "logits" else len(trees) / 2
    return float(_FLOAT32_STEP * (steps + 1) * (largest.max() + 1))


def _error_at_even_odds(trees_an_output: int, base: Array) -> float:
    """An error in the sum moves a probability most near a half. If the event is rare, a sample has no row there.

    On its way from the base to such a row's sum, each tree may cost half a step. Equal leaves all round the same way.
    """
    error_in_sum = trees_an_output * _FLOAT32_STEP / 2 * (np.abs(base).max() + 1)
    return float(_STEEPEST_SIGMOID * error_in_sum)


def _trees(gradient_booster: dict[str, Any], rounds: int, outputs: int) -> list[Tree]:
    if gradient_booster["name"] not in ("gbtree", "dart"):
        raise NoFastPath(f"XGBoost's booster {gradient_booster['name']} has no trees.")
    ensemble: _StoredEnsemble = gradient_booster.get("gbtree", gradient_booster)["model"]
    stored_trees = ensemble["trees"]
    weights = gradient_booster.get("weight_drop") or [1.0] * len(stored_trees)  # dart weighs its trees
    if rounds:
        stored_trees = stored_trees[: ensemble["iteration_indptr"][rounds]]
    return [_tree(stored, weights[at], ensemble["tree_info"][at], outputs) for at, stored in enumerate(stored_trees)]


def _tree(stored: _StoredTree, weight: float, output: int, outputs: int) -> Tree:
    if int(stored["tree_param"]["size_leaf_vector"]) > 1:
        raise NoFastPath("XGBoost's option multi_strategy gives its leaves several values each.")
    left = np.array(stored["left_children"])
    right = np.array(stored["right_children"])
    missing_left = np.array(stored["default_left"], dtype=bool)
    is_leaf = left < 0
    conditions = np.array(stored["split_conditions"], dtype=np.float32)
    # XGBoost goes left only below its threshold, and a Tree also at it. So take the next float32 down.
    thresholds = np.nextafter(conditions, np.float32(-np.inf))

    # XGBoost lists the categories that go right, and a Tree those that go left. So these splits change sides.
    categories = _listed_categories(stored)
    turned = list(categories)
    left[turned], right[turned] = right[turned], left[turned]
    missing_left[turned] ^= True
    return Tree(
        feature=np.where(is_leaf, LEAF, stored["split_indices"]),
        threshold=thresholds,
        left=left,
        right=right,
        missing_left=missing_left,
        value=in_output(np.where(is_leaf, conditions.astype(float), 0) * weight, output, outputs),
        categories=categories,
    )


def _listed_categories(stored: _StoredTree) -> dict[int, Array]:
    codes = np.array(stored["categories"], dtype=int)
    splits = zip(stored["categories_nodes"], stored["categories_segments"], stored["categories_sizes"], strict=True)
    # Pruning can turn such a split into a leaf, which stays on the list.
    return {node: codes[start : start + size] for node, start, size in splits if stored["left_children"][node] >= 0}
