"""Tells the format of a model's file from its name and its first bytes."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, TypeAlias

from evenhand.errors import ModelError
from evenhand.models.adapters.booster_model import CATBOOST_SIGNATURE
from evenhand.models.adapters.boosters import Library

Format: TypeAlias = Literal["onnx", "keras", "torch", "skops", "pickle"] | Library

_SAMPLE_BYTES = 4096
_HDF5_SIGNATURE = b"\x89HDF"
_LIGHTGBM_FIRST_LINE = (b"tree\n", b"tree\r\n")
_CATBOOST_JSON_KEYS = (b'"features_info"', b'"ctr_data"')

_KERAS_SUFFIXES = (".h5", ".hdf5", ".keras")
_TORCH_SUFFIXES = (".pt2", ".pt", ".pth", ".ts", ".torchscript")
_DATA_AND_CONFIG_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".jsonl", ".toml")


def format_of(path: Path) -> Format:
    """A file that is nothing else is taken as a pickle, since a pickle has no sure signature or suffix."""
    with path.open("rb") as stream:
        start = stream.read(_SAMPLE_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".onnx":
        return "onnx"
    if suffix in _KERAS_SUFFIXES or start.startswith(_HDF5_SIGNATURE):
        return "keras"
    if suffix in _TORCH_SUFFIXES:
        return "torch"
    if suffix == ".skops":
        return "skops"
    if library := _boosting_library(start):
        return library
    if suffix in _DATA_AND_CONFIG_SUFFIXES:
        raise ModelError(f"{path} is not a model. The model comes first and the data second; a config needs --config.")
    return "pickle"


def _boosting_library(start: bytes) -> Library | None:
    """The boosting libraries share suffixes such as .json and .txt, so only the content tells them apart."""
    is_json = start.startswith(b"{")  # XGBoost's binary JSON begins so too
    if start.startswith(_LIGHTGBM_FIRST_LINE):
        return "lightgbm"
    if start.startswith(CATBOOST_SIGNATURE) or (is_json and any(key in start for key in _CATBOOST_JSON_KEYS)):
        return "catboost"
    if is_json and b"learner" in start:
        return "xgboost"
    return None
