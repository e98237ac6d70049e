"""The sample weights, and other columns that the test itself reads as numbers."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from evenhand.config import Setup
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, DataError
from evenhand.study.names import measuring_columns
from evenhand.tables.dataset import Dataset
from evenhand.tables.frames import labels_by_name


def with_numbers(dataset: Dataset, setup: Setup, inputs: Collection[Any]) -> Dataset:
    """The dataset with numbers in the weight and the probabilities, where it held them as text or as objects."""
    labels = labels_by_name(dataset.frame)
    converted = []
    for option, name in measuring_columns(setup):
        dtype = dataset.frame[labels[name]].dtype
        if labels[name] not in inputs and (types.is_bool_dtype(dtype) or not types.is_numeric_dtype(dtype)):
            dataset = dataset.adjusted(partial(_as_numbers, option, labels[name]))
            converted.append(labels[name])
    return dataset.covering(converted)


def _as_numbers(option: str, label: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet saves a cell that it shows as a percentage with its sign."""
    cells = frame[label].astype(object)
    texts = cells.astype(str).str.strip()
    is_percentage = texts.str.endswith("%", na=False).to_numpy(dtype=bool)
    numbers = pd.to_numeric(cells.mask(is_percentage, texts.str.removesuffix("%")), errors="coerce").astype(float)
    is_word = numbers.isna() & cells.notna() & (texts != "")
    if is_word.any():
        word = cells[is_word].iloc[0]
        raise DataError(f"{option}: column {str(label)!r} must hold numbers, and {word!r} is not one. Correct it.")
    frame = frame.copy(deep=False)
    frame[label] = numbers / np.where(is_percentage, 100, 1)
    return frame


def require_numbers(schema: Schema, setup: Setup) -> None:
    """The figures read these columns' codes as their values, which holds only for a number."""
    for option, name in measuring_columns(setup):
        column = schema.columns[schema.positions[name]]
        if not column.numeric or column.dates is not None:
            raise ConfigError(
                f"{option}: column {name!r} must be a number, but the model or [columns] treats it as something else. "
                "Name a copy of it instead."
            )


def check_weights(dataset: Dataset, name: str, *, is_joined: bool) -> None:
    """A large file's sample holds each column's extremes and a missing cell, so it speaks for the whole."""
    cells = dataset.frame[labels_by_name(dataset.frame)[name]]
    weights = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if_unmatched = " A row without a match in the demographics has none." if is_joined else ""
    for is_wrong, fault, remedy in (
        (
            cells.isna().to_numpy(),
            "no weight",
            f"{if_unmatched} Give every row one, or 0 to leave it out of the rates.",
        ),
        (np.isinf(weights), "an infinite weight", " Correct it."),
        (weights < 0, "a negative weight", " Correct it, or give 0 to leave the row out of the rates."),
    ):
        if is_wrong.any():
            row = dataset.positions[is_wrong.argmax()] + 1
            raise DataError(f"weight: row {row:,} has {fault} in column {name!r}.{remedy}")
    if (weights == 0).all():
        raise DataError(f"weight: column {name!r} is 0 in every row. Name the column that holds the sample weights.")
