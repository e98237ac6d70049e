"""The questions that a CatBoost model's splits ask: about a number, about one value of a category, or about a counter.

A counter (a "ctr") is a statistic of the training rows that share a row's key, which is a combination of categories and
of answers to the other two kinds of question.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from evenhand.cores.counted.questions import KEY_RANGE, MOST_QUESTIONS, Comparison, Counter, Questions
from evenhand.models.base import NoFastPath
from evenhand.numerics.arrays import Array

Split: TypeAlias = Mapping[str, Any]
_Statistic: TypeAlias = Mapping[str, Any]
"""An entry of the export's `ctrs`: a table, a way to make a number of its counts, and the borders on that number."""

_EMPTY_KEY = np.uint64(KEY_RANGE - 1)  # marks an unused place in a table


class NumberedQuestions:
    """Numbers the questions as `Questions` does. CatBoost's own `split_index` has them in another order."""

    def __init__(self, export: Mapping[str, Any]) -> None:
        info = export["features_info"]
        numbers = info.get("float_features") or []
        categories = info.get("categorical_features") or []
        self._tables = export.get("ctr_data") or {}
        self._column_of_number = {each["feature_index"]: each["flat_feature_index"] for each in numbers}
        self._column_of_category = {each["feature_index"]: each["flat_feature_index"] for each in categories}
        self.missing_high = [
            each["flat_feature_index"]
            for each in numbers
            if each["has_nans"] and each["nan_value_treatment"] == "AsTrue"
        ]

        self.comparisons = [
            self._above(each["feature_index"], at) for each in numbers for at in each.get("borders") or []
        ]
        self.comparisons += [
            self._equal(each["feature_index"], to) for each in categories for to in each.get("values", [])
        ]
        self._number_of_comparison = {each: number for number, each in enumerate(self.comparisons)}

        # One look-up answers all the questions about a table, so those get consecutive numbers.
        self._asked_of_table: dict[str, list[tuple[_Statistic, float]]] = defaultdict(list)
        split_indices = defaultdict(list)
        with_borders = [(statistic, border) for statistic in info.get("ctrs") or [] for border in statistic["borders"]]
        for split_index, (statistic, border) in enumerate(with_borders, start=len(self.comparisons)):
            self._asked_of_table[statistic["identifier"]].append((statistic, border))
            split_indices[statistic["identifier"]].append(split_index)
        in_order = [split_index for of_table in split_indices.values() for split_index in of_table]
        self._number_of_split = {index: number for number, index in enumerate(in_order, start=len(self.comparisons))}

    def number_of(self, split: Split) -> int:
        if split["split_type"] == "OnlineCtr":
            return self._number_of_split[split["split_index"]]
        return self._comparison_in(split)

    def finished(self) -> Questions:
        counters = [counter for name, asked in self._asked_of_table.items() for counter in self._counters(name, asked)]
        return Questions(self.comparisons, counters)

    def _comparison_in(self, part: Split) -> int:
        """The number of the comparison that a split, or a part of a key, asks about."""
        if "float_feature_index" in part:
            return self._number_of_comparison[self._above(part["float_feature_index"], part["border"])]
        return self._number_of_comparison[self._equal(part["cat_feature_index"], part["value"])]

    def _above(self, number: int, border: float) -> Comparison:
        return Comparison(self._column_of_number[number], float(np.float32(border)), is_category=False)

    def _equal(self, category: int, value_hash: int) -> Comparison:
        return Comparison(self._column_of_category[category], value_hash, is_category=True)

    def _counters(self, name: str, asked: list[tuple[_Statistic, float]]) -> list[Counter]:
        categories = []
        comparisons = []
        for part in asked[0][0]["elements"]:
            if part["combination_element"] == "cat_feature_value":
                categories.append(self._column_of_category[part["cat_feature_index"]])
            else:
                comparisons.append(self._comparison_in(part))
        table = self._tables[name]
        keys, counts = _keys_and_counts(table)
        answers = np.column_stack([_values(statistic, table, counts) > np.float32(at) for statistic, at in asked])
        firsts = range(0, len(asked), MOST_QUESTIONS)
        return [Counter(categories, comparisons, keys, answers[:, first : first + MOST_QUESTIONS]) for first in firsts]


def _keys_and_counts(table: Mapping[str, Any]) -> tuple[Array, Array]:
    """The counts have the shape (keys, counts of a key)."""
    stride = table["hash_stride"]
    cells = table["hash_map"]
    keys = np.array(list(map(int, cells[::stride])), dtype=np.uint64)
    counts = np.array([cells[place::stride] for place in range(1, stride)], dtype=float).T
    is_used = keys != _EMPTY_KEY
    return keys[is_used], counts[is_used]


def _values(statistic: _Statistic, table: Mapping[str, Any], counts: Array) -> Array:
    """The statistic for each key, and then for an unknown one. It is worked out in float32, as in CatBoost."""
    part, whole = _part_and_whole(statistic, table, counts)
    prior_part, prior_whole, shift, scale = (
        np.float32(statistic[key]) for key in ("prior_numerator", "prior_denomerator", "shift", "scale")
    )
    # An unknown key has no rows in the part, and none in the whole, unless that is all the rows.
    is_of_all_rows = statistic["ctr_type"] in ("Counter", "FeatureFreq")
    part = np.append(part, 0).astype(np.float32)
    whole = np.append(whole, table["counter_denominator"] if is_of_all_rows else 0).astype(np.float32)
    values: Array = ((part + prior_part) / (whole + prior_whole) + shift) * scale
    return values


def _part_and_whole(statistic: _Statistic, table: Mapping[str, Any], counts: Array) -> tuple[Array, Array]:
    target = statistic["target_border_idx"]
    match statistic["ctr_type"]:
        case "Borders":  # the counts are by class, or by band of the target
            return counts[:, target + 1 :].sum(axis=1), counts.sum(axis=1)
        case "Buckets":
            return counts[:, target], counts.sum(axis=1)
        case "Counter" | "FeatureFreq":
            return counts[:, 0], np.full(len(counts), table["counter_denominator"])
        case "BinarizedTargetMeanValue" | "FloatTargetMeanValue":
            return counts[:, 0], counts[:, 1]
    raise NoFastPath(f"CatBoost's counters of the type {statistic['ctr_type']} are not ones that evenhand reads.")
