"""The plain sentences that the terminal, the report and the Markdown summary share."""

from __future__ import annotations

from evenhand.notices import counted
from evenhand.report import deciding
from evenhand.report.formats import between, count, joined, percent, printable
from evenhand.summary.audit import Entry
from evenhand.summary.basics import Example
from evenhand.summary.figures import Condition, HotSpot, Proxy
from evenhand.summary.provenance import Decision, Definition
from evenhand.summary.rates import Rate
from evenhand.summary.search import SearchFigures, ThemisFigures
from evenhand.summary.whole import Summary

_MOST_VALUES_LISTED = 8
_KINDS_OF_COMPARISON = {"every": "all", "listed": "the listed", "grid": "a grid of"}


def headline(entry: Entry, decision: Decision) -> str:
    outcome = deciding.other_outcome(decision)
    rows = entry["rows"]
    names = joined(entry["protected"], "or")
    if not rows["tested"]:
        return f"No row could be tested for {names}."
    if not rows["flipped"]:
        highest = percent(rows["interval"][1]).removeprefix("<")
        return (
            f"None of {rows['tested']:,} people would get {outcome} with a different {names}; "
            f"among people like them, the {_weighted(rows)}rate is at most {highest}."
        )
    if "effective_rows" in rows:
        return (
            f"{count(rows)} people would get {outcome} with a different {names}; with their weights, that is "
            f"{percent(rows['rate'])}."
        )
    return f"{count(rows)} people ({percent(rows['rate'])}) would get {outcome} with a different {names}."


def _weighted(rate: Rate) -> str:
    return "weighted " if "effective_rows" in rate else ""


def links(entry: Entry) -> str:
    direct = entry["direct"]
    linked = entry["linked"]
    if "effective_rows" in direct:
        return (
            f"Direct: {percent(direct['rate'])} by weight ({direct['flipped']:,} rows). Linked, with "
            f"{joined(linked['columns'])} changed too: {percent(linked['rate'])} ({linked['flipped']:,} rows)."
        )
    return (
        f"Direct: {percent(direct['rate'])} ({direct['flipped']:,}). Linked, with {joined(linked['columns'])} changed "
        f"too: {percent(linked['rate'])} ({linked['flipped']:,})."
    )


def rate_table(entries: list[Entry]) -> list[list[str]]:
    """With the header first."""
    lines = [["Changed", "Population", "Flips", "Rate", "95% interval"]]
    for entry in entries:
        lines.append(_rate_line(entry, "real rows", entry["rows"]))
        if "domain" in entry:
            lines.append(_rate_line(entry, "uniform rows", entry["domain"]))
    return lines


def _rate_line(entry: Entry, population: str, rate: Rate) -> list[str]:
    share = percent(rate["rate"]) + (" by weight" if "effective_rows" in rate else "")
    return [" + ".join(entry["protected"]), population, count(rate), share, between(rate["interval"])]


def comparison(name: str, definition: Definition) -> str:
    """Which values of an attribute were compared."""
    if definition["compare"] == "window":
        text = f"{name}: values within {definition['within']:g} of the row's own"
    elif hidden := definition.get("hidden_values"):
        compared = len(definition["values"]) + hidden
        text = f"{name}: {_KINDS_OF_COMPARISON[definition['compare']]} {compared} values"
    else:
        values = [printable(value) for value in definition["values"]]
        shown = ", ".join(values) if len(values) <= _MOST_VALUES_LISTED else f"{values[0]} to {values[-1]}"
        text = f"{name}: {_KINDS_OF_COMPARISON[definition['compare']]} {len(values)} values ({shown})"
    if "intervals" in definition:
        intervals = definition["intervals"]
        on_each = f"with a value in each of the {intervals:,} intervals between the model's own splits"
        text += f", {on_each if intervals > 1 else 'and the model has no split among them'}"
    if "unit" in definition:
        text += ", in years, with the same birthday"
    if "links" in definition:
        text += f"; {joined(list(definition['links']))} changed with it"
    return text


def change(example: Example, decision: Decision) -> str:
    """One pair in a line: what changed, and what followed."""
    row = example["row"]
    changes = [f"{name} {printable(row[name])} -> {printable(value)}" for name, value in example["twin"].items()]
    own = deciding.name(decision, example["decision"])
    text = f"{', '.join(changes)}: {own} -> {deciding.name(decision, example['twin_decision'])}"
    if example["score"] is not None and "tolerance" not in decision:
        scores = (deciding.score(decision, score) for score in (example["score"], example["twin_score"]))
        text += f" (score {' -> '.join(scores)})"
    return text


def hot_spots(summary: Summary) -> list[HotSpot]:
    """Release 0.1.0 could store a spot that is no hotter than the rows that it is shown against."""
    return [
        spot for spot in summary["hot_spots"] if (spot["confirmed"]["rate"] or 0) > (spot["elsewhere"]["rate"] or 0)
    ]


def hot_spot(spot: HotSpot) -> str:
    inside = spot["confirmed"]
    rows = "the rows by weight" if "effective_rows" in inside else "the rows"
    return (
        f"Where {conditions(spot)}, {spot['protected']} flips {percent(inside['rate'])} of {rows} "
        f"({between(inside['interval'])}), against {percent(spot['elsewhere']['rate'])} elsewhere."
    )


def conditions(spot: HotSpot) -> str:
    return ", and ".join(f"{condition['column']} is {_predicate(condition)}" for condition in spot["conditions"])


def _predicate(condition: Condition) -> str:
    if "in" in condition:
        return joined([printable(value) for value in condition["in"]], "or")
    if "not_in" in condition:
        return "not " + joined([printable(value) for value in condition["not_in"]], "or")
    low = condition.get("at_least")
    high = condition.get("below")
    if low is None:
        return f"below {printable(high)}"
    if high is None:
        return f"at least {printable(low)}"
    if isinstance(high, int):  # whole numbers read better with both ends included
        return str(low) if low == high - 1 else f"{low} to {high - 1}"
    return f"at least {printable(low)} but below {printable(high)}"


def unmeasured(proxy: Proxy) -> str:
    """Follows a proxy's AUC. Empty if that covers every column."""
    if "left_out" not in proxy:
        return ""
    named = proxy["left_out"][:_MOST_VALUES_LISTED]
    if others := len(proxy["left_out"]) - len(named):
        named.append(f"{others:,} more")
    return f", not counting the text or dates in {joined(named)}"


def search_sentence(search: SearchFigures) -> str:
    name = f"The {search['strategy']} search"
    cost = f"{search['queries']:,} queries"
    if not search["findings"]:
        return f"{name} found nothing in {cost}. That does not show that there is nothing to find."
    return (
        f"{name} made {counted(search['findings'], 'finding')} in {counted(search['cells'], 'cell')}, with {cost}. "
        "These are generated rows, so their number is not a rate."
    )


def themis(scores: ThemisFigures) -> str:
    causal = scores["causal"]
    text = (
        f"Causal score: {percent(causal['rate'])} of {causal['tested']:,} generated rows "
        f"({between(causal['interval'])})."
    )
    if "group" in scores:
        text += f" Group score: {percent(scores['group']['score'])}."
    if subsets := [" + ".join(subset["protected"]) for subset in scores.get("subsets", [])]:
        text += f" Smallest sets above the threshold: {', '.join(subsets)}."
    return text
