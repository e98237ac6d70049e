"""The short summary that a run prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from evenhand.measure.gaps import behind_gaps
from evenhand.notices import Weight, meaning_of
from evenhand.report import (
    answers,
    cautions,
    combinatorial,
    deciding,
    doubting,
    explanations,
    gating,
    opening,
    proofs,
    record,
    repairs,
    shortening,
    wording,
)
from evenhand.report.conclusion import conclusion
from evenhand.report.formats import amount, gap_in_points, joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.basics import Command, Example
from evenhand.summary.figures import Groups
from evenhand.summary.provenance import Decision
from evenhand.summary.whole import Summary

Paragraph = Callable[[Summary], Iterator[str]]

_EXAMPLES = 3
_CELLS_OF_A_FINDING = 12


def summary_text(summary: Summary) -> str:
    paragraphs = ["\n".join(paragraph(summary)) for paragraph in _PARAGRAPHS[summary["command"]]]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _opening(summary: Summary) -> Iterator[str]:
    """Blocks of one kind make a paragraph, but for tables."""
    earlier = None
    for block in opening.blocks(summary):
        if earlier is not None and (type(block) is not type(earlier) or isinstance(block, opening.ImpactTable)):
            yield ""
        yield from _lines_of(block)
        earlier = block


def _following_answers(summary: Summary) -> Iterator[str]:
    for answer in answers.following(summary):
        yield from _lines_of(answer)


def _lines_of(block: opening.Block) -> Iterator[str]:
    match block:
        case doubting.Statement(sentence, config_line):
            yield wrapped(sentence)
            if config_line is not None:
                yield f"  {printable(config_line)}"
        case answers.Answer(_, headline, details):
            yield wrapped(headline)
            yield from (wrapped(detail, "  ") for detail in details)
        case opening.ImpactTable(lines, notes):
            yield from table(lines)
            yield from (wrapped(note, "  ") for note in notes)
        case _:
            yield wrapped(str(block))


def _proof(summary: Summary) -> Iterator[str]:
    if "proof" not in summary:
        return
    if summary["command"] == "repair":
        yield f"Proof for {summary['recommended']}"
    for answer in proofs.answers(summary):
        yield from _lines_of(answer)
    yield from map(wrapped, proofs.effort(summary["proof"]))


def _impact(summary: Summary) -> Iterator[str]:
    return map(wrapped, answers.impact_beside_flips(summary))


def _approval(summary: Summary) -> Iterator[str]:
    if "approval" in summary:
        yield wrapped(deciding.approval(summary["approval"], summary["decision"]))


def _moves_and_changes(summary: Summary) -> Iterator[str]:
    for entry in summary["attributes"]:
        names = joined(entry["protected"], "or")
        if entry.get("moves"):
            yield wrapped(f"Moves between bands, with another {names}")
            yield from table(deciding.move_table(entry["moves"], summary["decision"]))
        if entry.get("changes"):
            yield wrapped(f"Change in the output with another {names}: the twins' mean, less the row's own")
            yield from table(deciding.change_table(entry, summary["decision"]))
            yield from (wrapped(note, "  ") for note in shortening.notes(entry["changes"]))


def _rates(summary: Summary) -> Iterator[str]:
    return table(wording.rate_table(summary["attributes"]))


def _example_flips(summary: Summary) -> Iterator[str]:
    examples = summary["examples"].get("flips", [])[:_EXAMPLES]
    if examples:
        yield "For example"
    for example in examples:
        yield wrapped(f"Row {example['id']}: {wording.change(example, summary['decision'])}", "  ")


def _context(summary: Summary) -> Iterator[str]:
    if spots := wording.hot_spots(summary):
        yield wrapped(wording.hot_spot(spots[0]), "Hot spot: ")
    facts = []
    if summary["quality"] is not None:
        facts.append(f"accuracy {percent(summary['quality']['accuracy'])}")
    if "error" in summary:
        facts.append(f"error (RMSE) {amount(summary['error']['rmse'])}")
    for groups in summary["groups"]:
        facts += _gaps(groups, summary["decision"])
    for proxy in summary["proxies"]:
        facts.append(
            f"other columns predict {proxy['protected']} with AUC {proxy['auc']:.2f}{wording.unmeasured(proxy)}"
        )
    if facts:
        yield wrapped("; ".join(facts) + ".", "Context: ")


def _gaps(groups: Groups, decision: Decision) -> Iterator[str]:
    name, *others = groups["protected"]
    if others:
        return
    among = ", among the groups that decide" if len(behind_gaps(groups["groups"])) < len(groups["groups"]) else ""
    if "mean_output" in groups["gaps"]:
        yield f"gap in mean output by {name} {amount(groups['gaps']['mean_output'])}{among}"
    if "approval" in groups["gaps"]:
        yield f"{deciding.gap_name(decision)} by {name} {gap_in_points(groups['gaps']['approval'])}{among}"


def _search(summary: Summary) -> Iterator[str]:
    if "search" not in summary:
        return
    search = summary["search"]
    yield wrapped(wording.search_sentence(search))
    if "causal" in search.get("themis", {}):
        yield wrapped(wording.themis(search["themis"]))
    if "tway" in search:
        yield from combinatorial.lines(search["tway"])


def _search_with_examples(summary: Summary) -> Iterator[str]:
    yield from _search(summary)
    for example in summary["examples"].get("findings", [])[:_EXAMPLES]:
        yield wrapped(wording.change(example, summary["decision"]), "  ")
        yield wrapped(_unchanged_cells(example), "    ")


def _unchanged_cells(example: Example) -> str:
    cells = [f"{name} {printable(value)}" for name, value in example["row"].items() if name not in example["twin"]]
    more = ", ..." if len(cells) > _CELLS_OF_A_FINDING else ""
    return f"with {', '.join(cells[:_CELLS_OF_A_FINDING])}{more}"


def _what_was_tested(summary: Summary) -> Iterator[str]:
    yield wrapped(f"Tested: {summary['model']['kind']}, by {deciding.rule(summary['decision'])}")
    if (named := record.model_as_named(summary["model"])) is not None:
        yield wrapped(f"Model: {named}", "  ")
    for name, definition in summary["definition"].items():
        yield wrapped(wording.comparison(name, definition), "  ")
    if "no_fast_path" in summary["model"] and summary["command"] != "prove":
        yield wrapped(f"No fast path: {printable(summary['model']['no_fast_path'])}", "  ")
    if "confirmed" in summary:
        yield wrapped(doubting.confirmation(summary["confirmed"]), "  ")


def _warnings(summary: Summary) -> Iterator[str]:
    for warning in cautions.shown(summary):
        is_a_note = meaning_of(warning["code"]).weight <= Weight.NOTE
        yield wrapped(warning["message"], "Note: " if is_a_note else "WARNING: ")


def _gate(summary: Summary) -> Iterator[str]:
    if summary["gate"] is not None:
        yield conclusion(summary).title
        yield from (wrapped(sentence, "  ") for sentence in gating.sentences(summary["gate"]))


_PARAGRAPHS: dict[Command, list[Paragraph]] = {
    "audit": [
        _opening,
        _following_answers,
        _approval,
        _impact,
        _rates,
        _moves_and_changes,
        _example_flips,
        _context,
        _search,
        _what_was_tested,
        _warnings,
        _gate,
    ],
    "search": [_search_with_examples, _approval, _what_was_tested, _warnings],
    "repair": [repairs.lines, _proof, _what_was_tested, _warnings],
    "prove": [_opening, _proof, _approval, _what_was_tested, _warnings, _gate],
    "explain": [explanations.lines, _approval, _what_was_tested, _warnings],
}
