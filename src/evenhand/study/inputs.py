"""Which of the data's columns the model takes, in what order, and spelt how."""

from __future__ import annotations

import re
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from evenhand.config import Setup
from evenhand.doubts import Doubt
from evenhand.errors import ConfigError, DataError, listing, suggestion
from evenhand.models.base import Model
from evenhand.notices import Notice
from evenhand.tables import alignment
from evenhand.tables.dataset import Dataset
from evenhand.tables.frames import labels_by_name

_LIST_THE_INPUTS = "List the model's columns in its order, as inputs = [...] in the config."


def model_inputs(model: Model, setup: Setup, frame: pd.DataFrame) -> list[Any]:
    """The labels of the frame's columns that the model takes, in its order."""
    labels = labels_by_name(frame)
    wanted = setup.inputs or model.inputs
    names = _by_position(model, setup, list(labels)) if wanted is None else _by_name(model, setup, wanted, list(labels))
    return [labels[name] for name in names]


def _by_name(model: Model, setup: Setup, wanted: list[str], available: list[str]) -> list[str]:
    by_plain_name = {_without_punctuation(name): name for name in available}
    exact = set(available)
    matches = {
        name: name if name in exact else by_plain_name.get(_without_punctuation(name.strip())) for name in wanted
    }
    absent = [name for name, match in matches.items() if match is None and name not in model.ignored]
    if absent:
        hint = suggestion(absent[0], exact.difference(matches.values()))
        remedy = f"{hint} Then rename it in the data." if hint else "Use the data it was built for."
        raise DataError(f"The model wants {listing(absent)}, which the data lacks. {remedy}")
    if setup.target is not None and setup.target in matches.values() and setup.target not in model.ignored:
        raise ConfigError(f"The target {setup.target!r} is one of the model's inputs. Name the outcome column instead.")
    if model.inputs is None and model.width not in (None, len(wanted)):
        raise ConfigError(f"inputs lists {len(wanted)} columns, but the model takes {model.width}.")
    return [match for match in matches.values() if match is not None]


def _without_punctuation(name: str) -> str:
    """LightGBM and the ONNX exporters write an underscore for each space or punctuation mark in a name."""
    return re.sub(r"\W", "_", name)


def _by_position(model: Model, setup: Setup, available: list[str]) -> list[str]:
    usable = [name for name in available if name not in (setup.target, setup.id)]
    if model.width is None:
        return usable
    declared = [name for name in setup.columns if name in usable]
    if len(declared) == model.width:
        if declared != [name for name in usable if name in declared]:
            raise ConfigError(
                "The model takes its columns by position, and [columns] orders them unlike the data. "
                + _LIST_THE_INPUTS
            )
        return declared
    if len(usable) != model.width:
        may_hold_target = len(usable) > model.width and not setup.target
        hint = "If one is the outcome, name it with --target. " if may_hold_target else ""
        raise DataError(
            f"The model takes {model.width} columns, but the data has {len(usable)}. {hint}{_LIST_THE_INPUTS}"
        )
    return usable


class Reading(NamedTuple):
    """The data as the model is to receive it, and what it took to settle that."""

    dataset: Dataset
    notices: list[Notice]
    doubts: list[Doubt]
    queries: int


def as_in_training(dataset: Dataset, model: Model, inputs: list[Any], setup: Setup) -> Reading:
    """A file cannot say whether 01 is a number or NA a category. This reads such cells as the model knows them."""
    frame = dataset.frame
    known = model.known_values(frame[inputs])
    changes = alignment.respellings(frame, known)
    notices = []
    if tokens := alignment.missing_tokens(frame, known):
        known_with_gaps = model.known_values(alignment.respell(tokens, frame[inputs]))
        for name, to_missing in tokens.items():
            if pd.isna(known_with_gaps.get(name, [])).any():
                changes[name] = to_missing | changes.get(name, {})
                message = f"In {name!r}, {list(to_missing)} was read as missing, as the model knows it."
                notices.append(Notice("file", message))
    dataset = dataset.adjusted(partial(alignment.respell, changes))
    return Reading(dataset.adjusted(partial(_in_the_models_dtypes, model, inputs)), notices, [], 0)


def _in_the_models_dtypes(model: Model, inputs: list[Any], frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame[inputs] = model.prepare(frame[inputs])
    return frame
