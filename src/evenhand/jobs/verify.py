"""Checks a result folder: its hashes, its counts, and its evidence against the model itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from evenhand.config import load_config
from evenhand.errors import ConfigError
from evenhand.hashes import file_hash
from evenhand.measure.rates import rate
from evenhand.models.base import Model
from evenhand.models.loading import Loaded, LoadOptions, load_model, model_hash
from evenhand.results.result import load
from evenhand.results.storage import folder_of, read_summary, summary_hash
from evenhand.study.asking import Decider
from evenhand.study.decisions import DecisionRule
from evenhand.study.subject import slices
from evenhand.summary import Summary
from evenhand.values import spelling

_BATCH = 50_000


class Check(NamedTuple):
    held: bool
    message: str


def verify_folder(
    folder: Path, model: object = None, data: str | Path | None = None, http: Mapping[str, object] | None = None
) -> list[Check]:
    """Each check that was made. `model`, `data` and the keys of `http` stand in for those that the result names."""
    summary = read_summary(folder)
    checks = list(_check_files(summary, folder_of(folder)))
    if not all(check.held for check in checks):
        return checks
    checks += _check_data(summary, data)
    result = load(folder)
    tables = {name: getattr(result, name) for name in ("flips", "findings") if f"{name}.parquet" in summary["files"]}
    checks += _check_counts(summary, tables)
    checks += _check_model(summary, model, tables, http or {})
    return checks


def _check(held: bool, claim: str) -> Check:
    return Check(bool(held), f"{claim}." if held else f"Not so: {claim}.")


def _check_hash(path: Path, stored: str) -> Check:
    return _check(path.exists() and file_hash(path) == stored, f"{path} is there and matches its hash")


def _check_files(summary: Summary, folder: Path) -> Iterator[Check]:
    yield _check(summary.get("sha256") == summary_hash(summary), "result.json matches its hash")
    for name, stored in summary.get("files", {}).items():
        yield _check_hash(folder / Path(name).name, stored)


def _check_data(summary: Summary, given: str | Path | None) -> Iterator[Check]:
    """The recorded file may rightly be absent on this machine, but one that the user names may not."""
    recorded = summary["data"]
    place = given or recorded["source"]
    if recorded["sha256"] and place and (Path(place).exists() or place != recorded["source"]):
        yield _check_hash(Path(place), recorded["sha256"])


def _check_counts(summary: Summary, tables: dict[str, pd.DataFrame]) -> Iterator[Check]:
    if entries := summary.get("attributes"):
        rates = [entry["rows"] for entry in entries] + [entry["domain"] for entry in entries if "domain" in entry]
        all_follow = all(stated == rate(stated["flipped"], stated["tested"]) for stated in rates)
        yield _check(all_follow, "Each rate follows from its counts")
        if "flips" in tables:
            flipped = entries[-1]["rows"]["flipped"]
            yield _check(len(tables["flips"]) == flipped, "The table of flips has the stated length")
    if "findings" in tables:
        found = summary["search"]["findings"]
        yield _check(len(tables["findings"]) == found, "The table of findings has the stated length")


def _check_model(
    summary: Summary, given: object, tables: dict[str, pd.DataFrame], http: Mapping[str, object]
) -> Iterator[Check]:
    source = summary["model"]["source"]
    stored = summary["model"]["sha256"]
    # A URL that only the result names is never asked, since the result may have come from anyone.
    if given is None and (source is None or "://" in source):
        if not tables:
            return
        ending = f": {source}" if source else "."
        raise ConfigError(f"The hashes match, but re-scoring needs the model. Name it with --model{ending}")
    named = source if given is None else given
    file = Path(named) if isinstance(named, str | Path) and Path(named).exists() else None
    if stored and file is not None:
        # An earlier release hashed an ONNX file without the weights that it keeps beside it.
        matches = stored == file_hash(file) or stored == model_hash(file)
        unchanged = _check(matches, f"{file} is there and matches its hash")
        yield unchanged
        if not unchanged.held and given is None:  # a file that has changed is not loaded unasked
            return
    loaded = _load(named, summary, http)
    if stored and file is None and isinstance(named, str) and loaded.sha256:
        yield _check(loaded.sha256 == stored, f"The module of {named} matches its hash")
    for name, table in tables.items():
        if len(table):
            yield _rescore(name, table, loaded.model, summary)


def _load(model: object, summary: Summary, http: Mapping[str, object]) -> Loaded:
    recorded = summary["settings"].get("http")
    as_tested = load_config(
        data=np.empty((0, 0)) if summary["data"]["array"] else None,
        http={**recorded, **http} if isinstance(recorded, dict) else http,
        threshold=summary["decision"]["threshold"],
        output=summary["settings"].get("output"),
    )
    return load_model(model, LoadOptions.of(as_tested))


def _rescore(name: str, table: pd.DataFrame, model: Model, summary: Summary) -> Check:
    decision = summary["decision"]
    rule = DecisionRule(
        decision["kind"], decision["classes"], decision["favourable"], decision["threshold"], sums_to_one=False
    )
    rule.logits = model.output == "logits"
    decider = Decider(model, rule, wants_scores=False)
    wrong = 0
    for batch in slices(len(table), _BATCH):
        pairs = table.iloc[batch]
        holds = (pairs["_decision"] != pairs["_twin_decision"]).to_numpy()
        for prefix, stored in (("", "_decision"), ("twin.", "_twin_decision")):
            # The table has a twin's own column only where twins differ from their rows.
            cells = {label: pairs.get(f"{prefix}{label}", pairs[str(label)]) for label in summary["model"]["inputs"]}
            rows = pd.DataFrame(cells)
            if summary["data"]["source"]:
                rows = model.prepare(rows)
            decided = rule.names(decider.ask_frame(rows).decisions)
            holds = holds & (decided.map(spelling).to_numpy() == pairs[stored].map(spelling).to_numpy())
        wrong += int(np.count_nonzero(~holds))
    if wrong:
        return _check(False, f"the model gives other decisions for {wrong:,} of the {len(table):,} {name}")
    return _check(True, f"The model repeats both decisions for all {len(table):,} {name}")
