"""MLflow model folders.

A folder's MLmodel file lists its "flavours": the libraries that can load the model. A known flavour's file is read
directly, which keeps the model's scores and needs no MLflow.
"""

from __future__ import annotations

import json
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
    for flavour, settings in _manifest(folder).get("flavors", {}).items():
        if flavour in _KNOWN_FLAVOURS:
            file_name: str | None = settings.get("pickled_model") or settings.get("data")
            return None if file_name is None else folder / file_name
    return None


def apply_signature(folder: Path, model: Model) -> None:
    """MLflow hands a model the columns of its signature, in that order. One fitted on an array knows no others."""
    signature = _manifest(folder).get("signature") or {}
    columns = json.loads(signature.get("inputs") or "[]")
    names = [str(column["name"]) for column in columns if "name" in column and column["type"] != "tensor"]
    if not names or model.inputs is not None:
        return
    if model.width not in (None, len(names)):
        raise ModelError(
            f"The signature of {folder} lists {len(names)} columns, but its model takes {model.width}. Log it again "
            "with the right signature, or name the model file inside the folder."
        )
    model.inputs = names


def _manifest(folder: Path) -> dict[str, Any]:
    file = folder / "MLmodel"
    if not file.is_file():
        raise ModelError(f"{folder} is a folder without an MLmodel file. Name the model file inside it.")
    return yaml.safe_load(file.read_text(encoding="utf-8-sig")) or {}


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
