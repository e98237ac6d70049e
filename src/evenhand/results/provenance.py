"""What a result records about the test itself, so that it can be read, repeated and verified later."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evenhand.config import FORMAT
from evenhand.hashes import file_hash
from evenhand.study.plan import Plan
from evenhand.study.study import Study
from evenhand.values import plain
from evenhand.version import __version__

# Where and how a run happens, which does not change its result.
_INCIDENTAL = {"model", "data", "out", "jobs", "cluster", "resume", "cache", "junit", "markdown", "monitor", "format"}
_MAY_HOLD_SECRETS = ("headers",)


def describe(command: str, study: Study) -> dict[str, Any]:
    plan = study.plan
    rule = study.subject.rule
    path = study.plan.dataset.path
    positive = (
        rule.favourable
        if rule.favourable is not None
        else rule.labels.get(-1 if rule.positive is None else rule.positive)
    )
    options = recorded_options(plan)
    unnamed = "" if "model" in options and ("data" in options or not plan.has_data) else " MODEL DATA"
    return {
        "definition": plan.twins.definition(),
        "decision": {
            "kind": rule.kind,
            "classes": rule.classes,
            "favourable": rule.favourable,
            "threshold": rule.threshold,
            "positive": positive,
        },
        "model": {
            "kind": plan.model.description,
            "source": options.get("model"),
            "sha256": plan.loaded.sha256,
            "inputs": [plain(plan.schema.columns[at].label) for at in plan.inputs],
            "fast_path": study.subject.fast,
        },
        "data": {
            "source": options.get("data"),
            "sha256": None if path is None else file_hash(path),
            "rows": plan.dataset.count if plan.has_data else 0,
            "array": isinstance(plan.settings.data, np.ndarray),
        },
        "columns": plan.schema.describe(),
        "redacted": plan.settings.redact,
        "settings": options,
        "reproduce": f"evenhand {command}{unnamed} --config evenhand.toml",
        "evenhand": __version__,
    }


def identity(command: str, study: Study) -> dict[str, Any]:
    """What must be the same for a checkpoint to be resumed. Its keys complete the sentence "a run with another"."""
    plan = study.plan
    path = study.plan.dataset.path
    options = {key: value for key, value in recorded_options(plan).items() if key not in ("model", "data")}
    return {
        "command": command,
        "config": options,
        "data set": hashlib.sha256(plan.rows.tobytes()).hexdigest() if path is None else file_hash(path),
        "model": [plan.loaded.sha256 or plan.loaded.source, study.fingerprint],
    }


def recorded_options(plan: Plan) -> dict[str, Any]:
    """The options that were set, as a config would hold them. Objects in memory are left out."""
    source = plan.loaded.source
    path = plan.dataset.path
    options: dict[str, Any] = {
        "format": FORMAT,
        "model": source if source is None or "://" in source else Path(source),
        "data": path,
    }
    objects = {
        name
        for name in ("holdout", "train", "synthesiser")
        if not isinstance(getattr(plan.settings, name), str | os.PathLike)
    }
    options |= plan.settings.model_dump(exclude_unset=True, exclude=_INCIDENTAL | objects)
    if "holdout" in options:
        options["holdout"] = Path(options["holdout"])
    if "http" in options:
        options["http"] = {key: value for key, value in options["http"].items() if key not in _MAY_HOLD_SECRETS}
    recorded: dict[str, Any] = _jsonable(options)
    return recorded


def _jsonable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(plain(key)): _jsonable(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple | np.ndarray):
        return [_jsonable(each) for each in value]
    if isinstance(value, Path):
        return str(value.absolute())
    return "inf" if isinstance(value, float) and value == np.inf else plain(value)
