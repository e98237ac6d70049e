"""LightGBM's trees, read from its text format: a header, and then a block of `key=value` lines for each tree."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from evenhand.cores.forest import LEAF, Forest, Tree
from evenhand.models.adapters.boosters import Booster
from evenhand.numerics.arrays import Array

# The bits of a split's `decision_type`.
_CATEGORICAL_BIT = 0b0001
_DEFAULT_LEFT_BIT = 0b0010
_MISSING_TYPE_BITS = 0b1100

# Two of the missing types. Under the third, which has neither bit set, NaN is read as zero.
_ZERO_IS_MISSING = 0b0100
_NAN_IS_MISSING = 0b1000

_BITS_PER_WORD = 32  # in `cat_threshold`


def lightgbm_forest(booster: Booster) -> Forest | None:
    text, _, _ = booster.model_to_string().partition("\nend of trees")
    header_text, *tree_texts = text.split("\nTree=")
    header = _fields(header_text)
    objective, *settings = header.get("objective", "none").split()  # such as "binary sigmoid:1"
    averages_its_trees = "average_output" in header_text  # as in random forest mode
    if objective not in ("binary", "multiclass") or averages_its_trees:
        return None
    if booster.params.get("pred_early_stop"):  # an estimator then leaves out trees once a row's margin is wide
        return None
    outputs = int(header["num_tree_per_iteration"])
    # The trees take turns at the outputs. Row k of this matrix places a value in output k, and scales it.
    to_output = np.eye(outputs) * _steepness(settings)
    trees = []
    for number, tree_text in enumerate(tree_texts):
        tree = _tree(_fields(tree_text), to_output[number % outputs])
        if tree is None:
            return None
        trees.append(tree)
    return Forest.of(trees, np.zeros(outputs), "logits", single_precision=False)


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


def _tree(fields: Mapping[str, str], to_output: Array) -> Tree | None:
    """None if the leaves hold linear models, or zero counts as missing. `to_output` has the shape (outputs,).

    LightGBM numbers its splits and its leaves separately. Here the leaves follow the splits.
    """
    decision_types = _numbers(fields, "decision_type")  # (splits,)
    thresholds = _numbers(fields, "threshold", float)  # (splits,)
    leaf_values = _numbers(fields, "leaf_value", float)  # (leaves,)
    is_categorical = (decision_types & _CATEGORICAL_BIT) != 0
    missing_types = decision_types & _MISSING_TYPE_BITS
    if fields.get("is_linear") == "1" or (missing_types[~is_categorical] == _ZERO_IS_MISSING).any():
        return None

    default_left = (decision_types & _DEFAULT_LEFT_BIT) != 0
    zero_goes_left = thresholds >= 0
    missing_left = np.where(missing_types == _NAN_IS_MISSING, default_left, zero_goes_left)
    missing_left &= ~is_categorical  # a missing category always goes right

    def then_leaves(of_splits: Array) -> Array:
        return np.append(of_splits, np.full(len(leaf_values), LEAF))

    node_values = np.append(np.zeros(len(decision_types)), leaf_values)
    return Tree(
        feature=then_leaves(_numbers(fields, "split_feature")),
        threshold=then_leaves(thresholds),
        left=then_leaves(_node_numbers(_numbers(fields, "left_child"))),
        right=then_leaves(_node_numbers(_numbers(fields, "right_child"))),
        missing_left=np.append(missing_left, np.zeros(len(leaf_values), dtype=bool)),
        value=np.outer(node_values, to_output),
        categories=_left_categories(fields, thresholds, is_categorical),
    )


def _node_numbers(children: Array) -> Array:
    """From one child of each split, shape (splits,). LightGBM writes leaf k as the child -(k + 1)."""
    leaf_numbers = -children - 1
    return np.where(children < 0, len(children) + leaf_numbers, children)


def _left_categories(fields: Mapping[str, str], thresholds: Array, is_categorical: Array) -> dict[int, Array]:
    """The codes that go left at each split on a category. Such a split's threshold is the number of its bitset."""
    words = _numbers(fields, "cat_threshold", np.uint32)  # all the bitsets, end to end
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    starts = _BITS_PER_WORD * _numbers(fields, "cat_boundaries")
    categories = {}
    for split in np.flatnonzero(is_categorical):
        bitset = int(thresholds[split])
        categories[int(split)] = np.flatnonzero(bits[starts[bitset] : starts[bitset + 1]])
    return categories
