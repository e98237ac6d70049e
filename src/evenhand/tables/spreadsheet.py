"""Tables for people to open: CSV in which no cell is a live formula, or Parquet."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import pandas as pd

from evenhand.errors import ConfigError

_FORMULA = re.compile(r"[\t\r]|\s*[=@]|\s*[+-](?!\d*\.?\d+([eE][+-]?\d+)?\Z)")


def _inert(value: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show the rest as text."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_csv(parts: Iterable[pd.DataFrame], stream: IO[bytes]) -> None:
    for number, part in enumerate(parts):
        safe = part.apply(lambda cells: cells if cells.dtype.kind in "iufb" else cells.astype(object).map(_inert))
        header = [_inert(str(name)) for name in part] if number == 0 else False
        stream.write((safe if len(part) else part).to_csv(index=False, header=header, lineterminator="\r\n").encode())


def as_csv(parts: Iterable[pd.DataFrame]) -> bytes:
    _write_csv(parts, stream := io.BytesIO())
    return stream.getvalue()


def write_table(parts: Iterable[pd.DataFrame], path: Path, *, replace: bool = False) -> None:
    try:
        with path.open("wb" if replace else "xb") as stream:
            if path.suffix == ".parquet":
                pd.concat(parts).rename(columns=str).to_parquet(stream, index=False)
            else:
                _write_csv(parts, stream)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
