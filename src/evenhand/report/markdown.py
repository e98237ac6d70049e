"""An audit's or a proof's summary as Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from evenhand.report import answers, cautions, deciding, doubting, gating, impact, opening, proofs, record, wording
from evenhand.report.conclusion import conclusion
from evenhand.report.formats import printable
from evenhand.summary.whole import Summary

_MARKUP = re.compile(
    r"""
    [\\`*_\[\]<>&|#!~$@]  # emphasis, code, links, HTML, table cells, maths and mentions
    | :(?=\S)             # an emoji, or an address that would become a link
    | (?<=www)\.          # likewise
    | ^[-+=]              # a list or a heading's underline
    """,
    re.VERBOSE,
)


def render(summary: Summary) -> str:
    blocks = [
        f"## evenhand: {_escaped(conclusion(summary).title)}",
        _escaped(f"Model: {named}") if (named := record.model_as_named(summary["model"])) else "",
        *map(_block, opening.blocks(summary)),
        _list(_findings(summary)),
        _table(wording.rate_table(summary["attributes"])) if "attributes" in summary else "",
        *_impact_tables(summary),
        *(f"> **Warning:** {_escaped(warning['message'])}" for warning in cautions.shown(summary)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _block(block: opening.Block) -> str:
    match block:
        case opening.Blindness(text):
            return f"**{_escaped(text)}**"
        case doubting.Statement():
            return f"> {_escaped(str(block))}"
        case answers.Answer():
            return _list([str(block)])
        case opening.ImpactTable(lines, notes):
            return "\n\n".join([_table(lines), *map(_escaped, notes)])
        case opening.Advice(text):
            return _escaped(text)


def _findings(summary: Summary) -> list[str]:
    findings = list(map(str, answers.following(summary)))
    if "proof" in summary:
        findings += map(str, proofs.answers(summary))
    if "approval" in summary:
        findings.append(deciding.approval(summary["approval"], summary["decision"]))
    findings += answers.impact_beside_flips(summary)
    if summary["gate"] is not None:
        findings += gating.sentences(summary["gate"])
    return findings


def _list(items: list[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _impact_tables(summary: Summary) -> Iterator[str]:
    """For each attribute alone. The intersections would make a comment too long."""
    for entry in answers.other_entries(summary):
        if len(entry["protected"]) == 1 and (lines := impact.table(entry, summary["decision"])):
            yield _block(opening.ImpactTable(lines, impact.notes(entry["impact"])))


def _table(lines: list[list[str]]) -> str:
    header, *rows = [f"| {' | '.join(map(_escaped, cells))} |" for cells in lines]
    divider = "|" + "---|" * len(lines[0])
    return "\n".join([header, divider, *rows])


def _escaped(text: str) -> str:
    """Writes each character that could start markup as a character reference, so that users' text stays text."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", printable(text))
