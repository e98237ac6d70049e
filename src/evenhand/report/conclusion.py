"""A result's answer in one line, which heads every output."""

from __future__ import annotations

from typing import Literal, NamedTuple

from evenhand.notices import Weight, meaning_of
from evenhand.report import explanations, recommending
from evenhand.report.answers import blind_names
from evenhand.report.deciding import tolerance
from evenhand.report.doubting import standing
from evenhand.report.formats import joined
from evenhand.summary.audit import FLIP_LIMITS, Entry, Gate
from evenhand.summary.whole import Summary

Tone = Literal["good", "caution", "bad"]


class Conclusion(NamedTuple):
    tone: Tone
    title: str


_INCONCLUSIVE = Conclusion("caution", "No flip was found, but this test is not conclusive")


def conclusion(summary: Summary) -> Conclusion:
    match summary["command"]:
        case "audit":
            gate = summary["gate"]
            return _of_audit(summary) if gate is None else _of_gate(gate, summary)
        case "search":
            return _of_search(summary)
        case "repair":
            return _of_repair(summary)
        case "explain":
            return _of_explanation(summary)
        case "prove":
            gate = summary["gate"]
            return _of_proof(summary) if gate is None else _of_gate(gate, summary)


def _heaviest_warning(summary: Summary) -> Weight:
    return max((meaning_of(warning["code"]).weight for warning in summary["warnings"]), default=Weight.ROUTINE)


def _of_gate(gate: Gate, summary: Summary) -> Conclusion:
    match gate["verdict"]:
        case "failed":
            return Conclusion("bad", f"Gate failed: {_what_failed(gate)}")
        case "undecided":
            return Conclusion("caution", "Gate undecided: this test cannot settle it")
        case "passed":
            return _of_passed_gate(gate, summary)


def _what_failed(gate: Gate) -> str:
    failed = {check["check"] for check in gate["checks"] if check["verdict"] == "failed"}
    causes = []
    if failed.intersection(FLIP_LIMITS):
        causes.append("too many decisions change")
    elif "max_indirect_rate" in failed:
        causes.append("too many decisions change once the proxies move too")
    if "max_gap" in failed:
        causes.append("twins' scores can lie too far apart")
    if "min_impact_ratio" in failed:
        causes.append("an impact ratio is too low")
    return ", and ".join(causes)


def _of_passed_gate(gate: Gate, summary: Summary) -> Conclusion:
    other_checks = [check for check in gate["checks"] if check["check"] not in FLIP_LIMITS]
    judged_otherwise = {name for check in other_checks for name in check["protected"]}
    unjudged = [name for name in blind_names(summary) if name not in judged_otherwise]
    if "proof" in summary and summary["proof"]["method"] == "not-given":
        unjudged = summary["proof"]["protected"]
    if unjudged:
        return Conclusion("caution", f"Gate passed, but the direct test cannot apply to {joined(unjudged, 'or')}")
    # Before there were doubts, a gate could pass in spite of a warning that its twins were incomplete.
    was_not_reviewed = "doubts" not in summary and _heaviest_warning(summary) >= Weight.INCONCLUSIVE
    tone: Tone = "caution" if summary.get("doubts") or was_not_reviewed else "good"
    return Conclusion(tone, f"Gate passed: {'every limit is met' if other_checks else 'few enough decisions change'}")


def _of_audit(summary: Summary) -> Conclusion:
    entries = summary["attributes"]
    flipping = [entry["protected"] for entry in entries if entry["rows"]["flipped"]]
    if flipping:
        alone = [protected[0] for protected in flipping if len(protected) == 1]
        cause = joined(alone, "or") if alone else f"{joined(flipping[0])} together"
        return Conclusion("bad", f"Yes: {cause} can change this model's {_what_changes(summary)}")
    names = joined(list(summary["definition"]), "or")
    search_found_some = "search" in summary and summary["search"]["findings"] > 0
    if search_found_some or any(entry["domain"]["flipped"] for entry in entries if "domain" in entry):
        return Conclusion(
            "caution", f"No real row flips, but {names} changes the {_what_changes(summary)} for generated ones"
        )
    if unseen := blind_names(summary, "no-input"):
        return Conclusion("caution", f"The direct test cannot apply: the model never sees {joined(unseen, 'or')}")
    if by_proxy := [entry["protected"][0] for entry in entries if _flips_indirectly(entry)]:
        return Conclusion(
            "caution", f"No row flips with {joined(by_proxy, 'or')} alone, but some do once the proxies move too"
        )
    if standing(summary) or _heaviest_warning(summary) >= Weight.INCONCLUSIVE:
        return _INCONCLUSIVE
    if "tolerance" in summary["decision"]:
        return Conclusion("good", f"No output changed by more than {tolerance(summary['decision'])} with {names}")
    return Conclusion("good", f"No decision changed with {names}")


def _flips_indirectly(entry: Entry) -> bool:
    return "indirect" in entry and entry["indirect"]["flipped"] > 0 and not entry["indirect"]["within_floor"]


def _what_changes(summary: Summary) -> str:
    decision = summary["decision"]
    return f"output by more than {tolerance(decision)}" if "tolerance" in decision else "decision"


def _of_search(summary: Summary) -> Conclusion:
    if not summary["search"]["findings"]:
        return _INCONCLUSIVE
    names = joined(list(summary["definition"]), "or")
    return Conclusion("bad", f"Yes: {names} can change this model's {_what_changes(summary)}")


def _of_proof(summary: Summary) -> Conclusion:
    proof = summary["proof"]
    names = joined(proof["protected"], "or")
    if proof["verdict"] == "exists":
        return Conclusion("bad", f"Yes: {names} can change this model's {_what_changes(summary)}")
    if proof["verdict"] == "unknown":
        return Conclusion("caution", "No flip was found, but one is not ruled out")
    if proof["method"] == "not-given":
        return Conclusion("caution", f"The direct test cannot apply: the model never sees {names}")
    if standing(summary):
        return Conclusion("caution", f"No row of the domain flips with {names}, but a doubt stands")
    return Conclusion("good", f"Proven: no row of the domain flips with {names}")


def _of_repair(summary: Summary) -> Conclusion:
    chosen = recommending.recommended(summary)
    if chosen is None:
        return Conclusion("caution", "No repair is recommended")
    title = f"Recommended repair: {chosen['method']}"
    if (reservation := recommending.reservation(chosen, summary)) is not None:
        return Conclusion("caution", f"{title}, but {reservation}")
    return Conclusion("good", title)


def _of_explanation(summary: Summary) -> Conclusion:
    """Never good news, since one person's twins say nothing about the model's fairness."""
    if "person" not in summary:
        return Conclusion("caution", "The neurons behind this model's flips")
    person = summary["person"]
    what = f"row {person['id']}'s {_what_changes(summary)}"
    if person["flipped"]:
        return Conclusion("bad", f"Yes: {explanations.cause(summary)} changes {what}")
    if not person["twins"]:
        return Conclusion("caution", f"Row {person['id']} has no twin to compare with")
    names = joined(list(summary["definition"]), "or")
    if any(twin["differs"] for found in person.get("indirect", []) for twin in found["twins"]):
        return Conclusion("caution", f"Row {person['id']} flips only once the proxies of {names} move too")
    return Conclusion("caution", f"No twin with another {names} changes {what}")
