"""Carries the calling thread's settings to wherever the model runs.

Several libraries keep settings for each thread, and a new thread or process starts from their defaults. That can change
a model's answers: without `transform_output="pandas"`, a Pipeline hands its booster values in place of category codes.
"""

from __future__ import annotations

import contextvars
import decimal
import sys
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

Returned = TypeVar("Returned")

_AUTOCAST_DEVICES = ("cpu", "cuda")
_PANDAS_GROUPS = ("compute", "future", "mode")  # the others say only how to display and store a frame


@dataclass(frozen=True)
class ThreadSettings:
    """The settings of one thread. Two are equal where the libraries' settings are."""

    scikit_learn: dict[str, Any] | None  # None where it was never imported
    numpy_errors: Any
    autocast: dict[str, Any]  # PyTorch's dtype, for each device on which it is switched on
    decimals: decimal.Context = field(compare=False)
    variables: contextvars.Context | None = field(compare=False)

    @classmethod
    def here(cls) -> ThreadSettings:
        sklearn = sys.modules.get("sklearn")
        torch = sys.modules.get("torch")
        autocast = {}
        if torch is not None:
            devices = filter(torch.is_autocast_enabled, _AUTOCAST_DEVICES)
            autocast = {device: torch.get_autocast_dtype(device) for device in devices}
        return cls(
            scikit_learn=None if sklearn is None else sklearn.get_config(),
            numpy_errors=np.geterr(),
            autocast=autocast,
            decimals=decimal.getcontext().copy(),
            variables=contextvars.copy_context(),
        )

    def run(self, function: Callable[..., Returned], *arguments: object) -> Returned:
        """Calls the function in the present thread, under these settings."""
        # A copy, since only one thread at a time can be inside a context.
        variables = contextvars.copy_context() if self.variables is None else self.variables.copy()
        return variables.run(self._run_with_libraries_set, function, *arguments)

    def _run_with_libraries_set(self, function: Callable[..., Returned], *arguments: object) -> Returned:
        with ExitStack() as stack:
            stack.enter_context(np.errstate(**self.numpy_errors))
            stack.enter_context(decimal.localcontext(self.decimals))
            if self.scikit_learn is not None:
                import sklearn

                stack.enter_context(sklearn.config_context(**self.scikit_learn))
            for device, dtype in self.autocast.items():
                import torch

                stack.enter_context(torch.autocast(device, dtype))
            return function(*arguments)


class ProcessSettings(NamedTuple):
    """What another process needs: the thread's settings, and those that all threads of this process share."""

    thread: ThreadSettings
    pandas_options: dict[str, Any]
    torch_dtype: Any  # None where PyTorch was never imported, or has its usual default

    @classmethod
    def here(cls) -> ProcessSettings:
        thread = replace(ThreadSettings.here(), variables=None)  # context variables cannot be pickled
        torch = sys.modules.get("torch")
        has_other_dtype = torch is not None and torch.get_default_dtype() != torch.float32
        return cls(thread, _pandas_options(), torch.get_default_dtype() if torch and has_other_dtype else None)

    def adopt(self) -> None:
        """Takes on the settings that all threads share. `thread` is left to whoever runs a task."""
        for name, value in _pandas_options().items():
            if self.pandas_options.get(name, value) != value:
                pd.set_option(name, self.pandas_options[name])
        if self.torch_dtype is not None:
            import torch

            torch.set_default_dtype(self.torch_dtype)


def _pandas_options() -> dict[str, Any]:
    names = [f"{group}.{name}" for group in _PANDAS_GROUPS for name in dir(getattr(pd.options, group))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # even reading a deprecated option warns
        return {name: pd.get_option(name) for name in names}
