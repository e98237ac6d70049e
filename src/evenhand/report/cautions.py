"""The warnings that an output shows. One that only repeats the opening is left to result.json."""

from __future__ import annotations

from evenhand.report.answers import blind_names
from evenhand.report.doubting import standing
from evenhand.summary.provenance import WarningRecord
from evenhand.summary.whole import Summary


def shown(summary: Summary) -> list[WarningRecord]:
    return [warning for warning in summary["warnings"] if not _repeats_the_opening(warning, summary)]


def _repeats_the_opening(warning: WarningRecord, summary: Summary) -> bool:
    message = warning["message"]
    if warning["code"] == "no-effect":
        return any(message.startswith(f"Changing {name!r} ") for name in blind_names(summary))
    if warning["code"] == "undeclared-link":
        # Both start with what the column shows, and go on with ", but".
        signs = [doubt["reason"].partition(", but ")[0] for doubt in standing(summary)]
        return any(message.startswith(f"Column {sign}, but ") for sign in signs)
    return False
