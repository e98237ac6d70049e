"""Finds the categorical columns in which a CatBoost model knows none of the data's values.

CatBoost keeps no category's text. It keeps 32-bit hashes, and only in two places: in a split on a single value, and in
a table of target statistics (a "ctr"). Its JSON export shows both, with the hash of each value in a table given to it.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import pandas as pd

from evenhand.errors import require

_HASH_RANGE = 2**32
_KEY_RANGE = 2**64
_KEY_MULTIPLIER = 0x4906BA494954CB65  # from CatBoost's CalcHash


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


def unknown_columns(model: Any, frame: pd.DataFrame) -> list[int]:
    """The positions of the columns whose values are all foreign to the model, as far as its hashes can show."""
    export = _exported(model, frame)
    if export is None:
        return []
    info = export["features_info"]
    hash_by_text = {entry["value"]: entry["hash"] % _HASH_RANGE for entry in info.get("cat_features_hash", [])}
    keys_by_feature = _statistics_keys(export.get("ctr_data") or {})
    unknown = []
    for feature in info.get("categorical_features", []):
        position = feature["flat_feature_index"]
        texts = [str(value) for value in frame.iloc[:, position].dropna().unique()]
        hashes = {hash_by_text[text] for text in texts if text in hash_by_text}
        table_keys = keys_by_feature.get(feature["feature_index"])
        if _misses_every_split(feature, hashes, len(texts)) or _misses_every_key(table_keys, hashes):
            unknown.append(position)
    return unknown


def _exported(model: Any, frame: pd.DataFrame) -> _Export | None:
    """The model's JSON, with the hashes of the frame's values. None if it has no categories, or refuses the frame."""
    positions = model.get_cat_feature_indices()
    if not positions or frame.shape[1] != len(model.feature_names_):
        return None
    catboost = require("catboost", "A CatBoost model", "boosting")
    distinct_rows = frame.drop_duplicates([frame.columns[position] for position in positions])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        try:
            pool = catboost.Pool(distinct_rows, cat_features=positions)
            model.save_model(str(file), format="json", pool=pool)
        except catboost.CatBoostError:
            return None
        export: _Export = json.loads(file.read_text(encoding="utf-8"))
    return export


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
    signed = value_hash - _HASH_RANGE if value_hash >= _HASH_RANGE // 2 else value_hash
    return _KEY_MULTIPLIER**2 * signed % _KEY_RANGE
