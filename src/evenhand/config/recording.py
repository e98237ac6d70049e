"""The options as a result records them. A checkpoint is resumed only if they are the same, so their form must stay."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
from pydantic import JsonValue

from evenhand.config.fields import Section
from evenhand.config.secrets import without_secrets
from evenhand.values import plain

RecordedOptions: TypeAlias = dict[str, JsonValue]

# These say where and how a run happens, which does not change its result. The model and data are recorded apart.
_INCIDENTAL = {"model", "data", "out", "jobs", "cluster", "resume", "cache", "junit", "markdown", "monitor", "format"}
# These are a name or a path in a config, but in Python they may be objects, which no config can hold.
_MAY_BE_OBJECTS = {"demographics", "holdout", "train", "synthesiser", "prepare"}


def recorded(options: Section) -> RecordedOptions:
    """The options that were set, as JSON values with absolute paths."""
    objects = {key for key in _MAY_BE_OBJECTS if not isinstance(getattr(options, key, None), str | os.PathLike)}
    given = options.model_dump(exclude_unset=True, exclude=_INCIDENTAL | objects)
    given |= {key: Path(given[key]) for key in ("demographics", "holdout", "prepare") if key in given}
    if "http" in given:
        given["http"].pop("headers", None)  # they may hold a secret
        given["http"].pop("auth", None)
        if "extra" in given["http"]:
            given["http"]["extra"] = without_secrets(given["http"]["extra"])
    return as_json_table(given)


def as_json_table(table: Mapping[str, object]) -> RecordedOptions:
    """TOML has no null, so a key without a value is left out."""
    return {str(plain(key)): _as_json(value) for key, value in table.items() if value is not None}


def _as_json(value: object) -> JsonValue:
    if isinstance(value, Mapping):
        return as_json_table(value)
    if isinstance(value, list | tuple | np.ndarray):
        return [_as_json(item) for item in value]
    if isinstance(value, Path):
        return str(value.absolute())
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    scalar: JsonValue = plain(value)
    return scalar
