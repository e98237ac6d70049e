"""LightGBM's trees, read from its text format: a header, and then a block of `key=value` lines for each tree."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

from evenhand.cores.forest import LEAF, Link, Tree
from evenhand.cores.layers import sigmoid
from evenhand.cores.links import exponential, scaled, signed_square
from evenhand.models.adapters import boosters
from evenhand.models.adapters.final_features import final_features
from evenhand.models.adapters.formula import Formula, Trees, in_output
from evenhand.models.adapters.libraries import Estimator, Table
from evenhand.models.base import NoFastPath
from evenhand.numerics.arrays import Array

_PROBABILITY_LINKS: dict[str, Link] = {
    "binary": "logits",
    "cross_entropy": "logits",
    "multiclass": "logits",
    "multiclassova": sigmoid,
}
_VALUE_LINKS: dict[str, Link] = {
    **dict.fromkeys(("fair", "huber", "mape", "quantile", "regression", "regression_l1"), "sum"),
    **dict.fromkeys(("gamma", "poisson", "tweedie"), exponential),
}

# The bits of a split's `decision_type`.
_CATEGORICAL_BIT = 0b0001
_DEFAULT_LEFT_BIT = 0b0010
_MISSING_TYPE_BITS = 0b1100

# Two of the missing types. Under the third, which has neither bit set, NaN is read as zero.
_ZERO_IS_MISSING = 0b0100
_NAN_IS_MISSING = 0b1000

_BITS_PER_WORD = 32  # in `cat_threshold`


def lightgbm_formula(model: Estimator | boosters.Booster) -> Formula:
    booster = boosters.booster_of(model)
    # An estimator also predicts with the options that were set after it was fitted.
    options = booster.params if model is booster else booster.params | model.get_params()
    if options.get("pred_early_stop"):
        raise NoFastPath("LightGBM's option pred_early_stop leaves out trees for some rows.")
    text, _, _ = booster.model_to_string().partition("\nend of trees")
    header_text, *tree_texts = text.split("\nTree=")
    header = _fields(header_text)
    objective, *settings = header.get("objective", "custom").split()  # such as "binary sigmoid:1"
    outputs = int(header["num_tree_per_iteration"])
    link = _link(objective, settings, outputs)
    if "average_output" in header:  # as in random forest mode
        link = scaled(outputs / len(tree_texts), link)
    # The trees take turns at the outputs.
    trees = [_tree(_fields(tree_text), number % outputs, outputs) for number, tree_text in enumerate(tree_texts)]
    categorical = sorted({int(tree.feature[split]) for tree in trees for split in tree.categories or {}})
    return Formula(
        partial(_features, model, categorical),
        width=booster.num_feature(),
        sums=Trees(trees, np.zeros(outputs), single_precision=False),
        outputs=outputs,
        link=link,
        gives_values=objective in _VALUE_LINKS,
    )


def _features(model: Estimator | boosters.Booster, categorical: list[int], table: Table) -> Array:
    """LightGBM cuts the fraction off a category's code, so that -0.5 is category 0."""
    features = final_features(model, table)
    if categorical:
        features = features.copy()  # it may be the caller's own table
        features[:, categorical] = np.trunc(features[:, categorical])
    return features


def _link(objective: str, settings: list[str], outputs: int) -> Link:
    if objective == "multiclassova" and outputs == 2:
        raise NoFastPath("LightGBM's objective multiclassova gives two classes probabilities that do not add up to 1.")
    if objective in _PROBABILITY_LINKS:
        return scaled(_steepness(settings), _PROBABILITY_LINKS[objective])
    if objective not in _VALUE_LINKS:
        raise NoFastPath(f"LightGBM's objective {objective} is not one that evenhand reads.")
    return signed_square if "sqrt" in settings else _VALUE_LINKS[objective]


def _fields(text: str) -> dict[str, str]:
    fields = {}
    for line in text.splitlines():
        key, _, value = line.partition("=")
        fields[key] = value
    return fields


def _numbers(fields: Mapping[str, str], key: str, dtype: type = int) -> Array:
    return np.array(fields.get(key, "").split(), dtype=dtype)


def _steepness(objective_settings: list[str]) -> float:
    """The factor by which LightGBM multiplies the sum of the leaves before its sigmoid."""
    for setting in objective_settings:
        name, _, value = setting.partition(":")
        if name == "sigmoid":
            return float(value)
    return 1.0


def _tree(fields: Mapping[str, str], output: int, outputs: int) -> Tree:
    """LightGBM numbers its splits and its leaves separately. Here the leaves follow the splits."""
    decision_types = _numbers(fields, "decision_type")  # (splits,)
    thresholds = _numbers(fields, "threshold", float)  # (splits,)
    leaf_values = _numbers(fields, "leaf_value", float)  # (leaves,)
    is_categorical = (decision_types & _CATEGORICAL_BIT) != 0
    missing_types = decision_types & _MISSING_TYPE_BITS
    if fields.get("is_linear") == "1":
        raise NoFastPath("LightGBM's option linear_tree puts linear models in its leaves.")
    if (missing_types[~is_categorical] == _ZERO_IS_MISSING).any():
        raise NoFastPath("LightGBM's option zero_as_missing makes a number count as missing.")

    default_left = (decision_types & _DEFAULT_LEFT_BIT) != 0
    zero_goes_left = thresholds >= 0
    missing_left = np.where(missing_types == _NAN_IS_MISSING, default_left, zero_goes_left)
    missing_left &= ~is_categorical  # a missing category always goes right

    leaves = np.full(len(leaf_values), LEAF)

    def then_leaves(of_splits: Array) -> Array:
        return np.concatenate([of_splits, leaves])

    node_values = np.append(np.zeros(len(decision_types)), leaf_values)
    return Tree(
        feature=then_leaves(_numbers(fields, "split_feature")),
        threshold=then_leaves(thresholds),
        left=then_leaves(_node_numbers(_numbers(fields, "left_child"))),
        right=then_leaves(_node_numbers(_numbers(fields, "right_child"))),
        missing_left=np.append(missing_left, np.zeros(len(leaf_values), dtype=bool)),
        value=in_output(node_values, output, outputs),
        categories=_left_categories(fields, thresholds, is_categorical),
    )


def _node_numbers(children: Array) -> Array:
    """From one child of each split, shape (splits,). LightGBM writes leaf k as the child -(k + 1)."""
    leaf_numbers = -children - 1
    return np.where(children < 0, len(children) + leaf_numbers, children)


def _left_categories(fields: Mapping[str, str], thresholds: Array, is_categorical: Array) -> dict[int, Array]:
    """The codes that go left at each split on a category. Such a split's threshold is the number of its bitset."""
    if not is_categorical.any():
        return {}
    words = _numbers(fields, "cat_threshold", np.uint32)  # all the bitsets, end to end
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    starts = _BITS_PER_WORD * _numbers(fields, "cat_boundaries")
    categories = {}
    for split in np.flatnonzero(is_categorical):
        bitset = int(thresholds[split])
        categories[int(split)] = np.flatnonzero(bits[starts[bitset] : starts[bitset + 1]])
    return categories
