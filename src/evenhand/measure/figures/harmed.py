"""The value of an attribute with which the same people fare worst."""

from __future__ import annotations

from typing import cast

from evenhand.measure.figures import Measured
from evenhand.measure.harm import harm
from evenhand.summary.figures import EntryFigures


def measure_entry(audit: Measured, entry: int) -> EntryFigures:
    if entry >= len(audit.merits):
        return {"harmed": None}
    return cast(EntryFigures, harm(audit.standings(entry, audit.merits[entry])))
