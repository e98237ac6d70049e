"""A proof in words. Bounds are rounded outwards, so that what is printed still holds."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from evenhand.notices import counted
from evenhand.report import deciding, wording
from evenhand.report.answers import Answer
from evenhand.report.formats import amount, joined, percent, printable
from evenhand.summary.basics import Example
from evenhand.summary.proof import Gap, GapUnit, Proof, RateBounds
from evenhand.summary.provenance import ColumnDomain, Decision
from evenhand.summary.whole import Summary

_UNITS: dict[GapUnit, str] = {
    "log-odds": "in log-odds",
    "probability": "in probability",
    "output": "in the model's output",
    "log of the output": "in the logarithm of the output",
    "log of 1 + the output": "in the logarithm of 1 + the output",
    "root of the output": "in the square root of the output",
}
_DIGITS = 4
_SAME_RATE = 1e-8  # bounds that differ by this share of themselves have met
_MOST_LEVELS_LISTED = 8
_NOT_FAIRNESS = "That does not make it fair: other columns can stand in for {}. An audit shows the outcomes by group."


def down(value: float, digits: int = _DIGITS) -> str:
    return f"{Context(digits, ROUND_FLOOR).create_decimal(repr(value)).normalize():,f}"


def up(value: float, digits: int = _DIGITS) -> str:
    return f"{Context(digits, ROUND_CEILING).create_decimal(repr(value)).normalize():,f}"


def shares_between(lower: float, upper: float, digits: int = 3) -> str:
    low, high = (float(Decimal(repr(share)) * 100) for share in (lower, upper))
    return f"{down(low, digits)}% and {up(high, digits)}%"


def answers(summary: Summary) -> list[Answer]:
    """Whether any row flips, the gap, and the rate."""
    proof = summary["proof"]
    protected = proof["protected"]
    names = joined(protected, "or")
    decision = summary["decision"]
    if proof["method"] != "bounds":
        how = "is never given" if proof["method"] == "not-given" else "overwrites"
        headline = f"No row can flip: the model {how} {joined(protected)}, and all that is linked to it."
        return [Answer(protected, headline, [_NOT_FAIRNESS.format(names)])]
    found = [Answer(protected, *_on_flips(proof, decision)), Answer(protected, *_on_gap(proof["gap"], decision))]
    return found if proof["verdict"] == "none" else [*found, Answer(protected, *_on_rate(proof["rate"]))]


def _on_flips(proof: Proof, decision: Decision) -> tuple[str, list[str]]:
    names = joined(proof["protected"], "or")
    outcome = deciding.other_outcome(decision)
    match proof["verdict"]:
        case "exists":
            headline = f"Some row would get {outcome} with a different {names}. The model itself confirms it."
            return headline, [_pair(proof["witness"], decision)] if "witness" in proof else []
        case "none":
            return f"No row of the domain would get {outcome} with a different {names}.", [_NOT_FAIRNESS.format(names)]
        case "unknown":
            cause = "More time may settle it."
            if proof["ending"] == "finished":
                cause = "More time would not settle it: some rows lie too near a cut-off for the bounds to tell."
            return f"No flip was found with a different {names}, but one is not ruled out.", [cause]


def _pair(example: Example, decision: Decision) -> str:
    whose = "A generated row" if example["id"] is None else f"Row {printable(example['id'])}"
    return f"{whose}: {wording.change(example, decision)}"


def _on_gap(gap: Gap, decision: Decision) -> tuple[str, list[str]]:
    unit = _UNITS[gap["unit"]]
    if not gap["bound"]:
        return "Every row has exactly the score of its twins.", []
    if gap["exact"]:
        headline = f"The largest gap between a row and its twin is {amount(gap['found'])} {unit}, exact but for rounding."
    else:
        headline = f"The largest gap between a row and its twin is between {down(gap['found'])} and {up(gap['bound'])} {unit}."
    details = [_whom_it_protects(gap)]
    if "witness" in gap:
        details.append(f"The largest found. {_pair(gap['witness'], decision)}")
    if "real" in gap and gap["real"]["largest"] < gap["found"]:
        real = gap["real"]
        details.append(f"The largest among {counted(real['rows'], 'real row')} is {amount(real['largest'])}.")
    return headline, details


def _whom_it_protects(gap: Gap) -> str:
    ranges = _merged(gap["at_risk"])
    is_probability = gap["unit"] in ("log-odds", "probability")
    if is_probability and ranges == [("0", "1")]:
        return "A gap that large could take almost any score across a cut-off, so this bound protects nobody."
    between = joined([f"between {low} and {high}" for low, high in ranges], "or")
    sentence = f"So only someone whose score lies {between} can flip. Nobody else can."
    if "real" in gap:
        sentence += f" That protects {gap['real']['protected']:,} of {counted(gap['real']['rows'], 'real row')}."
    return sentence


def _merged(ranges: list[list[float]]) -> list[tuple[str, str]]:
    merged: list[list[float]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(high, merged[-1][1])
        else:
            merged.append([low, high])
    return [(down(low if abs(low) >= 10.0**-_DIGITS else min(low, 0.0)), up(high)) for low, high in merged]


def _on_rate(rate: RateBounds) -> tuple[str, list[str]]:
    lower = rate["lower"]
    upper = rate["upper"]
    if not upper:
        return "None of an audit's uniform rows can flip.", [
            "They never hold a missing number, a real number's last digits, or a protected value that no twin gets."
        ]
    population = "The domain counts every combination of values alike, so this is no rate among real people."
    if upper - lower <= _SAME_RATE * upper:
        share = percent(upper) if upper >= 0.0001 else f"About 1 in {round(1 / upper):,}"
        return f"{share} of the domain's rows flip. The bounds have met.", [population]
    return f"Between {shares_between(lower, upper)} of the domain's rows flip.", [population]


def effort(proof: Proof) -> Iterator[str]:
    if proof["method"] == "bounds":
        ending = {"finished": "until none was left to split", "time": "until the time was up"}
        stop = ending.get(proof["ending"], "until the run was interrupted")
        yield f"{counted(proof['boxes'], 'box', 'boxes')} of the domain bounded in {proof['seconds']:.1f} s, {stop}."


def milestone_table(proof: Proof) -> list[list[str]]:
    lines = [["Seconds", "The rate is between", "The gap is between"]]
    for at in proof["milestones"]:
        gap = f"{down(at['found'])} and {up(at['bound'])}"
        lines.append([f"{at['seconds']:.1f}", shares_between(at["lower"], at["upper"]), gap])
    return lines


def domain_table(summary: Summary) -> list[list[str]]:
    """The model's inputs, as far as the result gives their values."""
    inputs = [str(name) for name in summary["model"]["inputs"]]
    listed = [[name, _values(summary["columns"].get(name))] for name in inputs]
    return [["Column", "Values covered"], *(line for line in listed if line[1])]


def _values(domain: ColumnDomain | None) -> str:
    if domain is not None and "min" in domain:
        kind = "whole numbers" if domain["type"] == "integer" else "numbers"
        return f"{kind} from {printable(domain['min'])} to {printable(domain['max'])}"
    values = [printable(value) for value in ([] if domain is None else domain.get("values", []))]
    return ", ".join(values) if len(values) <= _MOST_LEVELS_LISTED else f"{len(values):,} categories"
