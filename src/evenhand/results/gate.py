"""The gate: passed, failed, or too little evidence to say."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import get_args

from evenhand.config import GateSpec
from evenhand.config.sections import AttributeLimits
from evenhand.doubts import NEVER_ACCEPTED, Doubt, DoubtCode
from evenhand.errors import ConfigError, did_you_mean
from evenhand.notices import Notice
from evenhand.numerics.intervals import wilson
from evenhand.study.plan import Plan
from evenhand.summary.audit import DoubtRecord, Entry, Gate, GateCheck
from evenhand.summary.basics import GateVerdict, Interval, LimitKind
from evenhand.summary.rates import Change, Rate

DEFAULT_INCREASE = 0.01
_BEST_TO_WORST: list[GateVerdict] = ["passed", "undecided", "failed"]
_MAX_ROWS = 10**12
_ON_THE_LIMIT = 1e-9


def limits_for(spec: GateSpec, plan: Plan) -> GateSpec:
    """The limits under the plan's names for the attributes. One that applies to nothing is an error."""
    if spec.max_increase is not None and spec.baseline is None:
        raise ConfigError("--max-increase needs an earlier result. Name it with --baseline.")
    for name in spec.accept:
        _check_acceptable(name)
    by_attribute = {}
    for name, limits in spec.limits.items():
        attribute = plan.aliases.get(name, name)
        if attribute not in plan.twins.names:
            hint = did_you_mean(name, plan.twins.names)
            raise ConfigError(f"limits.{name}: that column is not protected here. {hint}")
        if attribute in by_attribute:
            raise ConfigError(f"limits.{name}: column {attribute!r} has limits by name and by position. Keep one.")
        if limits.max_increase is not None and spec.baseline is None:
            raise ConfigError(f"limits.{name}.max_increase needs an earlier result. Name it with --baseline.")
        by_attribute[attribute] = limits
    return spec.changed(limits=by_attribute)


def looser_limits(spec: GateSpec) -> list[Notice]:
    """An attribute's own limit wins, which is easy to miss when it comes from a config and the other from a flag."""
    notices = []
    for name, limits in spec.limits.items():
        for kind, own in limits.model_dump(exclude_none=True).items():
            general = getattr(spec, kind)
            if general is not None and own > general:
                message = (
                    f"{name!r} is held to {kind} = {own:g} from [limits.{name}], which is looser than the general "
                    f"{general:g}. Remove it there if the general limit should apply."
                )
                notices.append(Notice("looser-limit", message))
    return notices


def _check_acceptable(name: str) -> None:
    code, _, _ = name.partition(":")
    if code == NEVER_ACCEPTED:
        raise ConfigError("accept: a run that did not finish cannot be accepted. Run it again.")
    if code not in get_args(DoubtCode):
        raise ConfigError(f"accept: there is no doubt called {code!r}. {did_you_mean(code, get_args(DoubtCode))}")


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
    """The worst check decides. While a doubt stands, none passes. None without limits."""
    checks = [check for entry in entries for check in _checks(entry, limits_of(entry, spec))]
    if not checks:
        return None
    doubt = next((record["reason"] for record in doubts if not record["accepted"]), None)
    for check in checks:
        if check["verdict"] == "passed" and doubt is not None:
            check["verdict"] = "undecided"
    worst = max((check["verdict"] for check in checks), key=_BEST_TO_WORST.index)
    return {"verdict": worst, "doubt": doubt, "checks": checks}


def passes(spec: GateSpec, entries: list[Entry]) -> bool:
    """Whether there are limits and the figures keep all of them, whatever the doubts."""
    verdict = gate(spec, entries, doubts=[])
    return verdict is not None and verdict["verdict"] == "passed"


def limits_of(entry: Entry, spec: GateSpec) -> AttributeLimits:
    """An attribute's own limit replaces the general one of the same kind."""
    own = spec.limits.get(entry["protected"][0]) if len(entry["protected"]) == 1 else None
    return spec if own is None else spec.changed(**own.model_dump(exclude_none=True))


def _checks(entry: Entry, limits: AttributeLimits) -> Iterator[GateCheck]:
    if limits.max_rate is not None:
        yield _check_rate(entry["protected"], entry["rows"], limits.max_rate)
    if limits.max_flips is not None:
        yield _check_flips(entry["protected"], entry["rows"], limits.max_flips)
    if "change" in entry:
        limit = DEFAULT_INCREASE if limits.max_increase is None else limits.max_increase
        yield _check_increase(entry["protected"], entry["change"], entry["rows"]["tested"], limit)


def _check_rate(protected: list[str], rows: Rate, limit: float) -> GateCheck:
    check = _three_ways(protected, "max_rate", limit, rows["rate"], rows["interval"])
    if check["verdict"] == "undecided":
        check["rows_needed"] = rows_needed(rows["rate"], rows["tested"], limit)
    return check


def _check_flips(protected: list[str], rows: Rate, limit: int) -> GateCheck:
    verdict: GateVerdict = "passed"
    if rows["flipped"] > limit:
        verdict = "failed"
    elif not rows["tested"]:
        verdict = "undecided"
    return {"protected": protected, "check": "max_flips", "limit": limit, "value": rows["flipped"], "verdict": verdict}


def _check_increase(protected: list[str], change: Change, tested: int, limit: float) -> GateCheck:
    check = _three_ways(protected, "max_increase", limit, change["difference"], change["interval"])
    if check["verdict"] == "undecided":
        low, high = change["interval"]
        half_width = (high - low) / 2
        room = abs(limit - change["difference"])
        check["rows_needed"] = None
        if room > _ON_THE_LIMIT:  # an interval narrows with the square root of the rows
            check["rows_needed"] = max(tested + 1, math.ceil(tested * (half_width / room) ** 2))
    return check


def _three_ways(
    protected: list[str], kind: LimitKind, limit: float, value: float | None, interval: Interval
) -> GateCheck:
    """A check is settled only if its whole interval lies on one side of the limit."""
    low, high = interval
    verdict: GateVerdict = "passed" if high <= limit else "failed" if low > limit else "undecided"
    return {
        "protected": protected,
        "check": kind,
        "limit": limit,
        "value": value,
        "interval": interval,
        "verdict": verdict,
    }


def rows_needed(rate: float | None, tested: int, limit: float) -> int | None:
    """The fewest rows whose interval would lie on one side of the limit, if the rate stayed as it is."""

    def settled(count: int) -> bool:
        low, high = wilson((rate or 0) * count, count)
        return high <= limit or low > limit

    too_few = tested
    enough = _MAX_ROWS
    if not settled(enough):
        return None
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if settled(middle):
            enough = middle
        else:
            too_few = middle
    return enough
