"""The warnings that a result can carry."""

from __future__ import annotations

from typing import NamedTuple


class Notice(NamedTuple):
    code: str
    message: str
