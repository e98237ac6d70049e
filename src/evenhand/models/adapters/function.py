"""A Python callable as a model."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

import pandas as pd

from evenhand.errors import ModelError
from evenhand.models.base import Model
from evenhand.tables.frames import Container

# What code that was written for a pandas DataFrame raises when it is given another kind of table.
_WRONG_CONTAINER_ERRORS = (AttributeError, IndexError, KeyError, TypeError)


class FunctionModel(Model):
    """A function of a table of rows.

    It is given the kind of table that the user's data came in, such as a NumPy array. If it fails on that but works
    on a pandas DataFrame, it is given DataFrames from then on.
    """

    def __init__(self, function: Callable[[Any], Any], container: Container | None = None) -> None:
        self.function = function
        name = getattr(function, "__qualname__", type(function).__name__)
        self.description = f"function {name}"
        self._container = container or Container()

    def own_module(self) -> ModuleType | None:
        return inspect.getmodule(self.function)

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._container.kind == "pandas":
            return self.function(frame)
        table = self._container.holding(frame)
        try:
            return self.function(table)
        except _WRONG_CONTAINER_ERRORS as error:
            return self._switch_to_pandas(frame, error)

    def _switch_to_pandas(self, frame: pd.DataFrame, first_error: Exception) -> Any:
        try:
            answer = self.function(frame)
        except Exception as second_error:
            raise ModelError(
                f"The function failed on {self._container.kind} rows ({first_error!r}), and on the same rows as a "
                f"pandas DataFrame ({second_error!r}). Check that the data has the columns and types that it expects."
            ) from first_error
        self._container = Container("pandas")
        return answer
