"""The short summary that a run prints."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from evenhand.notices import Weight, meaning_of
from evenhand.report import answers, combinatorial, deciding, doubting, explanations, gating, impact, repairs, wording
from evenhand.report.conclusion import conclusion
from evenhand.report.formats import amount, joined, percent, printable
from evenhand.report.layout import table, wrapped
from evenhand.summary.basics import Command, Example
from evenhand.summary.whole import Summary

Paragraph = Callable[[Summary], Iterator[str]]

_EXAMPLES = 3
_CELLS_OF_A_FINDING = 12


def summary_text(summary: Summary) -> str:
    paragraphs = ["\n".join(paragraph(summary)) for paragraph in _PARAGRAPHS[summary["command"]]]
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)


def _doubts(summary: Summary) -> Iterator[str]:
    for statement in doubting.statements(summary):
        yield wrapped(statement.sentence)
        if statement.config_line is not None:
            yield f"  {printable(statement.config_line)}"


def _leading_doubts(summary: Summary) -> Iterator[str]:
    if answers.doubts_lead(summary):
        yield from _doubts(summary)


def _following_doubts(summary: Summary) -> Iterator[str]:
    if not answers.doubts_lead(summary):
        yield from _doubts(summary)


def _blindness(summary: Summary) -> Iterator[str]:
    if said := answers.blindness(summary):
        yield wrapped(" ".join(said))


def _leading_answers(summary: Summary) -> Iterator[str]:
    return _lines_of(answers.leading(summary))


def _impact_where_blind(summary: Summary) -> Iterator[str]:
    blocks = []
    for entry in answers.blind_entries(summary):
        if "blind" in entry and (lines := impact.table(entry, summary["decision"])):
            blocks.append([*table(lines), *(wrapped(note, "  ") for note in impact.notes(entry["impact"]))])
    if (step := answers.next_step(summary)) is not None:
        blocks.append([wrapped(step)])
    yield "\n\n".join("\n".join(block) for block in blocks)


def _following_answers(summary: Summary) -> Iterator[str]:
    return _lines_of(answers.following(summary))


def _lines_of(listed: list[answers.Answer]) -> Iterator[str]:
    for answer in listed:
        yield wrapped(answer.headline)
        yield from (wrapped(detail, "  ") for detail in answer.details)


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


def _rates(summary: Summary) -> Iterator[str]:
    return table(wording.rate_table(summary["attributes"]))


def _example_flips(summary: Summary) -> Iterator[str]:
    examples = summary["examples"].get("flips", [])[:_EXAMPLES]
    if examples:
        yield "For example"
    for example in examples:
        yield wrapped(f"Row {example['id']}: {wording.change(example, summary['decision'])}", "  ")


def _context(summary: Summary) -> Iterator[str]:
    if summary["hot_spots"]:
        yield wrapped(wording.hot_spot(summary["hot_spots"][0]), "Hot spot: ")
    facts = []
    if summary["quality"] is not None:
        facts.append(f"accuracy {percent(summary['quality']['accuracy'])}")
    if "error" in summary:
        facts.append(f"error (RMSE) {amount(summary['error']['rmse'])}")
    for groups in summary["groups"]:
        if len(groups["protected"]) == 1 and "mean_output" in groups["gaps"]:
            facts.append(f"gap in mean output by {groups['protected'][0]} {amount(groups['gaps']['mean_output'])}")
        if len(groups["protected"]) == 1 and "approval" in groups["gaps"]:
            facts.append(_approval_gap(summary, groups["protected"][0], groups["gaps"]["approval"]))
    for proxy in summary["proxies"]:
        facts.append(f"other columns predict {proxy['protected']} with AUC {proxy['auc']:.2f}")
    if facts:
        yield wrapped("; ".join(facts) + ".", "Context: ")


def _approval_gap(summary: Summary, name: str, among_all: float) -> str:
    """Among the groups that decide the impact ratio, where there are any. A tiny group would set it otherwise."""
    entry = next(entry for entry in summary["attributes"] if entry["protected"] == [name])
    groups = entry["impact"]["groups"] if "impact" in entry else []
    deciding_rates = [group["approval"] for group in groups if group["decides"] and group["approval"] is not None]
    if not 2 <= len(deciding_rates) < len(groups):
        return f"approval gap by {name} {100 * among_all:.1f} points"
    gap = max(deciding_rates) - min(deciding_rates)
    return f"approval gap by {name} {100 * gap:.1f} points, among the groups that decide"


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
    for name, definition in summary["definition"].items():
        yield wrapped(wording.comparison(name, definition), "  ")
    if "no_fast_path" in summary["model"]:
        yield wrapped(f"No fast path: {printable(summary['model']['no_fast_path'])}", "  ")
    if "confirmed" in summary:
        yield wrapped(doubting.confirmation(summary["confirmed"]), "  ")


def _warnings(summary: Summary) -> Iterator[str]:
    for warning in summary["warnings"]:
        is_a_note = meaning_of(warning["code"]).weight <= Weight.NOTE
        yield wrapped(warning["message"], "Note: " if is_a_note else "WARNING: ")


def _gate(summary: Summary) -> Iterator[str]:
    if summary["gate"] is not None:
        yield conclusion(summary).title
        yield from (wrapped(sentence, "  ") for sentence in gating.sentences(summary["gate"]))


_PARAGRAPHS: dict[Command, list[Paragraph]] = {
    "audit": [
        _leading_doubts,
        _blindness,
        _leading_answers,
        _impact_where_blind,
        _following_doubts,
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
    "repair": [repairs.lines, _what_was_tested, _warnings],
    "explain": [explanations.person, explanations.neurons, _approval, _what_was_tested, _warnings],
}
