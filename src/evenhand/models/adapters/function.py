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


class FunctionModel(Model):
    def __init__(self, function: Callable[[Any], Any], container: Container | None = None) -> None:
        self.function = function
        self.description = f"function {getattr(function, '__qualname__', type(function).__name__)}"
        self._container = container or Container()

    def own_module(self) -> ModuleType | None:
        return inspect.getmodule(self.function)

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._container.kind == "pandas":
            return self.function(frame)
        given = self._container.holding(frame)
        try:
            return self.function(given)
        except (AttributeError, IndexError, KeyError, TypeError) as first:
            # Perhaps written for the documented DataFrame, not for the container that the data came in.
            try:
                answer = self.function(frame)
            except Exception as second:
                raise ModelError(
                    f"The function failed on {self._container.kind} rows ({first!r}), and on the same rows as a "
                    f"pandas DataFrame ({second!r}). Check that the data has the columns and types that it expects."
                ) from first
            self._container = Container()
            return answer
