"""The short summary that a run prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evenhand.report import explanations, repairs, wording
from evenhand.report.layout import table, wrapped
from evenhand.report.wording import percent, printable


def summary_text(summary: dict[str, Any]) -> str:
    sections = [
        section(summary)
        for section in (
            explanations.person,
            explanations.neurons,
            repairs.lines,
            _answers,
            _rates,
            _examples,
            _search,
            _definition,
            _warnings,
        )
    ]
    return "\n\n".join(text for lines in sections if (text := "\n".join(lines)))


def _answers(summary: dict[str, Any]) -> Iterator[str]:
    for entry in summary.get("attributes", []):
        yield wrapped(wording.headline(entry))
        if "linked" in entry and "direct" in entry:
            yield wrapped(wording.links(entry), "  ")
        if direction := wording.direction(entry, summary["decision"]["favourable"]):
            yield wrapped(direction, "  ")


def _rates(summary: dict[str, Any]) -> Iterator[str]:
    rows = [
        (
            " + ".join(entry["protected"]),
            name,
            wording.count(entry[key]),
            percent(entry[key]["rate"]),
            wording.interval(entry[key]),
        )
        for entry in summary.get("attributes", [])
        for key, name in (("rows", "real rows"), ("domain", "uniform rows"))
        if entry.get(key)
    ]
    if rows:
        yield from table([("Changed", "Population", "Flips", "Rate", "95% interval"), *rows])


def _examples(summary: dict[str, Any]) -> Iterator[str]:
    for at, example in enumerate(summary.get("examples", {}).get("flips", [])[:3]):
        yield from ["For example"] * (at == 0)
        yield wrapped(f"Row {example['id']}: {wording.change(example)}", "  ")


def _search(summary: dict[str, Any]) -> Iterator[str]:
    if not summary.get("search"):
        return
    yield wrapped(wording.search_sentence(summary["search"]))
    for example in summary.get("examples", {}).get("findings", [])[: 0 if summary.get("attributes") else 3]:
        rest = [f"{name} {printable(value)}" for name, value in example["row"].items() if name not in example["twin"]]
        yield wrapped(wording.change(example), "  ")
        yield wrapped("with " + ", ".join(rest[:12]) + (", ..." if len(rest) > 12 else ""), "    ")


def _definition(summary: dict[str, Any]) -> Iterator[str]:
    yield wrapped(f"Tested: {summary['model']['kind']}, by {wording.decision_rule(summary['decision'])}")
    for name, definition in summary["definition"].items():
        yield wrapped(wording.comparison(name, definition), "  ")


def _warnings(summary: dict[str, Any]) -> Iterator[str]:
    for warning in summary["warnings"]:
        yield wrapped(warning["message"], "Note: " if warning["code"] in ("file", "extra-columns") else "WARNING: ")
