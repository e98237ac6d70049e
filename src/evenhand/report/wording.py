"""The plain sentences that the terminal, the report and the Markdown summary share."""

from __future__ import annotations

import re
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(value: Any) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal or break a document."""
    text = "(missing)" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def percent(share: float | None) -> str:
    if share is None:
        return "n/a"
    if 0 < share < 0.0001:
        return "<0.01%"
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def joined(names: list[str], word: str = "and") -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def interval(rate: dict[str, Any]) -> str:
    return f"{percent(rate['interval'][0])} to {percent(rate['interval'][1])}"


def count(rate: dict[str, Any]) -> str:
    return f"{rate['flipped']:,} of {rate['tested']:,}"


def headline(entry: dict[str, Any]) -> str:
    rows, names = entry["rows"], joined(entry["protected"], "or")
    if not rows["tested"]:
        return f"No row could be tested for {names}."
    if not rows["flipped"]:
        return (
            f"None of {rows['tested']:,} people would get another decision with a different {names}; "
            f"among people like them, the rate is at most {percent(rows['interval'][1])}."
        )
    return f"{count(rows)} people ({percent(rows['rate'])}) would get another decision with a different {names}."


def direction(entry: dict[str, Any], favourable: Any) -> str | None:
    """Who loses most, where a favourable label gives flips a direction."""
    groups = [group for group in entry.get("groups", []) if group.get("would_gain")]
    if not groups:
        return None
    worst = max(groups, key=lambda group: group["would_gain"] / (group["tested"] + 50))  # not a fluke of a tiny group
    return (
        f"It goes most against {worst['group']}: {worst['would_gain']:,} of {worst['tested']:,} "
        f"({percent(worst['would_gain'] / worst['tested'])}) would otherwise get {printable(favourable)}."
    )


def comparison(name: str, definition: dict[str, Any]) -> str:
    if definition["compare"] == "window":
        text = f"{name}: values within {definition['within']:g} of the row's own"
    else:
        values = [printable(value) for value in definition["values"]]
        shown = ", ".join(values) if len(values) <= 8 else f"{values[0]} to {values[-1]}"
        kind = {"every": "all", "listed": "the listed", "grid": "an even grid of"}[definition["compare"]]
        text = f"{name}: {kind} {len(values)} values ({shown})"
    return text + (f"; {joined(list(definition['links']))} changed with it" if "links" in definition else "")


def decision_rule(decision: dict[str, Any]) -> str:
    if decision["threshold"] is None:
        return "the model's own decision"
    subject = (
        "the model's output" if decision["kind"] == "values" else f"the probability of {printable(decision['scored'])}"
    )
    return f"{subject} at or above {decision['threshold']:g}"


def search_sentence(search: dict[str, Any]) -> str:
    cost = f"{search['queries']:,} queries"
    if not search["findings"]:
        return (
            f"The {search['strategy']} search found nothing in {cost}. That does not show that there is nothing to "
            "find."
        )
    return (
        f"The {search['strategy']} search made {search['findings']:,} findings in {search['cells']:,} cells, with "
        f"{cost}. "
        "These are generated rows, so their number is not a rate."
    )


def change(example: dict[str, Any]) -> str:
    """One pair in a line: what changed, and what followed."""
    changes = ", ".join(
        f"{name} {printable(example['row'][name])} -> {printable(value)}" for name, value in example["twin"].items()
    )
    scores = (
        f" (score {example['score']:.2f} -> {example['twin_score']:.2f})" if example.get("score") is not None else ""
    )
    return f"{changes}: {printable(example['decision'])} -> {printable(example['twin_decision'])}{scores}"


def links(entry: dict[str, Any]) -> str:
    direct, linked = entry["direct"], entry["linked"]
    return (
        f"Direct: {percent(direct['rate'])} ({direct['flipped']:,}). Linked, with {joined(linked['columns'])} "
        "changed too: "
        f"{percent(linked['rate'])} ({linked['flipped']:,})."
    )
