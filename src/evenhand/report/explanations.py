"""The words of `evenhand explain`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.report import deciding, indirect
from evenhand.report.formats import joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.basics import Row
from evenhand.summary.explanations import Answer, Neurons, Person, PersonsIndirectTwins, PersonsTwin
from evenhand.summary.provenance import Decision
from evenhand.summary.whole import Summary

TWINS = "This person beside their twins"
DIFFERS = "differs"

_SHOWN_TWINS = 20
_WHY_NO_INDIRECT_TWIN = {
    "no_counterpart": "no other group has people with much the same held columns",
    "small_group": "its group, or every other one, has too few rows",
    "no_group": "its group is not known",
}


class Part(NamedTuple):
    """Sentences, the table that they speak of, and notes on that."""

    title: str
    sentences: list[str]
    table: list[list[object]]  # with the header first; empty if there is none
    notes: list[str]


def lines(summary: Summary) -> Iterator[str]:
    paragraphs: list[Iterator[str]] = []
    for part in parts(summary):
        paragraphs += [map(wrapped, part.sentences), table(part.table), map(wrapped, part.notes)]
        if "person" in summary and part.title == TWINS:
            unchanged = [f"{name} {printable(value)}" for name, value in same_in_all(summary["person"]).items()]
            paragraphs.append(iter([wrapped(f"The same in all: {', '.join(unchanged)}")]))
    yield "\n\n".join(filter(None, map("\n".join, paragraphs)))


def parts(summary: Summary) -> list[Part]:
    listed = []
    if "person" in summary:
        explained = summary["person"]
        listed.append(_twins(explained, summary["decision"]))
        listed += [_indirect_twins(explained, found, summary["decision"]) for found in explained.get("indirect", [])]
    if "neurons" in summary:
        listed.append(_neurons(summary["neurons"]))
    return listed


def cause(summary: Summary) -> str:
    """Each attribute that flips the person by itself; failing that, those of the nearest twin that differs."""
    differing = [twin for twin in summary["person"]["twins"] if twin["differs"]]
    causes = [[name for name in summary["definition"] if name in twin["changed"]] for twin in differing]
    if alone := [name for name in summary["definition"] if [name] in causes]:
        return joined(alone, "or")
    return f"changing {joined(causes[0])} together"


def same_in_all(explained: Person) -> Row:
    varied = {name for twin in explained["twins"] for name in twin["changed"]}
    return {name: value for name, value in explained["row"].items() if name not in varied}


def _twins(explained: Person, decision: Decision) -> Part:
    twins = explained["twins"]
    differing = [twin for twin in twins if twin["differs"]]
    unchanged = same_in_all(explained)
    varied = [name for name in explained["row"] if name not in unchanged]
    shown = twins if len(twins) <= _SHOWN_TWINS else (differing or twins)[:_SHOWN_TWINS]
    notes = [f"These are {len(shown)} of {len(twins):,} twins. --json lists all."] if len(shown) < len(twins) else []
    return Part(
        TWINS, list(_answer(explained, differing, decision)), _twin_table(explained, shown, varied, decision), notes
    )


def _indirect_twins(explained: Person, found: PersonsIndirectTwins, decision: Decision) -> Part:
    name = found["protected"]
    twins = found["twins"]
    title = f"Indirect twins for {name}"
    if "left_out" in found:
        why = _WHY_NO_INDIRECT_TWIN[found["left_out"]]
        return Part(title, [f"This row has no indirect twin for {name}: {why}."], [], [])
    differing = sum(twin["differs"] for twin in twins)
    if len(twins) == 1:
        outcome = f"Its indirect twin gets {deciding.name(decision, twins[0]['decision'])}."
    else:
        how_many = differing or "none"
        outcome = f"Of its {len(twins)} indirect twins, {how_many} would get {deciding.other_outcome(decision)}."
    sentence = (
        f"Indirect: with another {name}, and {joined(found['shifts'])} where this person would stand in that group. "
        f"{outcome} {indirect.CAVEAT}"
    )
    shown = [name, *found["shifts"], *(column for twin in twins for column in twin["changed"])]
    varied = [column for column in dict.fromkeys(shown) if column in explained["row"]]
    return Part(title, [sentence], _twin_table(explained, twins, varied, decision, "Indirect twin"), [])


def _answer(explained: Person, differing: list[PersonsTwin], decision: Decision) -> Iterator[str]:
    is_priced = "tolerance" in decision
    with_score = "" if explained["score"] is None or is_priced else f", with a score of {_score(explained, decision)}"
    yield f"Row {explained['id']} gets {deciding.name(decision, explained['decision'])}{with_score}."
    count = len(explained["twins"])
    if not count:
        yield "It has no twin to compare with."
        return
    if not differing:
        same = f"an output within {deciding.tolerance(decision)} of that" if is_priced else "the same decision"
        yield f"Its twin gets {same}." if count == 1 else f"All {count:,} of its twins get {same}."
        return
    nearest = differing[0]
    changes = [
        f"{name} {printable(value)} instead of {printable(explained['row'][name])}"
        for name, value in nearest["changed"].items()
    ]
    yield f"With {joined(changes)}, and all else equal, it would get {deciding.name(decision, nearest['decision'])}."
    if len(differing) == count > 1:
        yield f"All {count:,} of its twins get {deciding.other_outcome(decision)}."
    elif count > 1:
        verb = "gets" if len(differing) == 1 else "get"
        yield f"In all, {len(differing):,} of its {count:,} twins {verb} {deciding.other_outcome(decision)}."
    elif is_priced:
        yield f"That is {deciding.other_outcome(decision)}."


def _twin_table(
    explained: Person, twins: list[PersonsTwin], varied: list[str], decision: Decision, title: str = "Twin"
) -> list[list[object]]:
    row = explained["row"]
    is_priced = "tolerance" in decision

    def outcome(answer: Answer) -> list[str]:
        beside = _change(explained, answer) if is_priced else _score(answer, decision)
        return [deciding.name(decision, answer["decision"]), beside]

    lines: list[list[object]] = [
        ["", *varied, *(["Output", "Change"] if is_priced else ["Decision", "Score"]), ""],
        ["This row", *(row[name] for name in varied), *outcome(explained), ""],
    ]
    for twin in twins:
        cells = [twin["changed"].get(name, row[name]) for name in varied]
        lines.append([title, *cells, *outcome(twin), DIFFERS if twin["differs"] else ""])
    return lines


def _change(own: Answer, twin: Answer) -> str:
    if twin is own:
        return ""
    change = twin["decision"] - own["decision"]
    share = f" ({deciding.signed_share(change / abs(own['decision']))})" if own["decision"] else ""
    return deciding.signed_amount(change) + share


def _score(answer: Answer, decision: Decision) -> str:
    """Under `top`, with as many digits as the cut-off, which often lies where scores crowd together."""
    if answer["score"] is None:
        return ""
    return printable(answer["score"]) if "top" in decision else deciding.score(decision, answer["score"], decimals=3)


def _neurons(traced: Neurons) -> Part:
    sentence = (
        f"Twins part most in hidden layer {traced['layer']}, by the votes of {max(traced['votes']):,} of "
        f"{traced['chosen_on']:,} findings. Its neurons were chosen on those, and judged on {traced['judged_on']:,} "
        "others."
    )
    effects: list[list[object]] = [
        [effect["neuron"], f"{effect['acd']:+.3f}", f"{effect['held_out_acd']:+.3f}"]
        for effect in traced["raising"] + traced["lowering"]
    ]
    if not effects:
        none = "No neuron there changes the spread of scores at a cost of under 5 points of accuracy."
        return Part("Neurons", [sentence, none], [], [])
    clamps = [
        f"With neuron {clamp['neuron']} clamped {clamp['clamp']}, twins fill {clamp['mean_bins']:.1f} score bins "
        f"instead of {traced['mean_bins']:.1f}, {percent(clamp['still_flip'])} of the findings still flip, and "
        f"accuracy goes from {percent(traced['accuracy'])} to {percent(clamp['accuracy'])}."
        for clamp in traced["mitigations"]
    ]
    header: list[object] = ["Neuron", "Effect on the spread of scores (ACD)", "On the other findings"]
    return Part("Neurons", [sentence], [header, *effects], clamps)
