"""All else equal, would the model have decided differently?"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from evenhand.errors import ConfigError, DataError, EvenhandError, ModelError
from evenhand.version import __version__

if TYPE_CHECKING:
    from evenhand.api.functions import audit, explain, repair, search, synthesise, verify
    from evenhand.api.monitoring import Monitor
    from evenhand.report.result import Result, load


__all__ = [
    "ConfigError",
    "DataError",
    "EvenhandError",
    "ModelError",
    "Monitor",
    "Result",
    "__version__",
    "audit",
    "explain",
    "load",
    "repair",
    "search",
    "synthesise",
    "verify",
]

# Imported on first use, so that `evenhand --help` loads no numerical library.
_HOMES = {
    "audit": "api.functions",
    "explain": "api.functions",
    "verify": "api.functions",
    "repair": "api.functions",
    "synthesise": "api.functions",
    "search": "api.functions",
    "Monitor": "api.monitoring",
    "Result": "report.result",
    "load": "report.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")
    return getattr(importlib.import_module(f"evenhand.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
