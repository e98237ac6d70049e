"""The words of `evenhand explain`."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.report import deciding, indirect
from evenhand.report.formats import joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.explanations import Answer, Person, PersonsIndirectTwins, PersonsTwin
from evenhand.summary.provenance import Decision
from evenhand.summary.whole import Summary

_SHOWN_TWINS = 20
_WHY_NO_INDIRECT_TWIN = {
    "no_counterpart": "no other group has people with much the same held columns",
    "small_group": "its group, or every other one, has too few rows",
    "no_group": "its group is not known",
}


def person(summary: Summary) -> Iterator[str]:
    if "person" not in summary:
        return
    explained = summary["person"]
    twins = explained["twins"]
    differing = [twin for twin in twins if twin["differs"]]
    varied = [name for name in explained["row"] if any(name in twin["changed"] for twin in twins)]
    shown = twins if len(twins) <= _SHOWN_TWINS else (differing or twins)[:_SHOWN_TWINS]
    yield from map(wrapped, _answer(explained, differing, summary["decision"]))
    yield ""
    yield from table(_twin_table(explained, shown, varied, summary["decision"]))
    if len(shown) < len(twins):
        yield f"  --json lists all {len(twins):,} twins."
    yield ""
    unchanged = [f"{name} {printable(value)}" for name, value in explained["row"].items() if name not in varied]
    yield wrapped(f"The same in all: {', '.join(unchanged)}")
    for of_attribute in explained.get("indirect", []):
        yield ""
        yield from _indirect_twins(explained, of_attribute, summary["decision"])


def _indirect_twins(explained: Person, found: PersonsIndirectTwins, decision: Decision) -> Iterator[str]:
    name = found["protected"]
    twins = found["twins"]
    if "left_out" in found:
        yield wrapped(f"This row has no indirect twin for {name}: {_WHY_NO_INDIRECT_TWIN[found['left_out']]}.")
        return
    differing = sum(twin["differs"] for twin in twins)
    if len(twins) == 1:
        outcome = f"Its indirect twin gets {deciding.name(decision, twins[0]['decision'])}."
    else:
        how_many = differing or "none"
        outcome = f"Of its {len(twins)} indirect twins, {how_many} would get {deciding.other_outcome(decision)}."
    yield wrapped(
        f"Indirect: with another {name}, and {joined(found['shifts'])} where this person would stand in that group. "
        f"{outcome} {indirect.CAVEAT}"
    )
    yield ""
    shown = [name, *found["shifts"], *(column for twin in twins for column in twin["changed"])]
    varied = [column for column in dict.fromkeys(shown) if column in explained["row"]]
    yield from table(_twin_table(explained, twins, varied, decision, "Indirect twin"))


def _answer(explained: Person, differing: list[PersonsTwin], decision: Decision) -> Iterator[str]:
    is_priced = "tolerance" in decision
    with_score = "" if explained["score"] is None or is_priced else f", with a score of {_score(explained, decision)}"
    yield f"Row {explained['id']} gets {deciding.name(decision, explained['decision'])}{with_score}."
    count = len(explained["twins"])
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
    if count > 1:
        yield f"In all, {len(differing):,} of its {count:,} twins get {deciding.other_outcome(decision)}."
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
        lines.append([title, *cells, *outcome(twin), "differs" if twin["differs"] else ""])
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
    return printable(answer["score"]) if "top" in decision else f"{answer['score']:.3f}"


def neurons(summary: Summary) -> Iterator[str]:
    if "neurons" not in summary:
        return
    traced = summary["neurons"]
    yield wrapped(
        f"Twins part most in hidden layer {traced['layer']}, by the votes of {max(traced['votes']):,} of "
        f"{traced['chosen_on']:,} findings. Its neurons were chosen on those, and judged on {traced['judged_on']:,} "
        "others."
    )
    effects = [
        (effect["neuron"], f"{effect['acd']:+.3f}", f"{effect['held_out_acd']:+.3f}")
        for effect in traced["raising"] + traced["lowering"]
    ]
    if not effects:
        yield wrapped("No neuron there changes the spread of scores at a cost of under 5 points of accuracy.")
        return
    yield from table([("Neuron", "Effect on the spread of scores (ACD)", "On the other findings"), *effects])
    for clamp in traced["mitigations"]:
        yield wrapped(
            f"With neuron {clamp['neuron']} clamped {clamp['clamp']}, twins fill {clamp['mean_bins']:.1f} score bins "
            f"instead of {traced['mean_bins']:.1f}, {percent(clamp['still_flip'])} of the findings still flip, and "
            f"accuracy goes from {percent(traced['accuracy'])} to {percent(clamp['accuracy'])}."
        )
