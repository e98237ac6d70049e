"""MLflow model folders. Known flavours are read directly, which keeps their scores and needs no MLflow."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.errors import ModelError, require
from evenhand.models.base import Model


def stored_file(folder: Path) -> Path | None:
    """The model file inside the folder, if its flavour is one that evenhand reads by itself."""
    if not (folder / "MLmodel").is_file():
        raise ModelError(f"{folder} is a folder without an MLmodel file. Name the model file inside it.")
    manifest = (folder / "MLmodel").read_text(encoding="utf-8-sig") + "\n"
    flavour = re.search(r"^  (?:sklearn|lightgbm|xgboost|catboost|onnx):\n((?:    .*\n)+)", manifest, re.MULTILINE)
    named = flavour and re.search(r"^    (?:pickled_model|data): (.+)$", flavour[1], re.MULTILINE)
    return folder / named[1].strip("'\" ") if named else None


class PyfuncModel(Model):
    description = "MLflow model"

    def __init__(self, folder: Path) -> None:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        self._model = require("mlflow.pyfunc", f"The custom MLflow model {folder}").load_model(str(folder))
        schema = self._model.metadata.get_input_schema()
        if schema is not None and not schema.is_tensor_spec() and schema.has_input_names():
            self.inputs = [str(name) for name in schema.input_names()]

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._model.predict(frame)
