"""Which of the data's columns the model takes, and in what order."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from evenhand.config import Settings
from evenhand.errors import ConfigError, DataError, listing, suggestion
from evenhand.models.base import Model
from evenhand.tables.frames import labels_by_name


def model_inputs(model: Model, settings: Settings, frame: pd.DataFrame) -> list[Any]:
    labels = labels_by_name(frame)
    names = settings.inputs or model.inputs
    if names is None:
        return [labels[name] for name in _by_position(model, settings, list(labels))]
    # LightGBM and the ONNX exporters replace spaces and punctuation in names.
    mangled = {re.sub(r"\W", "_", name): name for name in labels}
    found = {name: name if name in labels else mangled.get(re.sub(r"\W", "_", name.strip())) for name in names}
    absent = [name for name, column in found.items() if column is None and name not in model.ignored]
    if absent:
        hint = suggestion(absent[0], labels.keys() - found.values())
        remedy = f"{hint} Then rename it in the data." if hint else "Use the data it was built for."
        raise DataError(f"The model wants {listing(absent)}, which the data lacks. {remedy}")
    if settings.target in found.values() and settings.target not in model.ignored:
        raise ConfigError(
            f"The target {settings.target!r} is one of the model's inputs. Name the outcome column instead."
        )
    if model.inputs is None and model.width not in (None, len(names)):
        raise ConfigError(f"inputs lists {len(names)} columns, but the model takes {model.width}.")
    return [labels[column] for column in found.values() if column is not None]


def _by_position(model: Model, settings: Settings, names: list[str]) -> list[str]:
    usable = [name for name in names if name not in (settings.target, settings.id)]
    if model.width is None:
        return usable
    declared = [name for name in settings.columns if name in usable]
    remedy = "List the model's columns in its order, as inputs = [...] in the config."
    if len(declared) == model.width:
        if declared != [name for name in usable if name in declared]:
            raise ConfigError(
                f"The model takes its columns by position, and [columns] orders them unlike the data. {remedy}"
            )
        return declared
    if len(usable) != model.width:
        hint = (
            "If one is the outcome, name it with --target. "
            if len(usable) > model.width and not settings.target
            else ""
        )
        raise DataError(f"The model takes {model.width} columns, but the data has {len(usable)}. {hint}{remedy}")
    return usable
