"""All else equal, would the model have decided differently?"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from evenhand.errors import ConfigError, DataError, EvenhandError, ModelError
from evenhand.version import __version__

if TYPE_CHECKING:
    from evenhand.jobs.audit import audit
    from evenhand.jobs.explain import explain
    from evenhand.jobs.monitor import Monitor
    from evenhand.jobs.repair import repair
    from evenhand.jobs.search import search
    from evenhand.jobs.synthesise import synthesise
    from evenhand.jobs.verify import verify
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
    "repair",
    "search",
    "synthesise",
    "verify",
]

# Imported on first use, so that `evenhand --help` loads no numerical library.
_HOMES = {
    "audit": "jobs.audit",
    "explain": "jobs.explain",
    "verify": "jobs.verify",
    "repair": "jobs.repair",
    "synthesise": "jobs.synthesise",
    "search": "jobs.search",
    "Monitor": "jobs.monitor",
    "Result": "results.result",
    "load": "results.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evenhand' has no attribute {name!r}")
    return getattr(importlib.import_module(f"evenhand.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
