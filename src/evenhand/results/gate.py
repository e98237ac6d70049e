"""The gate: passed, failed, or too little evidence to say."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.config import GateSpec
from evenhand.doubts import Doubt, DoubtCode
from evenhand.results.gate_checks import (
    check_flips,
    check_impact,
    check_increase,
    check_indirect,
    check_rate,
    hold_back,
)
from evenhand.results.limits import limits_of
from evenhand.summary.audit import FLIP_LIMITS, DoubtRecord, Entry, Gate, GateCheck
from evenhand.summary.basics import GateVerdict

DEFAULT_INCREASE = 0.01
_BEST_TO_WORST: list[GateVerdict] = ["passed", "undecided", "failed"]
_ON_COLUMNS_HELD_FIXED: tuple[DoubtCode, ...] = ("undeclared-link", "revealing-input")
_ON_TWINS_ALONE: tuple[DoubtCode, ...] = (
    *_ON_COLUMNS_HELD_FIXED,
    "link-mismatch",
    "one-hot",
    "left-out-group",
    "window-edge",
    "ties",
    "log-output",
)
"""Not `no-effect`: a model that needs the column and does not know its values decides otherwise than in service."""


def doubt_records(doubts: list[Doubt], declared: list[Doubt], spec: GateSpec, *, redact: bool) -> list[DoubtRecord]:
    """The doubts as a result holds them, with those that stand first. The config has `declared` some elsewhere."""
    records: list[DoubtRecord] = []
    for doubt in doubts + declared:
        accepted = doubt in declared or doubt.is_accepted(spec.accept)
        if redact and doubt.redacted_reason is not None:
            doubt = doubt._replace(reason=doubt.redacted_reason, mend=None, section=None)
        record = DoubtRecord(
            name=doubt.name,
            code=doubt.code,
            reason=doubt.reason,
            mend=doubt.mend,
            section=doubt.section,
            accepted=accepted,
        )
        records.append(record)
    return sorted(records, key=lambda record: record["accepted"])


def gate(spec: GateSpec, entries: list[Entry], doubts: list[DoubtRecord]) -> Gate | None:
    """The worst check decides. None passes while a doubt that concerns it stands. None without limits."""
    pairs = [(entry, check) for entry in entries for check in (*_on_flips(entry, spec), *_on_others(entry, spec))]
    if not pairs:
        return None
    standing = [record for record in doubts if not record["accepted"]]
    for entry, check in pairs:
        concerning = [record for record in standing if _concerns(record, check, entry)]
        if concerning and check["check"] not in FLIP_LIMITS:
            hold_back(check, concerning[0]["reason"])
        elif concerning and check["verdict"] == "passed":
            check["verdict"] = "undecided"
    reasons = (
        record["reason"] for record in standing if any(_concerns(record, check, entry) for entry, check in pairs)
    )
    checks = [check for _, check in pairs]
    return {"verdict": worst_verdict(checks), "doubt": next(reasons, None), "checks": checks}


def flip_verdict(spec: GateSpec, entries: list[Entry]) -> GateVerdict | None:
    """On the limits that count flips with ordinary twins, whatever the doubts. None if there is no such limit."""
    checks = [check for entry in entries for check in _on_flips(entry, spec)]
    return worst_verdict(checks) if checks else None


def worst_verdict(checks: list[GateCheck]) -> GateVerdict:
    return max((check["verdict"] for check in checks), key=_BEST_TO_WORST.index)


def _concerns(doubt: DoubtRecord, check: GateCheck, entry: Entry) -> bool:
    """An impact ratio needs no twin, and an indirect twin does not hold a shifted column fixed."""
    if check["check"] == "min_impact_ratio":
        return doubt["code"] not in _ON_TWINS_ALONE
    if check["check"] == "max_indirect_rate" and "indirect" in entry and doubt["code"] in _ON_COLUMNS_HELD_FIXED:
        _, _, column = doubt["name"].partition(":")
        return column not in entry["indirect"]["shifts"]
    return True


def _on_flips(entry: Entry, spec: GateSpec) -> Iterator[GateCheck]:
    limits = limits_of(entry["protected"], spec)
    if limits.max_rate is not None:
        yield check_rate(entry, limits.max_rate)
    if limits.max_flips is not None:
        yield check_flips(entry, limits.max_flips)
    if "change" in entry:
        yield check_increase(entry, DEFAULT_INCREASE if limits.max_increase is None else limits.max_increase)


def _on_others(entry: Entry, spec: GateSpec) -> Iterator[GateCheck]:
    limits = limits_of(entry["protected"], spec)
    if limits.min_impact_ratio is not None:
        yield check_impact(entry, limits.min_impact_ratio)
    # `limits_for` has made the general limit the own one of each attribute that has shifts.
    name, *others = entry["protected"]
    own = None if others else spec.limits.get(name)
    if own is not None and own.max_indirect_rate is not None:
        yield check_indirect(entry, own.max_indirect_rate)
