"""Finds out, with a few single rows, which values of a row the server refuses."""

from __future__ import annotations

import threading
from contextlib import suppress

import pandas as pd

from evenhand.errors import ModelError
from evenhand.models.http.layouts import cells
from evenhand.models.http.sender import Refused, Sender

_OTHER_ROWS = 4  # tried in search of one that the server accepts
_MOST_SHOWN_VALUES = 20
_LONGEST_VALUE = 60


def explain_refusal(
    sender: Sender, frame: pd.DataFrame, position: int, refusal: Refused, accepted: pd.DataFrame | None
) -> str:
    """The message for the refused row at `position`. `accepted` is a row that the server has answered, if any."""
    row = frame.iloc[[position]]
    start = f"{sender.endpoint.name} refused"
    status = f"with status {refusal.status}{refusal.words}"
    others = [accepted] if accepted is not None else _later_rows(frame, position)
    blamed = list(range(row.shape[1]))
    with suppress(ModelError):  # the server may go down meanwhile, and then the whole row is shown
        good = next((other for other in others if _accepts(sender, other)), None)
        if good is None and accepted is not None:
            return f"{start} a row that it had answered before, {status}. Check the server's log."
        if good is None:
            return (
                f"{start} every row that was tried, {status}, such as {_values(row, blamed)}. Check the server's log, "
                "the columns (inputs and --target), and protocol, layout and output under [http]."
            )
        blamed = _blamed(sender, good, row)
    return (
        f"{start} a row with {_values(row, blamed)}, {status}. Keep the data and the domain to what the model takes, "
        "with min, max or values under [columns]."
    )


def _later_rows(frame: pd.DataFrame, position: int) -> list[pd.DataFrame]:
    """A few single rows, evenly spaced from the last one back towards `position`."""
    step = max(1, len(frame) // _OTHER_ROWS)
    positions = range(len(frame) - 1, position, -step)
    return [frame.iloc[[at]] for at in positions[:_OTHER_ROWS]]


def _blamed(sender: Sender, good: pd.DataFrame, bad: pd.DataFrame) -> list[int]:
    """The positions of the columns that make the server refuse the bad row.

    Some of its values are replaced by the good row's. If it is still refused, those values were not the cause.
    """
    pair = pd.concat([good, bad], ignore_index=True)
    blamed = [at for at, (_, column) in enumerate(pair.items()) if column.nunique(dropna=False) > 1]

    def try_to_clear(suspects: list[int]) -> None:
        rest = [at for at in blamed if at not in suspects]
        if rest and not _accepts(sender, _mixed(pair, rest)):
            blamed[:] = rest
        elif len(suspects) > 1:
            middle = len(suspects) // 2
            try_to_clear(suspects[:middle])
            try_to_clear(suspects[middle:])

    try_to_clear(list(blamed))
    return blamed or list(range(bad.shape[1]))


def _mixed(pair: pd.DataFrame, from_second: list[int]) -> pd.DataFrame:
    """The pair's first row, with the second's values in these columns."""
    cells_by_name = {}
    for at, (name, column) in enumerate(pair.items()):
        source = 1 if at in from_second else 0
        cells_by_name[name] = column.iloc[[source]].reset_index(drop=True)
    return pd.DataFrame(cells_by_name)


def _accepts(sender: Sender, row: pd.DataFrame) -> bool:
    try:
        sender.ask(row, threading.Event(), retries_of_500=0)
    except Refused:
        return False
    sender.count_resent(1)
    return True


def _values(row: pd.DataFrame, positions: list[int]) -> str:
    shown = []
    for at in positions[:_MOST_SHOWN_VALUES]:
        [value] = cells(row.iloc[:, at])
        text = "missing" if value is None else repr(value)[:_LONGEST_VALUE]
        shown.append(f"{row.columns[at]} = {text}")
    left_out = len(positions) - len(shown)
    return ", ".join(shown) + (f" and {left_out} more" if left_out else "")
