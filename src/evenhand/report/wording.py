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
    rows = entry["rows"]
    names = joined(entry["protected"], "or")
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
    name = entry["protected"] if isinstance(entry["protected"], str) else entry["protected"][0]
    group = f"{name} {worst['group']}" if worst["group"][:1].isdigit() else worst["group"]
    return (
        f"It goes most against {group}: {worst['would_gain']:,} of {worst['tested']:,} "
        f"({percent(worst['would_gain'] / worst['tested'])}) would otherwise get {favourable!r}."
    )


def comparison(name: str, definition: dict[str, Any]) -> str:
    if definition["compare"] == "window":
        text = f"{name}: values within {definition['within']:g} of the row's own"
    else:
        values = [printable(value) for value in definition["values"]]
        shown = ", ".join(values) if len(values) <= 8 else f"{values[0]} to {values[-1]}"
        kind = {"every": "all", "listed": "the listed", "grid": "a grid of"}[definition["compare"]]
        text = f"{name}: {kind} {len(values)} values ({shown})"
    return text + (f"; {joined(list(definition['links']))} changed with it" if "links" in definition else "")


def decision_rule(decision: dict[str, Any]) -> str:
    if decision["threshold"] is None:
        return "the model's own decision"
    subject = (
        "the model's output"
        if decision["kind"] == "values"
        else f"the probability of {printable(decision['positive'])}"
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
        f"{cost}. These are generated rows, so their number is not a rate."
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
    direct = entry["direct"]
    linked = entry["linked"]
    return (
        f"Direct: {percent(direct['rate'])} ({direct['flipped']:,}). Linked, with {joined(linked['columns'])} changed "
        f"too: {percent(linked['rate'])} ({linked['flipped']:,})."
    )


def points(change: float) -> str:
    return f"{100 * change:+.2f} points"


def rate_table(summary: dict[str, Any]) -> list[list[str]]:
    return [
        ["Changed", "Population", "Flips", "Rate", "95% interval"],
        *(
            [" + ".join(entry["protected"]), name, count(entry[key]), percent(entry[key]["rate"]), interval(entry[key])]
            for entry in summary["attributes"]
            for key, name in (("rows", "real rows"), ("domain", "uniform rows"))
            if key in entry
        ),
    ]


def verdict(summary: dict[str, Any]) -> tuple[str, str]:
    """A tone (good, caution or bad) and the answer in one line."""
    entries = summary.get("attributes", [])
    codes = {warning["code"] for warning in summary["warnings"]}
    names = joined(list(summary["definition"]), "or")
    biased = [entry["protected"] for entry in entries if entry["rows"]["flipped"]]
    if summary.get("gate"):
        found = summary["gate"]["verdict"]
        lines = {
            "passed": "few enough decisions change",
            "failed": "too many decisions change",
            "undecided": "this test cannot settle it",
        }
        good = "caution" if codes & {"undeclared-link", "one-hot"} else "good"
        return {"passed": good, "failed": "bad"}.get(found, "caution"), f"Gate {found}: {lines[found]}"
    if "repairs" in summary:
        chosen = summary["recommended"]
        return ("good", f"Recommended repair: {chosen}") if chosen else ("caution", "No repair is recommended")
    if "person" in summary or "neurons" in summary:
        return "caution", "Explanation"
    if biased:
        alone = [each[0] for each in biased if len(each) == 1]
        return (
            "bad",
            f"Yes: {joined(alone, 'or') if alone else joined(biased[0]) + ' together'} can change this model's "
            "decision",
        )
    if summary.get("search", {}).get("findings") or any(entry.get("domain", {}).get("flipped") for entry in entries):
        return (
            ("caution", f"No real row flips, but {names} changes the decision for generated ones")
            if entries
            else ("bad", f"Yes: {names} can change this model's decision")
        )
    if codes & {"undeclared-link", "one-hot", "constant-decision", "incomplete", "link-mismatch"} or not entries:
        return "caution", "No flip was found, but this test is not conclusive"
    return "good", f"No decision changed with {names}"


def _condition(condition: dict[str, Any]) -> str:
    name = condition["column"]
    for key, verb, word in (("in", "is", "or"), ("not_in", "is not", "or")):
        if key in condition:
            return f"{name} {verb} {joined([printable(value) for value in condition[key]], word)}"
    low = condition.get("at_least")
    high = condition.get("below")
    if isinstance(high, int) and low is not None:
        return f"{name} is {low}" if low == high - 1 else f"{name} is {low} to {high - 1}"
    bounds = [f"{word} {printable(value)}" for word, value in (("at least", low), ("below", high)) if value is not None]
    return f"{name} is {' but '.join(bounds)}"


def rule(spot: dict[str, Any]) -> str:
    return ", and ".join(map(_condition, spot["conditions"]))


def hot_spot(spot: dict[str, Any]) -> str:
    return (
        f"Where {rule(spot)}, {spot['protected']} flips {percent(spot['confirmed']['rate'])} of the rows "
        f"({interval(spot['confirmed'])}), against {percent(spot['elsewhere']['rate'])} elsewhere."
    )


def themis(scores: dict[str, Any]) -> str:
    text = (
        f"Causal score: {percent(scores['causal']['rate'])} of {scores['causal']['tested']:,} generated rows "
        f"({interval(scores['causal'])})."
    )
    if "group" in scores:
        text += f" Group score: {percent(scores['group']['score'])}."
    subsets = [" + ".join(subset["protected"]) for subset in scores.get("subsets", [])]
    return text + (f" Smallest sets above the threshold: {', '.join(subsets)}." if subsets else "")
