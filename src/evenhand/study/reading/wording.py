"""What the user is told about the reading of each column."""

from __future__ import annotations

from collections import defaultdict

import pandas as pd

from evenhand.config.writing import toml_key
from evenhand.doubts import Doubt
from evenhand.errors import listing
from evenhand.notices import Notice
from evenhand.study.reading.differences import Difference, Finding, Ground
from evenhand.summary.basics import Value
from evenhand.tables.alignment import Respellings

_BECAUSE: dict[Ground, str] = {
    "knows": "The model knows those values.",
    "responds": "The model responds to those, and not to the others.",
    "fails": "The model fails on the others.",
    "follows": "That is how the model takes other columns.",
    "alike": "The model answered alike either way on the rows tried.",
    "unclear": "It is unclear which the model expects.",
}
_LONGEST_CELL = 40


def notices_of(differences: list[Difference], findings: dict[str | None, Finding]) -> list[Notice]:
    """One notice for all columns that differ in the same way, and were settled in the same way."""
    groups: dict[tuple[str, str, str], list[Difference]] = defaultdict(list)
    for difference in differences:
        finding = findings[difference.name]
        groups[difference.kind, finding.side, finding.ground].append(difference)
    notices = []
    for group in groups.values():
        finding = findings[group[0].name]
        tidied, untidied = _example(group[0])
        subject = _subject(group)
        if finding.side == "pandas":
            reading = f"as pandas reads them ({untidied}, not {tidied})"
        else:
            reading = f"tidied ({tidied}, where pandas reads {untidied})"
        notices.append(Notice("file", f"The model gets {subject} {reading}. {_BECAUSE[finding.ground]}"))
    return notices


def respelling_notices(changes: Respellings) -> list[Notice]:
    notices = []
    for name, change in changes.items():
        written, known = next(iter(change.items()))
        more = f", and {len(change) - 1} more likewise" if len(change) > 1 else ""
        message = f"In {name!r}, {_shown(written)} was read as {_shown(known)}, as the model knows it{more}."
        notices.append(Notice("file", message))
    return notices


def doubt_about(difference: Difference, finding: Finding) -> Doubt:
    tidied, untidied = _example(difference)
    ways = f"{_subject([difference])} can be read in two ways"
    unsettled = "and the probes did not settle which the model expects"
    reason = f"{ways} ({tidied}, or {untidied} as in pandas), {unsettled}"
    if finding.error:
        reason += f" ({finding.error.rstrip('.')})"
    mend = None if difference.name is None else f'cells.{toml_key(difference.name)} = "pandas"  # or "tidied"'
    return Doubt("reading", difference.name, reason, mend, "read", redacted_reason=f"{ways}, {unsettled}")


def _subject(group: list[Difference]) -> str:
    if group[0].name is None:
        return "the columns' names"
    return f"the cells of {listing(difference.name for difference in group)}"


def _example(difference: Difference) -> tuple[str, str]:
    at = difference.examples[:1]
    return _shown(difference.tidied.iloc[at].tolist()[0]), _shown(difference.untidied.iloc[at].tolist()[0])


def _shown(value: Value) -> str:
    if pd.isna(value):
        return "missing"
    return repr(value[:_LONGEST_CELL] if isinstance(value, str) else value)
