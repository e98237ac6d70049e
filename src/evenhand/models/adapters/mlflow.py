"""MLflow model folders.

A folder's MLmodel file lists its "flavours": the libraries that can load the model. A known flavour's file is read
directly, which keeps the model's scores and needs no MLflow.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from evenhand.errors import ModelError, require
from evenhand.models.base import Model

_KNOWN_FLAVOURS = ("sklearn", "lightgbm", "xgboost", "catboost", "onnx")


def stored_file(folder: Path) -> Path | None:
    """The model file inside the folder, if its flavour is one that evenhand reads by itself."""
    manifest_file = folder / "MLmodel"
    if not manifest_file.is_file():
        raise ModelError(f"{folder} is a folder without an MLmodel file. Name the model file inside it.")
    manifest = yaml.safe_load(manifest_file.read_text(encoding="utf-8-sig")) or {}
    for flavour, settings in manifest.get("flavors", {}).items():
        if flavour in _KNOWN_FLAVOURS:
            file_name: str | None = settings.get("pickled_model") or settings.get("data")
            return None if file_name is None else folder / file_name
    return None


class PyfuncModel(Model):
    """A model of any other flavour, which MLflow itself loads and runs."""

    description = "MLflow model"

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        pyfunc = require("mlflow.pyfunc", f"The custom MLflow model {folder}")
        self._model = pyfunc.load_model(str(folder))
        schema = self._model.metadata.get_input_schema()
        if schema is not None and not schema.is_tensor_spec() and schema.has_input_names():
            self.inputs = [str(name) for name in schema.input_names()]

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._model.predict(frame)
