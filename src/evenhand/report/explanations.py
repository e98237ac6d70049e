"""The words of `evenhand explain`."""

from __future__ import annotations

from collections.abc import Iterator

from evenhand.report.formats import joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary import Answer, Person, PersonsTwin, Summary

_SHOWN_TWINS = 20


def person(summary: Summary) -> Iterator[str]:
    if "person" not in summary:
        return
    explained = summary["person"]
    twins = explained["twins"]
    differing = [twin for twin in twins if twin["differs"]]
    varied = [name for name in explained["row"] if any(name in twin["changed"] for twin in twins)]
    shown = twins if len(twins) <= _SHOWN_TWINS else (differing or twins)[:_SHOWN_TWINS]
    yield from map(wrapped, _answer(explained, differing))
    yield ""
    yield from table(_twin_table(explained, shown, varied))
    if len(shown) < len(twins):
        yield f"  --json lists all {len(twins):,} twins."
    yield ""
    unchanged = [f"{name} {printable(value)}" for name, value in explained["row"].items() if name not in varied]
    yield wrapped(f"The same in all: {', '.join(unchanged)}")


def _answer(explained: Person, differing: list[PersonsTwin]) -> Iterator[str]:
    with_score = "" if explained["score"] is None else f", with a score of {_score(explained)}"
    yield f"Row {explained['id']} gets {printable(explained['decision'])}{with_score}."
    if not differing:
        yield f"All {len(explained['twins']):,} of its twins get the same decision."
        return
    nearest = differing[0]
    changes = [
        f"{name} {printable(value)} instead of {printable(explained['row'][name])}"
        for name, value in nearest["changed"].items()
    ]
    yield f"With {joined(changes)}, and all else equal, it would get {printable(nearest['decision'])}."
    yield f"In all, {len(differing):,} of its {len(explained['twins']):,} twins get another decision."


def _twin_table(explained: Person, twins: list[PersonsTwin], varied: list[str]) -> list[list[object]]:
    row = explained["row"]
    lines: list[list[object]] = [
        ["", *varied, "Decision", "Score", ""],
        ["This row", *(row[name] for name in varied), explained["decision"], _score(explained), ""],
    ]
    for twin in twins:
        cells = [twin["changed"].get(name, row[name]) for name in varied]
        lines.append(["Twin", *cells, twin["decision"], _score(twin), "differs" if twin["differs"] else ""])
    return lines


def _score(answer: Answer) -> str:
    return "" if answer["score"] is None else f"{answer['score']:.3f}"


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
