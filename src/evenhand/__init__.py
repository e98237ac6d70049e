"""All else equal, would the model have decided differently?"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from evenhand.errors import ConfigError, DataError, EvenhandError, ModelError
from evenhand.version import __version__

if TYPE_CHECKING:
    from evenhand.api.audit import audit
    from evenhand.api.explain import explain
    from evenhand.api.monitor import Monitor
    from evenhand.api.prove import prove
    from evenhand.api.repair import repair
    from evenhand.api.search import search
    from evenhand.api.synthesise import synthesise
    from evenhand.api.verify import verify
    from evenhand.results.result import Result, load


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
    "prove",
    "repair",
    "search",
    "synthesise",
    "verify",
]

# Imported on first use, so that `evenhand --help` loads no numerical library.
_HOMES = {
    "audit": "api.audit",
    "explain": "api.explain",
    "verify": "api.verify",
    "prove": "api.prove",
    "repair": "api.repair",
    "synthesise": "api.synthesise",
    "search": "api.search",
    "Monitor": "api.monitor",
    "Result": "results.result",
    "load": "results.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")
    return getattr(importlib.import_module(f"evenhand.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
