"""A Python callable as a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd

from evenhand.data.frames import Container
from evenhand.errors import require
from evenhand.models.base import Model


class FunctionModel(Model):
    def __init__(self, function: Callable[[Any], Any], container: Container = "pandas") -> None:
        self.function = function
        self.description = f"function {getattr(function, '__qualname__', type(function).__name__)}"
        self._container = container

    def predict(self, frame: pd.DataFrame) -> Any:
        if self._container == "pandas":
            return self.function(frame)
        given = (
            frame.to_numpy() if self._container == "numpy" else require("polars", "A Polars frame").from_pandas(frame)
        )
        try:
            return self.function(given)
        except (AttributeError, IndexError, KeyError, TypeError):
            # Written for the documented DataFrame, not for the container that the data came in.
            answer = self.function(frame)
            self._container = "pandas"
            return answer
