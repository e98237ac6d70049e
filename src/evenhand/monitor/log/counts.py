"""The names under which decisions are counted."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple


class CountKey(NamedTuple):
    """What is counted. `label` is the reason for a skip, or a group of the protected `attribute`."""

    name: str
    attribute: str = ""
    label: str = ""


Totals = Counter[CountKey]
CountsByMinute = Counter[tuple[int, CountKey]]
"""Minutes are counted from 1970."""
