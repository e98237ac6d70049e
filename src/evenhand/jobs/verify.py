"""Checks a result folder: its hashes, its counts, and its evidence against the model itself."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError
from evenhand.hashes import file_hash
from evenhand.measure.rates import follows_from_counts
from evenhand.models.base import Model
from evenhand.models.batches import levels_in_domain
from evenhand.models.loading import load_model, model_hash
from evenhand.models.prepared import PreparedModel
from evenhand.numerics.arrays import Array
from evenhand.proofs.scale import can_lie_apart
from evenhand.results.redeciding import decider_of, load_options
from evenhand.results.result import load
from evenhand.results.storage import folder_of, read_summary, summary_hash
from evenhand.study.asking import Decider
from evenhand.study.decisions import Answers, DecisionRule
from evenhand.study.score_rules import ToleranceRule
from evenhand.study.subject import slices
from evenhand.study.verdicts import differs
from evenhand.summary.provenance import DataRecord, DemographicsRecord
from evenhand.summary.whole import Summary
from evenhand.values import spelling

_TABLES = ("flips", "indirect_flips", "findings", "witnesses")
_BATCH = 50_000
_ROUNDING = 1e-3  # of an output
_SCORE_ROUNDING = 1e-4  # of a probability of 1, or of an output


class Check(NamedTuple):
    held: bool
    message: str


def verify_folder(
    folder: Path,
    model: object = None,
    data: str | Path | None = None,
    http: Mapping[str, object] | None = None,
    prepare: object = None,
    demographics: str | Path | None = None,
) -> list[Check]:
    """Each check that was made. The other arguments stand in for what the result names; `http` key by key."""
    summary = read_summary(folder)
    checks = list(_check_files(summary, folder_of(folder)))
    if not all(check.held for check in checks):
        return checks
    checks += _check_table(summary["data"], data)
    if "demographics" in summary["data"]:
        checks += _check_table(summary["data"]["demographics"], demographics)
    result = load(folder)
    tables = {name: getattr(result, name) for name in _TABLES if f"{name}.parquet" in summary["files"]}
    checks += _check_counts(summary, tables)
    checks += _check_model(summary, model, tables, http or {}, prepare)
    return checks


def _check(held: bool | np.bool_, claim: str) -> Check:
    return Check(bool(held), f"{claim}." if held else f"Not so: {claim}.")


def _check_hash(path: Path, stored: str) -> Check:
    return _check(path.exists() and file_hash(path) == stored, f"{path} is there and matches its hash")


def _check_files(summary: Summary, folder: Path) -> Iterator[Check]:
    yield _check(summary.get("sha256") == summary_hash(summary), "result.json matches its hash")
    for name, stored in summary.get("files", {}).items():
        yield _check_hash(folder / Path(name).name, stored)


def _check_table(recorded: DataRecord | DemographicsRecord, given: str | Path | None) -> Iterator[Check]:
    """The recorded file may rightly be absent on this machine, but one that the user names may not."""
    place = given or recorded["source"]
    if recorded["sha256"] and place and (Path(place).exists() or place != recorded["source"]):
        yield _check_hash(Path(place), recorded["sha256"])


def _check_counts(summary: Summary, tables: dict[str, pd.DataFrame]) -> Iterator[Check]:
    if entries := summary.get("attributes"):
        rates = [entry["rows"] for entry in entries] + [entry["domain"] for entry in entries if "domain" in entry]
        yield _check(all(map(follows_from_counts, rates)), "Each rate follows from its counts")
        if "flips" in tables:
            flipped = entries[-1]["rows"]["flipped"]
            yield _check(len(tables["flips"]) == flipped, "The table of flips has the stated length")
        if "indirect_flips" in tables:
            flipped = sum(entry["indirect"]["flipped"] for entry in entries if "indirect" in entry)
            yield _check(len(tables["indirect_flips"]) == flipped, "The table of indirect flips has the stated length")
    if summary["command"] == "prove" and not summary["redacted"]:
        has_flip = "witnesses" in tables and (tables["witnesses"]["_shows"] == "flip").any()
        yield _check(has_flip == (summary["proof"]["verdict"] == "exists"), "The verdict fits the witnesses")
    if "findings" in tables:
        found = summary["search"]["findings"]
        yield _check(len(tables["findings"]) == found, "The table of findings has the stated length")


def _check_model(
    summary: Summary, given: object, tables: dict[str, pd.DataFrame], http: Mapping[str, object], prepare: object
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
    code = summary["model"].get("prepare")
    prepare = prepare or summary["settings"].get("prepare")
    if code is not None and prepare is None:
        raise ConfigError(
            f"The hashes match, but re-scoring needs the feature code {code['name']}. Name it with --prepare."
        )
    loaded = load_model(named, replace(load_options(summary, http), prepare=prepare))
    if code is not None and code["sha256"] and isinstance(loaded.model, PreparedModel) and loaded.model.sha256:
        yield _check(loaded.model.sha256 == code["sha256"], f"The module of {prepare} matches its hash")
    if code is not None and code.get("padded") and isinstance(loaded.model, PreparedModel):
        loaded.model.pad_batches(levels_in_domain(summary["columns"], summary["model"]["inputs"]))
    if stored and file is None and isinstance(named, str) and loaded.sha256:
        yield _check(loaded.sha256 == stored, f"The module of {named} matches its hash")
    for name, table in tables.items():
        if name == "witnesses":
            yield from _rescore_witnesses(table, loaded.model, summary)
        elif len(table):
            yield _rescore(name.replace("_", " "), table, loaded.model, summary)


def _rescore_witnesses(table: pd.DataFrame, model: Model, summary: Summary) -> Iterator[Check]:
    """This shows what a proof found. What it ruled out is checked only by proving it again."""
    decider = replace(decider_of(model, summary["decision"]), wants_scores=True)
    for shown, pair in table.groupby("_shows", sort=False):
        own, of_twin, are_repeated = _asked_again(decider, pair, summary)
        is_repeated = are_repeated.all()
        if shown == "flip":
            flips = differs(decider.rule, own, of_twin).all()
            yield _check(is_repeated and flips, "The model repeats both decisions for the witness of a flip")
            continue
        gap = summary["proof"]["gap"]
        scores = Answers.joined([own, of_twin]).scores
        has_gap = scores is not None and can_lie_apart(gap["unit"], scores, gap["found"], _SCORE_ROUNDING)
        yield _check(
            is_repeated and has_gap, "The model's scores for the witness of the gap lie as far apart as stated"
        )


def _rescore(name: str, table: pd.DataFrame, model: Model, summary: Summary) -> Check:
    decider = decider_of(model, summary["decision"])
    wrong = 0
    for batch in slices(len(table), _BATCH):
        own, of_twins, are_repeated = _asked_again(decider, table.iloc[batch], summary)
        holds = differs(decider.rule, own, of_twins) & are_repeated
        wrong += int(np.count_nonzero(~holds))
    if wrong:
        return _check(False, f"the model gives other decisions for {wrong:,} of the {len(table):,} {name}")
    return _check(True, f"The model repeats both decisions for all {len(table):,} {name}")


def _asked_again(decider: Decider, pairs: pd.DataFrame, summary: Summary) -> tuple[Answers, Answers, Array]:
    """The answers for the rows and for their twins, and for which pairs both are the stored decisions."""
    own, of_twins = (decider.ask_frame(_inputs(pairs, prefix, decider.model, summary)) for prefix in ("", "twin."))
    are_repeated = _is_repeated(decider.rule, own, pairs["_decision"])
    are_repeated &= _is_repeated(decider.rule, of_twins, pairs["_twin_decision"])
    return own, of_twins, are_repeated


def _inputs(pairs: pd.DataFrame, prefix: str, model: Model, summary: Summary) -> pd.DataFrame:
    # The table has a twin's own column only where twins differ from their rows.
    cells = {label: pairs.get(f"{prefix}{label}", pairs[str(label)]) for label in summary["model"]["inputs"]}
    rows = pd.DataFrame(cells)
    return model.prepare(rows) if summary["data"]["source"] else rows


def _is_repeated(rule: DecisionRule, given: Answers, stored: pd.Series[Any]) -> Array:
    decided = rule.named(given)
    if isinstance(rule, ToleranceRule):  # a stored output may be the fast path's, which rounds otherwise
        return np.isclose(decided, stored, _ROUNDING, _ROUNDING * float(stored.abs().mean()))
    return np.asarray(decided.map(spelling).to_numpy() == stored.map(spelling).to_numpy())
