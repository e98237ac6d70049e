"""A proof against the limits. A check passes or fails only where the proven bounds settle it."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.config import GateSpec
from evenhand.errors import ConfigError
from evenhand.notices import Notice
from evenhand.results.gate import worst_verdict
from evenhand.results.gate_checks import verdict_at_most
from evenhand.results.limits import limits_of
from evenhand.summary.audit import DoubtRecord, Gate, GateCheck
from evenhand.summary.basics import GateVerdict, LimitKind
from evenhand.summary.proof import Proof

_BY_VERDICT: dict[str, GateVerdict] = {"none": "passed", "exists": "failed", "unknown": "undecided"}
_SHARED = {"max_flips", "max_rate"}
_ONLY_IN_AUDITS = ("baseline", "max_increase", "min_impact_ratio", "max_indirect_rate")
_ONLY_TOGETHER = "the proof is for all attributes together. Prove this one alone"


def applicable_limits(spec: GateSpec) -> tuple[GateSpec, list[Notice]]:
    """One config serves audits too. This takes out the limits that only they check, and says which."""
    every = [spec, *spec.limits.values()]
    if any(limits.max_flips for limits in every):
        raise ConfigError(
            "A proof counts no rows, so max_flips can only be 0 here. Give 0, or limit the share with max_rate."
        )
    unchecked = [key for key in _ONLY_IN_AUDITS if any(getattr(limits, key, None) is not None for limits in every)]
    notices = [Notice("unchecked-limit", f"A proof does not check {key}. An audit does.") for key in unchecked]
    by_attribute = {name: own.model_dump(include=_SHARED) for name, own in spec.limits.items()}
    return GateSpec.model_validate(spec.model_dump(include={*_SHARED, "accept"}) | {"limits": by_attribute}), notices


def proof_gate(spec: GateSpec, max_gap: float | None, proof: Proof, doubts: list[DoubtRecord]) -> Gate | None:
    """None without limits. No check passes while a doubt stands."""
    protected = proof["protected"]
    limits = limits_of(protected, spec)
    checks = list(_checks(proof, protected, limits.max_flips, max_gap, limits.max_rate))
    for name, own in spec.limits.items() if len(protected) > 1 else []:
        # What holds for all twins holds for one attribute's. What fails may fail for another attribute's sake.
        for check in _checks(proof, [name], own.max_flips, None, own.max_rate):
            if check["verdict"] != "passed":
                check["verdict"] = "undecided"
                check["reason"] = _ONLY_TOGETHER
            checks.append(check)
    if not checks:
        return None
    doubt = next((record["reason"] for record in doubts if not record["accepted"]), None)
    for check in checks:
        if doubt is not None and check["verdict"] == "passed":
            check["verdict"] = "undecided"
    return {"verdict": worst_verdict(checks), "doubt": doubt, "checks": checks}


def _checks(
    proof: Proof, protected: list[str], max_flips: int | None, max_gap: float | None, max_rate: float | None
) -> Iterator[GateCheck]:
    if max_flips is not None:
        verdict = _BY_VERDICT[proof["verdict"]]
        yield GateCheck(
            protected=protected, check="max_flips", limit=0, value=None, verdict=verdict, proof=proof["verdict"]
        )
    if max_gap is not None:
        yield _at_most(proof, protected, "max_gap", max_gap, proof["gap"]["found"], proof["gap"]["bound"])
    if max_rate is not None:
        yield _at_most(proof, protected, "max_rate", max_rate, proof["rate"]["lower"], proof["rate"]["upper"])


def _at_most(proof: Proof, protected: list[str], kind: LimitKind, limit: float, low: float, high: float) -> GateCheck:
    return GateCheck(
        protected=protected,
        check=kind,
        limit=limit,
        value=None,
        interval=[low, high],
        verdict=verdict_at_most([low, high], limit),
        proof=proof["verdict"],
    )
