"""Checks a result folder: its hashes, its counts, and its evidence against the model itself."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evenhand.config import settle
from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError
from evenhand.hashes import file_hash
from evenhand.measure.rates import rate
from evenhand.models.loading import Loaded, load_model
from evenhand.results.result import Result, load, read_summary, summary_hash
from evenhand.study.decisions import DecisionRule
from evenhand.study.subject import Subject
from evenhand.values import spelling

_BATCH = 50_000

Check = tuple[bool, str]


def verify_folder(folder: Path, model: Any = None, data: str | Path | None = None) -> list[Check]:
    """Each check that was made, with whether it held."""
    summary = read_summary(folder)
    root = folder if folder.is_dir() else folder.parent
    checks = [_check(summary.get("sha256") == summary_hash(summary), "result.json", "matches its hash")]
    checks += [_hash_check(root / Path(name).name, digest) for name, digest in summary.get("files", {}).items()]
    if not all(held for held, _ in checks):
        return checks
    data = data or summary["data"]["source"]
    if summary["data"]["sha256"] and data and (Path(data).exists() or data != summary["data"]["source"]):
        checks.append(_hash_check(Path(data), summary["data"]["sha256"]))
    result = load(folder)
    checks += _counts(summary, result)
    tables = {name: getattr(result, name) for name in ("flips", "findings") if f"{name}.parquet" in summary["files"]}
    source = summary["model"]["source"]
    digest = summary["model"]["sha256"]
    if model is None and (source is None or "://" in source) and not tables:
        return checks
    if model is None and (source is None or "://" in source):
        raise ConfigError(
            "The hashes match, but re-scoring needs the model. Name it with --model"
            + (f": {source}" if source else ".")
        )
    named = source if model is None else model
    if digest and isinstance(named, str | Path) and Path(named).exists():
        checks.append(_hash_check(Path(named), digest))
        if not checks[-1][0] and model is None:  # a file that has changed is not loaded unasked
            return checks
    loaded = load_model(
        settle(
            model=named,
            data=np.empty((0, 0)) if summary["data"]["array"] else None,
            http=summary["settings"].get("http"),
            threshold=summary["decision"]["threshold"],
        )
    )
    if digest and isinstance(named, str) and not Path(named).exists() and loaded.sha256:
        checks.append(_check(loaded.sha256 == digest, f"The module of {named}", "matches its hash"))
    return checks + [_rescored(name, table, loaded, summary) for name, table in tables.items() if len(table)]


def _check(held: bool, subject: str, claim: str) -> Check:
    return bool(held), f"{subject} {claim}." if held else f"Not so: {subject} {claim}."


def _hash_check(path: Path, digest: str) -> Check:
    return _check(path.exists() and file_hash(path) == digest, str(path), "is there and matches its hash")


def _counts(summary: dict[str, Any], result: Result) -> Iterator[Check]:
    if entries := summary.get("attributes"):
        stated = [entry[key] for entry in entries for key in ("rows", "domain") if key in entry]
        yield _check(
            all(each == rate(each["flipped"], each["tested"]) for each in stated),
            "Each rate",
            "follows from its counts",
        )
        if "flips.parquet" in summary["files"]:
            yield _check(
                len(result.flips) == entries[-1]["rows"]["flipped"], "The table of flips", "has the stated length"
            )
    if "findings.parquet" in summary["files"]:
        yield _check(
            len(result.findings) == summary["search"]["findings"], "The table of findings", "has the stated length"
        )


def _rescored(name: str, table: pd.DataFrame, loaded: Loaded, summary: dict[str, Any]) -> Check:
    decision = summary["decision"]
    labels = summary["model"]["inputs"]
    rule = DecisionRule(
        decision["kind"], decision["classes"], decision["favourable"], decision["threshold"], sums_to_one=False
    )
    subject = Subject(loaded.model, Schema([]), [], rule, wants_scores=False)
    wrong = 0
    for start in range(0, len(table), _BATCH):
        part = table.iloc[start : start + _BATCH]
        agrees = (part["_decision"] != part["_twin_decision"]).to_numpy()
        for prefix, stored in (("", "_decision"), ("twin.", "_twin_decision")):
            rows = pd.DataFrame({label: part.get(f"{prefix}{label}", part[str(label)]) for label in labels})
            given = rule.names(
                subject.ask_frame(loaded.model.prepare(rows) if summary["data"]["source"] else rows).decisions
            )
            agrees = agrees & (given.map(spelling).to_numpy() == part[stored].map(spelling).to_numpy())
        wrong += int(np.count_nonzero(~agrees))
    if wrong:
        return False, f"Not so: the model gives other decisions for {wrong:,} of the {len(table):,} {name}."
    return True, f"The model repeats both decisions for all {len(table):,} {name}."


def verify(folder: str | os.PathLike[str], model: Any = None, data: str | Path | None = None) -> list[str]:
    """What is wrong with a result folder: nothing, if its hashes match and the model repeats its evidence."""
    return [message for held, message in verify_folder(Path(folder), model, data) if not held]
