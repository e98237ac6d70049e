"""Compares an audit's rates with those of an earlier one."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import pandas as pd

from evenhand.errors import ConfigError, DataError
from evenhand.hashes import file_hash
from evenhand.measure.rates import effective_counts
from evenhand.notices import Notice
from evenhand.numerics.arrays import Array
from evenhand.numerics.intervals import difference, paired_difference
from evenhand.numerics.weights import effective_rows, total
from evenhand.results.comparability import check_comparable, incomparable, own_cut_off
from evenhand.results.storage import folder_of, read_summary
from evenhand.study.plan import Plan
from evenhand.summary.audit import Entry
from evenhand.summary.provenance import BaselineRecord, Decision
from evenhand.summary.rates import Change, Rate


def row_table(hashes: Array, flipped: Array, entries: list[list[str]], weights: Array | None = None) -> pd.DataFrame:
    """What a later audit needs to pair its rows with these. `flipped` is rows by entries."""
    flags = {_flag_column(protected): flipped[:, entry] for entry, protected in enumerate(entries)}
    weighted = {} if weights is None else {"weight": weights}
    return pd.DataFrame({"hash": hashes, **flags, **weighted})


def _flag_column(protected: list[str]) -> str:
    return "flipped." + ",".join(sorted(protected))


class Baseline:
    """An earlier audit. It is read and checked before the first query, since the new result may take its place."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self._summary = read_summary(path)
        if not self._summary.get("attributes") or not self._summary.get("complete"):
            raise ConfigError(f"The baseline {path} is not a complete audit. Name the folder of one.")
        name = f"The baseline {path}"
        protected_then = list(self._summary["definition"])
        if set(protected_then) != set(plan.twins.names):
            raise incomparable(name, [f"it protects {', '.join(protected_then)}"])
        weight_then = self._summary["settings"].get("weight")
        if weight_then is not None:
            weight_then = plan.aliases.get(str(weight_then), str(weight_then))
        if weight_then != plan.setup.weight:
            raise incomparable(name, [f"its weight is {'not set' if weight_then is None else repr(weight_then)}"])
        self._warnings = check_comparable(self._summary, plan, name)
        self._rates = {_flag_column(entry["protected"]): entry["rows"] for entry in self._summary["attributes"]}
        self._rows = self._read_rows(folder_of(path) / "rows.parquet")

    def warnings(self, decision: Decision) -> list[Notice]:
        """`decision` is the present audit's."""
        return self._warnings + own_cut_off(self._summary, decision)

    def _read_rows(self, file: Path) -> pd.DataFrame | None:
        """None for a result that was redacted, or of which only result.json was kept."""
        stored_hash = self._summary.get("files", {}).get(file.name)
        if stored_hash is None or not file.exists():
            return None
        if file_hash(file) != stored_hash:
            raise DataError(f"{file} has changed since it was written. Restore it, or audit the earlier model again.")
        return pd.read_parquet(file).sort_values("hash")

    def compare(self, entries: list[Entry], rows: pd.DataFrame) -> tuple[list[Entry], BaselineRecord]:
        """The entries with their `change`, and what the result records of the baseline. `rows` is a `row_table`."""
        rows = rows.sort_values("hash")
        same_rows = self._rows if self._rows is not None and np.array_equal(self._rows["hash"], rows["hash"]) else None
        weights = rows["weight"].to_numpy() if "weight" in rows else None
        compared: list[Entry] = []
        for entry in entries:
            column = _flag_column(entry["protected"])
            if same_rows is None:
                change = _change_between_samples(self._rates[column], entry["rows"])
            else:
                flipped = (same_rows[column].to_numpy(), rows[column].to_numpy())
                change = _paired_change(self._rates[column], entry["rows"], *flipped, weights)
            compared.append({**entry, "change": change})
        record: BaselineRecord = {
            "paired": same_rows is not None,
            "model": self._summary["model"],
            "sha256": self._summary.get("sha256"),
        }
        return compared, record

    def with_linked_change(self, entry: Entry) -> Entry | None:
        """The entry's `linked` rate as an entry of its own. None unless the baseline has one for the same links."""
        (earlier,) = [each for each in self._summary["attributes"] if each["protected"] == entry["protected"]]
        then = earlier.get("linked")
        now = entry["linked"]
        if then is None or set(then["columns"]) != set(now["columns"]):
            return None
        change = _change_between_samples(then, now)
        # Which rows flipped is not stored for linked twins. But on the same rows, the same rate is no rise.
        is_unchanged = then["flipped"] == now["flipped"] and math.isclose(then["rate"] or 0, now["rate"] or 0)
        if "began" in entry["change"] and is_unchanged:
            change["interval"] = entry["change"]["interval"]
        return Entry(protected=entry["protected"], rows=now, change=change)


def _change_between_samples(then: Rate, now: Rate) -> Change:
    interval = difference(effective_counts(now), effective_counts(then))
    return {"baseline": then, "difference": _rise(then, now), "interval": list(interval)}


def _paired_change(then: Rate, now: Rate, flipped_then: Array, flipped_now: Array, weights: Array | None) -> Change:
    began = flipped_now & ~flipped_then
    ceased = flipped_then & ~flipped_now
    counts = (int(began.sum()), int(ceased.sum()))
    if weights is None or not now["effective_rows"]:
        interval = paired_difference(*counts, now["tested"])
    else:
        interval = _weighted_paired_difference(then, now, flipped_then, flipped_now, weights)
    return Change(
        baseline=then, difference=_rise(then, now), began=counts[0], ceased=counts[1], interval=list(interval)
    )


def _weighted_paired_difference(
    then: Rate, now: Rate, flipped_then: Array, flipped_now: Array, weights: Array
) -> tuple[float, float]:
    rows = min(effective_rows(flipped_now.astype(float) - flipped_then, weights), now["effective_rows"])
    # The rates are shares of the tested rows' weight, and the table does not say which rows those are.
    flipped_weight = total(flipped_then, weights) + total(flipped_now, weights)
    rows_per_weight = rows * ((then["rate"] or 0) + (now["rate"] or 0)) / flipped_weight if flipped_weight else 0
    began = total(flipped_now & ~flipped_then, weights)
    ceased = total(flipped_then & ~flipped_now, weights)
    return paired_difference(began * rows_per_weight, ceased * rows_per_weight, rows)


def _rise(then: Rate, now: Rate) -> float:
    return (now["rate"] or 0) - (then["rate"] or 0)
