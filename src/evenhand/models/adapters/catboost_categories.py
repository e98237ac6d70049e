"""The hashes by which CatBoost knows a category's values, and the columns in which a model knows none of the data's.

CatBoost keeps no category's text. It keeps 32-bit hashes, and only in two places: in a split on a single value, and in
a table of target statistics (a "ctr"). Its JSON export shows both, with the hash of each value in a table given to it.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from evenhand.cores.counted.questions import KEY_MULTIPLIER, KEY_RANGE
from evenhand.errors import require

_HASH_RANGE = 2**32


class _Feature(TypedDict):
    feature_index: int  # among the categorical columns
    flat_feature_index: int  # among all columns
    values: NotRequired[list[int]]  # the hashes that splits name


class _ValueHash(TypedDict):
    value: str
    hash: int


class _FeaturesInfo(TypedDict, total=False):
    categorical_features: list[_Feature]
    cat_features_hash: list[_ValueHash]


class _StatisticsTable(TypedDict):
    hash_map: list[str | float]  # a key and then its statistics, for each value in turn
    hash_stride: int  # how many entries each value takes


class _Export(TypedDict):
    """The parts of CatBoost's JSON export that are read here."""

    features_info: _FeaturesInfo
    ctr_data: NotRequired[dict[str, _StatisticsTable] | None]


def export_of(model: Any, pool: Any = None) -> Any:
    """The model's JSON. With a pool, that includes the hashes of the pool's values."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        model.save_model(str(file), format="json", pool=pool)
        return json.loads(file.read_text(encoding="utf-8"))


def text_of(value: object) -> str | None:
    """The text that CatBoost hashes. It takes only text and whole numbers, and True as 1."""
    if isinstance(value, str):
        return value
    return str(int(value)) if isinstance(value, int | np.integer | np.bool_) else None


def hashes_of(texts: set[str]) -> dict[str, int]:
    """As signed numbers, which is how splits name them."""
    catboost = require("catboost", "A CatBoost model", "boosting")
    hashes: dict[str, int] = {}
    # The export lists one text for each hash, so texts that collide take another round.
    while left := [[text] for text in texts if text not in hashes]:
        export: _Export = export_of(_smallest_model(), catboost.Pool(left, cat_features=[0], thread_count=1))
        listed = {entry["value"]: _signed(entry["hash"]) for entry in export["features_info"]["cat_features_hash"]}
        if listed.keys() <= hashes.keys():
            raise ValueError("CatBoost's export did not list the texts that it was given.")
        hashes |= listed
    return hashes


@cache
def _smallest_model() -> Any:
    """CatBoost shows its hashes only in the export of a model, and this one takes no time to export."""
    catboost = require("catboost", "A CatBoost model", "boosting")
    model = catboost.CatBoostRegressor(iterations=1, depth=1, verbose=0, thread_count=1, allow_writing_files=False)
    return model.fit([["a"], ["b"]], [0, 1], cat_features=[0])


def _signed(value_hash: int) -> int:
    return (value_hash + _HASH_RANGE // 2) % _HASH_RANGE - _HASH_RANGE // 2


def unknown_columns(model: Any, frame: pd.DataFrame) -> list[int]:
    """The positions of the columns whose values are all foreign to the model, as far as its hashes can show."""
    if not model.get_cat_feature_indices() or frame.shape[1] != len(model.feature_names_):
        return []
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():  # which cannot be exported
        return []
    export: _Export = export_of(model)
    info = export["features_info"]
    keys_by_feature = _statistics_keys(export.get("ctr_data") or {})
    unknown = []
    for feature in info.get("categorical_features", []):
        position = feature["flat_feature_index"]
        texts = {text for text in map(text_of, frame.iloc[:, position].dropna().unique()) if text is not None}
        hashes = {value_hash % _HASH_RANGE for value_hash in hashes_of(texts).values()}
        table_keys = keys_by_feature.get(feature["feature_index"])
        if _misses_every_split(feature, hashes, len(texts)) or _misses_every_key(table_keys, hashes):
            unknown.append(position)
    return unknown


def _misses_every_split(feature: _Feature, hashes: set[int], value_count: int) -> bool:
    """Whether the model's splits cannot tell any of the column's values apart.

    A value that no split names may still have been seen in training. So this needs more values than the splits name.
    """
    split_on = {value % _HASH_RANGE for value in feature.get("values", [])}
    return 0 < len(split_on) < value_count and split_on.isdisjoint(hashes)


def _misses_every_key(table_keys: set[int] | None, hashes: set[int]) -> bool:
    """Whether the column has a table of target statistics, and none of its values is in it."""
    if table_keys is None or not hashes:
        return False
    return table_keys.isdisjoint(_key_of(value_hash) for value_hash in hashes)


def _statistics_keys(tables: Mapping[str, _StatisticsTable]) -> dict[int, set[int]]:
    """The keys of each table that is about a single column, by that column's `feature_index`."""
    keys_by_feature = {}
    for name, table in tables.items():
        # A table's name is itself JSON, and lists the columns that the table combines.
        columns = json.loads(name)["identifier"]
        if len(columns) == 1 and columns[0]["combination_element"] == "cat_feature_value":
            keys = table["hash_map"][:: table["hash_stride"]]
            keys_by_feature[columns[0]["cat_feature_index"]] = {int(key) for key in keys}
    return keys_by_feature


def _key_of(value_hash: int) -> int:
    """A value's key in a table of statistics. This is CatBoost's CalcHash(0, hash), which reads the hash as signed."""
    return KEY_MULTIPLIER**2 * _signed(value_hash) % KEY_RANGE
