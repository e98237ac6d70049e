"""Finds out, with a few single rows, which values of a row the server refuses."""

from __future__ import annotations

import threading
from contextlib import suppress

import pandas as pd

from evenhand.errors import ModelError
from evenhand.models.http.layouts import cells
from evenhand.models.http.sender import Refused, Sender

_OTHER_ROWS = 4
_SHOWN = 20


def explain_refusal(
    sender: Sender, frame: pd.DataFrame, position: int, refusal: Refused, accepted: pd.DataFrame | None
) -> str:
    row = frame.iloc[[position]]
    start = f"{sender.endpoint.name} refused"
    status = f"with status {refusal.status}{refusal.words}"
    spread = range(len(frame) - 1, position, -max(1, len(frame) // _OTHER_ROWS))[:_OTHER_ROWS]
    others = [accepted] if accepted is not None else [frame.iloc[[at]] for at in spread]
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


def _blamed(sender: Sender, good: pd.DataFrame, bad: pd.DataFrame) -> list[int]:
    """Mends the bad row column by column, and keeps only the values without which it would be accepted."""
    pair = pd.concat([good, bad], ignore_index=True)
    blamed = [at for at, (_, column) in enumerate(pair.items()) if column.nunique(dropna=False) > 1]

    def narrow(suspects: list[int]) -> None:
        rest = [at for at in blamed if at not in suspects]
        mixed = {
            name: one.iloc[[int(at in rest)]].reset_index(drop=True) for at, (name, one) in enumerate(pair.items())
        }
        if rest and not _accepts(sender, pd.DataFrame(mixed)):
            blamed[:] = rest
        elif len(suspects) > 1:
            narrow(suspects[: len(suspects) // 2])
            narrow(suspects[len(suspects) // 2 :])

    narrow(list(blamed))
    return blamed or list(range(bad.shape[1]))


def _accepts(sender: Sender, row: pd.DataFrame) -> bool:
    try:
        sender.ask(row, threading.Event(), crashes=0)
    except Refused:
        return False
    sender.waste(1)
    return True


def _values(row: pd.DataFrame, positions: list[int]) -> str:
    values = {row.columns[at]: cells(row.iloc[:, at])[0] for at in positions[:_SHOWN]}
    shown = ", ".join(f"{name} = {'missing' if value is None else repr(value)[:60]}" for name, value in values.items())
    return shown + (f" and {len(positions) - _SHOWN} more" if len(positions) > _SHOWN else "")
