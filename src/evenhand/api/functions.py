"""The functions that `import evenhand` offers. Their keywords are the config's keys."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pandas as pd

from evenhand.api.auditing import run_audit
from evenhand.api.explaining import run_explain
from evenhand.api.repairing import run_repair
from evenhand.api.searching import run_search
from evenhand.api.verifying import verify_folder
from evenhand.config import settle
from evenhand.domain.realism import synthesis
from evenhand.numerics.randomness import stream
from evenhand.report.result import Result
from evenhand.tables.dataset import open_dataset

ConfigPath = str | os.PathLike[str] | None


def audit(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Which real rows would get another decision, how common that is, and what a search finds beyond them.

    `model` is a fitted object, a callable, a path or a URL; `data` is a DataFrame, an array or a path. The usual
    options are `protected`, `target`, `favourable`, `threshold` and `twins`; docs/reference.md lists them all.
    """
    return run_audit(settle(config, model=model, data=data, **options))


def search(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Generate rows that flip, with one method.

    The usual options are `protected`, `strategy`, `budget`, `seeds`, `n_seeds`, and `set` for the method's own
    parameters. `data` may be left out if `columns` describes every input.
    """
    return run_search(settle(config, model=model, data=data, **options))


def repair(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """Try repairs on `data`, and compare them on `holdout`, or on a part of the data that they do not see.

    The usual options are `protected`, `target`, `holdout` and `method`. `result.model()` is the recommended one.
    """
    return run_repair(settle(config, model=model, data=data, **options))


def explain(model: Any = None, data: Any = None, *, config: ConfigPath = None, **options: Any) -> Result:
    """With `row=ID`, one person beside their twins. With `neurons=True`, the layer and neurons behind the flips."""
    return run_explain(settle(config, model=model, data=data, **options))


def verify(folder: str | os.PathLike[str], model: Any = None, data: str | Path | None = None) -> list[str]:
    """What is wrong with a result folder: nothing, if its hashes match and the model repeats its evidence."""
    return [message for held, message in verify_folder(Path(folder), model, data) if not held]


def synthesise(data: Any, rows: int, *, seed: int | None = None, synthesiser: Any = "trees") -> pd.DataFrame:
    """Rows that look like the data. `synthesiser` is "trees", "ctgan", or a fitted object with `sample(rows)`."""
    settings = settle(seed=seed, synthesiser=synthesiser, samples=rows)
    frame = open_dataset(data, settings.read).frame
    return synthesis.synthesise(frame, rows, stream(settings.seed, "synthesis"), synthesiser)
