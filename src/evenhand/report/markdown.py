"""An audit's summary as Markdown, for a pull request."""

from __future__ import annotations

import re

from evenhand.report import deciding, doubting, gating, wording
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
    decision = summary["decision"]
    findings = [wording.headline(entry, decision) for entry in summary["attributes"]]
    findings += filter(None, (deciding.who_pays_more(entry, decision) for entry in summary["attributes"]))
    if "approval" in summary:
        findings.append(deciding.approval(summary["approval"], decision))
    if summary["gate"] is not None:
        findings += gating.sentences(summary["gate"])
    blocks = [
        f"## evenhand: {_escaped(conclusion(summary).title)}",
        *(f"> {_escaped(str(statement))}" for statement in doubting.statements(summary)),
        "\n".join(f"- {_escaped(sentence)}" for sentence in findings),
        _table(wording.rate_table(summary["attributes"])),
        *(f"> **Warning:** {_escaped(warning['message'])}" for warning in summary["warnings"]),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(lines: list[list[str]]) -> str:
    header, *rows = [f"| {' | '.join(map(_escaped, cells))} |" for cells in lines]
    divider = "|" + "---|" * len(lines[0])
    return "\n".join([header, divider, *rows])


def _escaped(text: str) -> str:
    """Writes each character that could start markup as a character reference, so that users' text stays text."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", printable(text))
