"""The words of `evenhand explain`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evenhand.report.layout import table, wrapped
from evenhand.report.wording import joined, percent, printable

_SHOWN_TWINS = 20


def person(summary: dict[str, Any]) -> Iterator[str]:
    if "person" not in summary:
        return
    one = summary["person"]
    differing = [twin for twin in one["twins"] if twin["differs"]]
    score = "" if one["score"] is None else f", with a score of {one['score']:.3f}"
    yield wrapped(f"Row {one['id']} gets {printable(one['decision'])}{score}.")
    if differing:
        changes = [
            f"{name} {printable(value)} instead of {printable(one['row'][name])}"
            for name, value in differing[0]["changed"].items()
        ]
        yield wrapped(
            f"With {joined(changes)}, and all else equal, it would get {printable(differing[0]['decision'])}."
        )
        yield wrapped(f"In all, {len(differing):,} of its {len(one['twins']):,} twins get another decision.")
    else:
        yield wrapped(f"All {len(one['twins']):,} of its twins get the same decision.")
    names = [name for name in one["row"] if any(name in twin["changed"] for twin in one["twins"])]
    shown = one["twins"] if len(one["twins"]) <= _SHOWN_TWINS else (differing or one["twins"])[:_SHOWN_TWINS]

    def line(title: str, entry: dict[str, Any]) -> list[Any]:
        values = one["row"] | entry.get("changed", {})
        score = "" if entry["score"] is None else f"{entry['score']:.3f}"
        return [title, *(values[name] for name in names), entry["decision"], score, "differs" * entry.get("differs", 0)]

    yield ""
    yield from table(
        [["", *names, "Decision", "Score", ""], line("This row", one), *(line("Twin", twin) for twin in shown)]
    )
    if len(shown) < len(one["twins"]):
        yield f"  --json lists all {len(one['twins']):,} twins."
    yield ""
    yield wrapped(
        "The same in all: "
        + ", ".join(f"{name} {printable(value)}" for name, value in one["row"].items() if name not in names)
    )


def neurons(summary: dict[str, Any]) -> Iterator[str]:
    if "neurons" not in summary:
        return
    found = summary["neurons"]
    yield wrapped(
        f"Twins part most in hidden layer {found['layer']}, by the votes of {max(found['votes']):,} of "
        f"{found['chosen_on']:,} findings. Its neurons were chosen on those, and judged on {found['judged_on']:,} "
        "others."
    )
    effects = [
        (each["neuron"], f"{each['acd']:+.3f}", f"{each['held_out_acd']:+.3f}")
        for each in found["raising"] + found["lowering"]
    ]
    if not effects:
        yield wrapped("No neuron there changes the spread of scores at a cost of under 5 points of accuracy.")
        return
    yield from table([("Neuron", "Effect on the spread of scores (ACD)", "On the other findings"), *effects])
    for each in found["mitigations"]:
        yield wrapped(
            f"With neuron {each['neuron']} clamped {each['clamp']}, twins fill {each['mean_bins']:.1f} score bins "
            f"instead of {found['mean_bins']:.1f}, {percent(each['still_flip'])} of the findings still flip, and "
            f"accuracy goes from {percent(found['accuracy'])} to {percent(each['accuracy'])}."
        )
