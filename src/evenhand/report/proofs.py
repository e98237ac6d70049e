"""A proof in words. Bounds are rounded outwards, so that what is printed still holds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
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
_ALL_DIGITS = 17
_STEPS = 10**_DIGITS  # in which a probability is given
_OUTWARDS = (ROUND_FLOOR, ROUND_CEILING)
_TINY = Decimal("1e-12")  # a smaller number is written with an exponent
_SAME_RATE = 1e-8  # bounds that differ by this share of themselves have met
_MOST_LEVELS_LISTED = 8
_NOT_FAIRNESS = "That does not make it fair: other columns can stand in for {}. An audit shows the outcomes by group."


def _outwards(bounds: Sequence[float | None], digits: int = _DIGITS, scale: int = 1) -> list[Decimal]:
    exact = (Decimal(repr(float(bound or 0))) * scale for bound in bounds)
    return [Context(digits, way).create_decimal(end) for end, way in zip(exact, _OUTWARDS, strict=True)]


def _written(ends: list[Decimal]) -> list[str]:
    is_plain = (not end or _TINY <= abs(end) <= 1 / _TINY for end in ends)
    return [format(end.normalize(), ",f" if plain else "e") for end, plain in zip(ends, is_plain, strict=True)]


def _between(low: float, high: float) -> str:
    return " and ".join(_written(_outwards([low, high])))


def _shares_between(lower: float, upper: float) -> str:
    return "{}% and {}%".format(*_written(_outwards([lower, upper], _DIGITS - 1, scale=100)))


def bounds_beside(bounds: Sequence[float | None], limit: float, scale: int = 1) -> list[str]:
    """With as many digits as it takes to show on which side of the limit each lies."""
    edge = Decimal(repr(float(limit))) * scale
    sides = [end > edge for end in _outwards(bounds, _ALL_DIGITS, scale)]
    candidates = (_outwards(bounds, digits, scale) for digits in range(_DIGITS, _ALL_DIGITS + 1))
    return _written(next(ends for ends in candidates if [end > edge for end in ends] == sides))


def answers(summary: Summary) -> list[Answer]:
    """Whether any row flips, the gap, and the rate."""
    proof = summary["proof"]
    protected = proof["protected"]
    names = joined(protected, "or")
    decision = summary["decision"]
    if proof["method"] != "bounds":
        how = "is never given" if proof["method"] == "not-given" else "overwrites"
        headline = f"No row can flip: the model {how} {joined(protected)}, and all that is linked to it."
        return [Answer("none", headline, [_NOT_FAIRNESS.format(names)])]
    gap = proof["gap"]
    on_flips = Answer(proof["verdict"], *_on_flips(proof, decision))
    on_gap = Answer(amount(gap["found"]) if gap["exact"] else _at_most(gap["bound"]), *_on_gap(gap, decision))
    if proof["verdict"] == "none":
        return [on_flips, on_gap]
    return [on_flips, on_gap, Answer(f"{_at_most(proof['rate']['upper'], scale=100)}%", *_on_rate(proof["rate"]))]


def _at_most(bound: float, scale: int = 1) -> str:
    return f"\u2264 {_written(_outwards([bound, bound], digits=2, scale=scale))[1]}"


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
        headline = (
            f"The largest gap between a row and its twin is {amount(gap['found'])} {unit}, exact but for rounding."
        )
    else:
        headline = (
            f"The largest gap between a row and its twin is between {_between(gap['found'], gap['bound'])} {unit}."
        )
    details = [_whom_it_protects(gap)] if gap["at_risk"] else []
    if "witness" in gap:
        details.append(_pair(gap["witness"], decision))
    if "real" in gap and gap["real"]["largest"] < gap["found"]:
        real = gap["real"]
        details.append(f"The largest among {counted(real['rows'], 'real row')} is {amount(real['largest'])}.")
    return headline, details


def _whom_it_protects(gap: Gap) -> str:
    ranges = _merged(gap["at_risk"])
    if gap["unit"] in ("log-odds", "probability"):
        ranges = [[math.floor(low * _STEPS) / _STEPS, math.ceil(high * _STEPS) / _STEPS] for low, high in ranges]
        if ranges == [[0, 1]]:
            return (
                "A gap that large could take almost any score across a cut-off, so this bound protects hardly anybody."
            )
    between = joined([f"between {_between(low, high)}" for low, high in ranges], "or")
    sentence = f"So nobody in the domain can flip unless their score lies {between}."
    if "real" in gap:
        sentence += f" That protects {gap['real']['protected']:,} of {counted(gap['real']['rows'], 'real row')}."
    return sentence


def _merged(ranges: list[list[float]]) -> list[list[float]]:
    merged: list[list[float]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(high, merged[-1][1])
        else:
            merged.append([low, high])
    return merged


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
    sampled = "An audit's sampled interval is often narrower, but is not certain."
    return f"Between {_shares_between(lower, upper)} of the domain's rows flip.", [f"{population} {sampled}"]


def effort(proof: Proof) -> Iterator[str]:
    if proof["method"] == "bounds":
        ending = {"finished": "until none was left to split", "time": "until the time was up"}
        stop = ending.get(proof["ending"], "until the run was interrupted")
        yield f"{counted(proof['boxes'], 'box', 'boxes')} of the domain bounded in {proof['seconds']:.1f} s, {stop}."


def milestone_table(proof: Proof) -> list[list[str]]:
    lines = [["Seconds", "The rate is between", "The gap is between"]]
    for at in proof["milestones"]:
        lines.append(
            [f"{at['seconds']:.1f}", _shares_between(at["lower"], at["upper"]), _between(at["found"], at["bound"])]
        )
    return lines


def domain_table(summary: Summary) -> list[list[str]]:
    """The model's inputs, as far as the result gives their values."""
    domains = summary["columns"].copy()
    for name, definition in summary["definition"].items():
        if definition["compare"] in ("every", "listed") and not summary["redacted"]:
            domains[name] = {"type": "category", "values": definition["values"]}
    listed = [[str(name), _values(domains.get(str(name)))] for name in summary["model"]["inputs"]]
    return [["Column", "Values covered"], *(line for line in listed if line[1])]


def _values(domain: ColumnDomain | None) -> str:
    if domain is not None and "min" in domain:
        kind = "whole numbers" if domain["type"] == "integer" else "numbers"
        return f"{kind} from {printable(domain['min'])} to {printable(domain['max'])}"
    values = [printable(value) for value in ([] if domain is None else domain.get("values", []))]
    return ", ".join(values) if len(values) <= _MOST_LEVELS_LISTED else f"{len(values):,} separate values"
