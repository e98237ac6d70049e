"""An audit's summary as Markdown, for a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator

from evenhand.report import answers, deciding, doubting, gating, impact, wording
from evenhand.report.conclusion import conclusion
from evenhand.report.formats import printable
from evenhand.summary.audit import Entry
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
    doubts = [f"> {_escaped(str(statement))}" for statement in doubting.statements(summary)]
    where_blind = _where_blind(summary)
    blocks = [
        f"## evenhand: {_escaped(conclusion(summary).title)}",
        *(doubts + where_blind if answers.doubts_lead(summary) else where_blind + doubts),
        _list(_findings(summary)),
        _table(wording.rate_table(summary["attributes"])),
        *_impact_tables(summary, answers.other_entries(summary)),
        *(f"> **Warning:** {_escaped(warning['message'])}" for warning in summary["warnings"]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _where_blind(summary: Summary) -> list[str]:
    blindness = " ".join(answers.blindness(summary))
    return [
        blindness and f"**{_escaped(blindness)}**",
        _list(_as_items(answers.leading(summary))),
        *_impact_tables(summary, answers.blind_entries(summary)),
        _escaped(answers.next_step(summary) or ""),
    ]


def _findings(summary: Summary) -> list[str]:
    findings = _as_items(answers.following(summary))
    if "approval" in summary:
        findings.append(deciding.approval(summary["approval"], summary["decision"]))
    findings += answers.impact_beside_flips(summary)
    if summary["gate"] is not None:
        findings += gating.sentences(summary["gate"])
    return findings


def _as_items(listed: list[answers.Answer]) -> list[str]:
    return [" ".join([answer.headline, *answer.details]) for answer in listed]


def _list(items: list[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _impact_tables(summary: Summary, entries: list[Entry]) -> Iterator[str]:
    """For each attribute alone. The intersections would make a comment too long."""
    for entry in entries:
        if len(entry["protected"]) == 1 and (lines := impact.table(entry, summary["decision"])):
            yield _table(lines)
            yield from map(_escaped, impact.notes(entry["impact"]))


def _table(lines: list[list[str]]) -> str:
    header, *rows = [f"| {' | '.join(map(_escaped, cells))} |" for cells in lines]
    divider = "|" + "---|" * len(lines[0])
    return "\n".join([header, divider, *rows])


def _escaped(text: str) -> str:
    """Writes each character that could start markup as a character reference, so that users' text stays text."""
    return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", printable(text))
