"""The short summary that a run prints."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evenhand.report import combinatorial, explanations, gating, repairs, wording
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
            _context,
            _search,
            _definition,
            _warnings,
            _gate,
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
    if "attributes" in summary:
        yield from table(wording.rate_table(summary))


def _context(summary: dict[str, Any]) -> Iterator[str]:
    if "attributes" not in summary:
        return
    yield from (wrapped(wording.hot_spot(spot), "Hot spot: ") for spot in summary["hot_spots"][:1])
    alone = summary["groups"][: len(summary["definition"])]
    facts = [f"accuracy {percent(summary['quality']['accuracy'])}"] if summary["quality"] else []
    facts += [
        f"approval gap by {each['protected'][0]} {100 * each['gaps']['approval']:.1f} points"
        for each in alone
        if "approval" in each["gaps"]
    ]
    facts += [f"other columns predict {each['protected']} with AUC {each['auc']:.2f}" for each in summary["proxies"]]
    if facts:
        yield wrapped("; ".join(facts) + ".", "Context: ")


def _gate(summary: dict[str, Any]) -> Iterator[str]:
    if summary.get("gate"):
        yield wording.verdict(summary)[1]
        yield from (wrapped(sentence, "  ") for sentence in gating.sentences(summary["gate"]))


def _examples(summary: dict[str, Any]) -> Iterator[str]:
    for at, example in enumerate(summary.get("examples", {}).get("flips", [])[:3]):
        yield from ["For example"] * (at == 0)
        yield wrapped(f"Row {example['id']}: {wording.change(example)}", "  ")


def _search(summary: dict[str, Any]) -> Iterator[str]:
    if not summary.get("search"):
        return
    yield wrapped(wording.search_sentence(summary["search"]))
    if summary["search"].get("themis", {}).get("causal"):
        yield wrapped(wording.themis(summary["search"]["themis"]))
    yield from combinatorial.lines(summary)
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
