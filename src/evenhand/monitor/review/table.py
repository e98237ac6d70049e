"""Held decisions as a DataFrame."""

from __future__ import annotations

import pandas as pd

from evenhand.monitor.formats import Hold, nearest_twin
from evenhand.summary.basics import Row, Value

_OWN = ["time", "decision", "score", "twin_decision", "twin_score", "differing_twins", "twins"]
_OF_A_REVIEW = ["final_decision", "by", "note", "decided"]


def held_table(holds: list[Hold], id_column: str | None, *, with_reviews: bool) -> pd.DataFrame:
    """The event, the id, the decisions, the row's cells, and those of its nearest twin as `twin.NAME`."""
    own = _OWN + _OF_A_REVIEW * with_reviews

    def label(name: str) -> str:
        return f"row.{name}" if name in ("event", *own) else name

    lines = []
    for hold in holds:
        cells = dict(hold["event"].get("row", {}))
        if hold["person"] is not None:
            cells[str(hold["terms"]["id_column"])] = hold["person"]
        line = {label(name): value for name, value in cells.items()} | _twin_cells(hold) | _about(hold, own)
        lines.append({name: _storable(value) for name, value in line.items()})
    ids = dict.fromkeys([id_column, *(hold["terms"]["id_column"] for hold in holds)])
    first = ["event", *(label(name) for name in ids if name is not None), *own]
    others = sorted(dict.fromkeys(name for line in lines for name in line), key=lambda name: name.startswith("twin."))
    # As objects at first, or one missing id would turn the others into floats and round the long ones.
    table = pd.DataFrame(lines, columns=list(dict.fromkeys([*first, *others])), dtype=object)
    for name in {"time", "decided"}.intersection(own):
        table[name] = pd.to_datetime(table[name].astype(float), unit="s", utc=True)
    return table.infer_objects()


def _storable(value: Value) -> Value:
    """pandas refuses half of a character, as a client leaves it that cuts a text short. One would hide the queue."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _about(hold: Hold, wanted: list[str]) -> Row:
    event = hold["event"]
    twin = nearest_twin(event)
    about: Row = {
        "time": event["time"],
        "decision": event["decision"],
        "score": event["score"],
        "twin_decision": twin["decision"],
        "twin_score": twin["score"],
        "differing_twins": event["differing_twins"],
        "twins": event["twins"],
    }
    if (review := hold["review"]) is not None:
        about |= {"final_decision": review["decision"], "by": review["by"], "note": review["note"]}
        about["decided"] = review["time"]
    return {"event": event["id"], **{name: about.get(name) for name in wanted}}


def _twin_cells(hold: Hold) -> Row:
    """Of each column that any of its differing twins changes."""
    event = hold["event"]
    nearest = event.get("row", {}) | nearest_twin(event)["changed"]
    return {f"twin.{name}": nearest.get(name) for twin in event["twins"] for name in twin["changed"]}
