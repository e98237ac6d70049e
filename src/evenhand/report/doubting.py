"""An audit's doubts in words. They come first in every output."""

from __future__ import annotations

from typing import NamedTuple

from evenhand.config.writing import toml
from evenhand.doubts import NEVER_ACCEPTED
from evenhand.report.formats import joined
from evenhand.summary.audit import Confirmation, DoubtRecord
from evenhand.summary.whole import Summary


class Statement(NamedTuple):
    sentence: str
    config_line: str | None = None  # to be copied, so no output may wrap it

    def __str__(self) -> str:
        return self.sentence if self.config_line is None else f"{self.sentence} {self.config_line}"


def standing(summary: Summary) -> list[DoubtRecord]:
    return [doubt for doubt in summary.get("doubts", []) if not doubt["accepted"]]


def statements(summary: Summary) -> list[Statement]:
    """Each standing doubt with its remedy, and then the accepted ones."""
    doubts = summary.get("doubts", [])
    listed = [_of_standing(doubt) for doubt in standing(summary)]
    acceptable = [doubt for doubt in doubts if doubt["code"] != NEVER_ACCEPTED]
    if not all(doubt["accepted"] for doubt in acceptable):
        names = list(dict.fromkeys(doubt["name"] for doubt in acceptable))
        sentence = "To accept the test as it is, put this at the top of the config:"
        listed.append(Statement(sentence, f"accept = {toml(names)}"))
    listed += [Statement(f"Accepted doubt: {doubt['reason']}.") for doubt in doubts if doubt["accepted"]]
    return listed


def _of_standing(doubt: DoubtRecord) -> Statement:
    sentence = f"Doubt: {doubt['reason']}."
    if doubt["mend"] is None:
        return Statement(sentence)
    place = "at the top of" if doubt["section"] is None else f"under [{doubt['section']}] in"
    return Statement(f"{sentence} To mend that, put this {place} the config:", doubt["mend"])


def confirmation(confirmed: Confirmation) -> str:
    counts = {"flip": confirmed["flips"], "finding": confirmed["findings"], "sampled row": confirmed["rows"]}
    listed = [f"{count:,} {kind}{'' if count == 1 else 's'}" for kind, count in counts.items() if count]
    return f"Asked again, the model repeated its answers for {joined(listed)}."
