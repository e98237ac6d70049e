"""Reads the trees of scikit-learn, LightGBM and XGBoost. Whatever is not plainly understood gives None."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pandas as pd

from evenhand.cores.forest import LEAF, Forest, Tree
from evenhand.models.adapters import boosters
from evenhand.numerics.arrays import Array


def forest_of(model: Any) -> Forest | None:
    library = boosters.library_of(model)
    kind = type(model).__name__
    if library == "lightgbm":
        return _lightgbm(boosters.booster_of(model))
    if library == "xgboost":
        return _xgboost(model)
    if kind in ("DecisionTreeClassifier", "ExtraTreeClassifier", "RandomForestClassifier", "ExtraTreesClassifier"):
        return _averaged(model)
    if kind == "GradientBoostingClassifier" and model.loss == "log_loss" and model.init is None:
        outputs = np.eye(model.estimators_.shape[1]) * model.learning_rate
        trees = [
            _sklearn_tree(tree.tree_, tree.tree_.value[:, 0] * outputs[at])
            for stage in model.estimators_
            for at, tree in enumerate(stage)
        ]
        base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
        return Forest.of(trees, base, "logits", single_precision=True, takes_missing=False)
    return _histogram(model) if kind == "HistGradientBoostingClassifier" else None


def final_features(model: Any, table: Any) -> Array:
    """The numbers that a final estimator computes with, from the table that it is given."""
    library = boosters.library_of(model)
    if getattr(model, "_preprocessor", None) is not None:
        table = model._preprocessor.transform(table)
    if hasattr(table, "tocoo"):
        stored = table.tocoo()
        dense = np.full(table.shape, np.nan if library == "xgboost" else 0.0)  # XGBoost takes an absent zero as missing
        dense[stored.row, stored.col] = stored.data
        return dense
    if not isinstance(table, pd.DataFrame):
        table = np.asarray(table)
        return np.asarray(table.astype(np.float32) if library and table.dtype.kind != "f" else table, dtype=float)
    table = table.copy(deep=False)
    categorical = [name for name in table if isinstance(table[name].dtype, pd.CategoricalDtype)]
    for name, known in (
        zip(categorical, boosters.booster_of(model).pandas_categorical, strict=True)
        if library == "lightgbm" and categorical
        else ()
    ):
        codes = pd.Index(known).get_indexer(pd.Index(table[name].astype(object)))
        table[name] = np.where(codes < 0, np.nan, codes)
    return np.asarray(table.to_numpy(dtype=float, na_value=np.nan))


def _sklearn_tree(tree: Any, values: Array) -> Tree:
    feature = np.where(tree.children_left < 0, LEAF, tree.feature)
    return Tree(feature, tree.threshold, tree.children_left, tree.children_right, tree.missing_go_to_left, values)


def _averaged(model: Any) -> Forest:
    members = getattr(model, "estimators_", [model])
    trees = []
    for member in members:
        shares = member.tree_.value[:, 0] / member.tree_.value[:, 0].sum(axis=1, keepdims=True) / len(members)
        trees.append(_sklearn_tree(member.tree_, shares[:, 1:] if shares.shape[1] == 2 else shares))
    takes_missing = model.__sklearn_tags__().input_tags.allow_nan
    return Forest.of(
        trees, np.zeros(trees[0].value.shape[1]), "sum", single_precision=True, takes_missing=takes_missing
    )


def _histogram(model: Any) -> Forest:
    trees = []
    outputs = np.eye(model.n_trees_per_iteration_)
    for stage in model._predictors:
        for output, predictor in zip(outputs, stage, strict=True):
            nodes = predictor.nodes
            bits = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
            sets = {
                int(at): np.flatnonzero(bits[nodes["bitset_idx"][at]]) for at in np.flatnonzero(nodes["is_categorical"])
            }
            feature = np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"])
            links = nodes["left"].astype(int), nodes["right"].astype(int), nodes["missing_go_to_left"]
            trees.append(Tree(feature, nodes["num_threshold"], *links, np.outer(nodes["value"], output), sets))
    return Forest.of(trees, model._baseline_prediction, "logits", single_precision=False)


def _lightgbm(booster: Any) -> Forest | None:
    header, *blocks = booster.model_to_string().partition("\nend of trees")[0].split("\nTree=")
    facts = _fields(header)
    objective, *details = facts.get("objective", "none").split()
    if objective not in ("binary", "multiclass") or "average_output" in header:
        return None
    steepness = next((float(detail[8:]) for detail in details if detail.startswith("sigmoid:")), 1.0)
    outputs = np.eye(int(facts["num_tree_per_iteration"])) * steepness
    trees = [_lightgbm_tree(_fields(block), outputs[at % len(outputs)]) for at, block in enumerate(blocks)]
    usable = [tree for tree in trees if tree is not None]
    return (
        Forest.of(usable, np.zeros(len(outputs)), "logits", single_precision=False)
        if len(usable) == len(trees)
        else None
    )


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.splitlines())}


def _lightgbm_tree(fields: dict[str, str], output: Array) -> Tree | None:
    def numbers(key: str, kind: type = int) -> Array:
        return np.array(fields.get(key, "").split(), dtype=kind)

    kinds = numbers("decision_type")
    thresholds = numbers("threshold", float)
    leaves = numbers("leaf_value", float)
    categorical, gaps = (
        kinds & 1 == 1,
        kinds >> 2 & 3,
    )  # gaps: 0 reads a missing value as zero, 1 the reverse, 2 neither
    if fields.get("is_linear") == "1" or (gaps[~categorical] == 1).any():
        return None
    missing_left = np.where(gaps == 2, kinds & 2 == 2, thresholds >= 0) & ~categorical
    bits = np.unpackbits(numbers("cat_threshold", np.uint32).view(np.uint8), bitorder="little")
    ends = 32 * numbers("cat_boundaries")
    sets = {
        int(at): np.flatnonzero(bits[ends[int(thresholds[at])] : ends[int(thresholds[at]) + 1]])
        for at in np.flatnonzero(categorical)
    }
    left, right = (
        np.where(child < 0, len(kinds) + ~child, child) for child in (numbers("left_child"), numbers("right_child"))
    )
    splits = (numbers("split_feature"), thresholds, left, right, missing_left)
    feature, threshold, left, right, missing_left = (np.append(part, np.full(len(leaves), LEAF)) for part in splits)
    return Tree(
        feature,
        threshold,
        left,
        right,
        missing_left > 0,
        np.outer(np.append(np.zeros(len(kinds)), leaves), output),
        sets,
    )


def _xgboost(model: Any) -> Forest | None:
    booster = boosters.booster_of(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective = learner["objective"]["name"]
    parameters = learner["learner_model_param"]
    ensemble = learner["gradient_booster"]
    missing_is_nan = getattr(model, "missing", None) is None or np.isnan(model.missing)
    if ensemble["name"] != "gbtree" or objective not in ("binary:logistic", "multi:softprob") or not missing_is_nan:
        return None
    outputs = np.eye(max(1, int(parameters["num_class"])))
    ensemble = ensemble["model"]
    trees = []
    # After early stopping, the estimator uses its best round, and a bare booster all of them.
    best = booster.attr("best_iteration") if model is not booster else None
    for tree, output in zip(
        ensemble["trees"][: best and ensemble["iteration_indptr"][int(best) + 1]], ensemble["tree_info"], strict=False
    ):
        if any(tree["split_type"]) or int(tree["tree_param"]["size_leaf_vector"]) > 1:
            return None
        left = np.array(tree["left_children"])
        numbers = np.array(tree["split_conditions"], dtype=np.float32)
        below = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left only below the threshold
        links = left, np.array(tree["right_children"]), np.array(tree["default_left"])
        trees.append(
            Tree(np.where(left < 0, LEAF, tree["split_indices"]), below, *links, np.outer(numbers, outputs[output]))
        )
    base = np.broadcast_to(json.loads(parameters["base_score"]), len(outputs))
    return Forest.of(trees, np.log(base / (1 - base)) if len(outputs) == 1 else base, "logits", single_precision=True)
