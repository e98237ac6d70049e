"""The types of the keywords, and how a call's keywords become a config."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd

from evenhand.config import Config, load_config
from evenhand.config.monitor import MonitorSpec

Place: TypeAlias = str | os.PathLike[str]
Column: TypeAlias = str | int
"""A column's name or, in an array, its position."""
Columns: TypeAlias = Column | Sequence[Column]
Table: TypeAlias = Mapping[str, object]
"""The keys of one of the config's tables. docs/reference.md lists them."""
TablesByColumn: TypeAlias = Mapping[Any, Table]
Prepare: TypeAlias = str | Callable[[Any], Any]
Train: TypeAlias = Callable[[pd.DataFrame, pd.Series], object]

_USERS_CALL = 4  # stack frames from the warning: two in this file, the public function, and its caller


def config_from(function: str, arguments: Mapping[str, Any]) -> Config:
    """`arguments` is the public function's `locals()`, in which `ignored` holds the keywords that it does not list."""
    path, given = _flattened(arguments)
    config = load_config(path, **given)
    _warn_about(arguments["ignored"], function)
    return config


def monitor_config_from(arguments: Mapping[str, Any]) -> Config:
    """The same for `Monitor`, whose own keywords belong in the config's `[monitor]` table."""
    path, given = _flattened(arguments)
    own = {key: given.pop(key) for key in MonitorSpec.model_fields if key in given}
    given["monitor"] = {**given.get("monitor", {}), **own}
    config = load_config(path, **given)
    _warn_about(arguments["ignored"], "Monitor")
    return config


def _flattened(arguments: Mapping[str, Any]) -> tuple[Place | None, dict[str, Any]]:
    listed = {key: value for key, value in arguments.items() if key not in ("self", "config", "ignored")}
    given = {key: value for key, value in (listed | arguments["ignored"]).items() if value is not None}
    return arguments["config"], given


def _warn_about(ignored: Mapping[str, object], function: str) -> None:
    """Another job's keyword is no error, since users share one dict of options among their calls."""
    for keyword, value in ignored.items():
        if value is not None:
            warnings.warn(f"The keyword {keyword!r} has no effect on evenhand.{function}.", stacklevel=_USERS_CALL)
