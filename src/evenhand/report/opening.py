"""What an audit says before its flip rates, in the one order that every output follows."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from evenhand.report import answers, doubting, impact
from evenhand.report.answers import Answer
from evenhand.report.doubting import Statement
from evenhand.summary.whole import Summary


class Blindness(NamedTuple):
    text: str

    def __str__(self) -> str:
        return self.text


class ImpactTable(NamedTuple):
    lines: list[list[str]]  # with the header first
    notes: list[str]


class Advice(NamedTuple):
    text: str

    def __str__(self) -> str:
        return self.text


Block: TypeAlias = Blindness | Statement | Answer | ImpactTable | Advice


def blocks(summary: Summary) -> list[Block]:
    """That the direct test cannot apply; then the doubts, one of which may be the cause; then what stands in for it."""
    listed: list[Block] = []
    if said := answers.blindness(summary):
        listed.append(Blindness(" ".join(said)))
    listed += doubting.statements(summary)
    listed += answers.leading(summary)
    for entry in answers.blind_entries(summary):
        if "blind" in entry and (lines := impact.table(entry, summary["decision"])):
            listed.append(ImpactTable(lines, impact.notes(entry["impact"])))
    if (step := answers.next_step(summary)) is not None:
        listed.append(Advice(step))
    return listed
