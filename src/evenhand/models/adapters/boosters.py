"""LightGBM, XGBoost and CatBoost: their column names and categories."""

from __future__ import annotations

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.errors import require

_CATBOOST_MULTIPLIER = 0x4906BA494954CB65


def library_of(model: Any) -> str | None:
    library = type(model).__module__.partition(".")[0]
    return library if library in ("lightgbm", "xgboost", "catboost") else None


def booster_of(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else getattr(model, "booster_", model)


def plain_catboost(model: Any) -> bool:
    if library_of(model) != "catboost" or not hasattr(model, "predict_proba"):
        return False
    return len(model.classes_) > 2 or bool(model.get_probability_threshold() == 0.5)


def input_names(model: Any) -> list[str] | None:
    """The training columns, unless the library made the names up."""
    booster = booster_of(model)
    library = library_of(model)
    if library == "lightgbm":
        names = booster.feature_name()
    else:
        names = booster.feature_names if library == "xgboost" else booster.feature_names_
    made_up = not names or all(re.fullmatch(rf"(Column_|f)?{at}", name) for at, name in enumerate(names))
    return None if made_up else list(names)


def categories(model: Any, cells: pd.DataFrame) -> dict[int, list[Any]]:
    """The native categories, by column position."""
    booster = booster_of(model)
    library = library_of(model)
    if library == "lightgbm":
        stored = booster.pandas_categorical or []
        positions = [at for at, dtype in enumerate(cells.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
        if len(positions) != len(stored):
            # An ordered category is stored with the others, but LightGBM splits it as a number and does not list it.
            text = [at for at, dtype in enumerate(cells.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
            listed = _lightgbm_positions(booster)
            positions = listed if len(listed) == len(stored) else sorted({*listed, *text})
        return dict(zip(positions, stored, strict=True)) if len(positions) == len(stored) else {}
    if library == "xgboost":
        if "c" not in (booster.feature_types or []) or not hasattr(booster, "get_categories"):
            return {}
        stored = booster.get_categories(export_to_arrow=True).to_arrow()
        return {at: values.to_pylist() for at, (_, values) in enumerate(stored) if values is not None and len(values)}
    return _catboost_categories(booster, cells)


def _lightgbm_positions(booster: Any) -> list[int]:
    listed = re.search(r"\[categorical_feature: ([\d,]+)\]", booster.model_to_string(num_iteration=1))
    return sorted(int(at) for at in listed[1].split(",")) if listed else []


def _catboost_categories(model: Any, cells: pd.DataFrame) -> dict[int, list[Any]]:
    """CatBoost keeps only hashes, and only of values that it splits on or counts. Lists the columns where none fits."""
    positions = model.get_cat_feature_indices()
    if not positions or cells.shape[1] != len(model.feature_names_):
        return {}
    catboost = require("catboost", "A CatBoost model", "boosting")
    with tempfile.TemporaryDirectory() as folder:
        try:
            pool = catboost.Pool(cells.drop_duplicates([cells.columns[at] for at in positions]), cat_features=positions)
            model.save_model(f"{folder}/model.json", format="json", pool=pool)
        except catboost.CatBoostError:
            return {}
        stored = json.loads(Path(folder, "model.json").read_text(encoding="utf-8"))
    info = stored["features_info"]
    counted = _catboost_counted(stored.get("ctr_data") or {})
    hashes = {entry["value"]: entry["hash"] % 2**32 for entry in info.get("cat_features_hash", [])}
    unknown: dict[int, list[Any]] = {}
    for feature in info.get("categorical_features", []):
        split_on = {value % 2**32 for value in feature.get("values", [])}
        values = cells.iloc[:, feature["flat_feature_index"]].dropna().unique()
        # A value that no split names may still have been seen; but if none of several is named, none is told apart.
        if split_on and len(values) > len(split_on) and not any(hashes.get(str(value)) in split_on for value in values):
            unknown[feature["flat_feature_index"]] = []
        keys = {_catboost_key(hashes[str(value)]) for value in values if str(value) in hashes}
        if keys and keys.isdisjoint(counted.get(feature["feature_index"], keys)):
            unknown[feature["flat_feature_index"]] = []
    return unknown


def _catboost_counted(tables: dict[str, Any]) -> dict[int, set[int]]:
    """For each category that has a table of target statistics to itself, the keys of that table."""
    counted = {}
    for name, table in tables.items():
        parts = json.loads(name)["identifier"]
        if len(parts) == 1 and parts[0]["combination_element"] == "cat_feature_value":
            counted[parts[0]["cat_feature_index"]] = {int(key) for key in table["hash_map"][:: table["hash_stride"]]}
    return counted


def _catboost_key(value_hash: int) -> int:
    """CatBoost's CalcHash(0, hash), which reads the 32 bits as signed."""
    return _CATBOOST_MULTIPLIER**2 * (value_hash - (value_hash >> 31 << 32)) % 2**64


def with_categories(model: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """LightGBM and XGBoost refuse text columns that were categories in training."""
    if library_of(model) not in ("lightgbm", "xgboost"):
        return frame
    frame = frame.copy(deep=False)
    for position, values in categories(model, frame).items():
        cells = frame.iloc[:, position]
        if not isinstance(cells.dtype, pd.CategoricalDtype):
            extra = sorted(set(cells.dropna().unique()) - set(values), key=str)
            frame[cells.name] = pd.Categorical(cells, categories=[*values, *extra])
    return frame
