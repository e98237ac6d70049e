"""A long list of groups is cut short in what people read, and says so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

MOST_GROUPS = 16

Group = TypeVar("Group", bound=Mapping[str, Any])


def largest(groups: Sequence[Group]) -> list[Group]:
    """In their own order."""
    by_size = sorted(range(len(groups)), key=lambda at: -groups[at]["rows" if "rows" in groups[at] else "tested"])
    return [groups[at] for at in sorted(by_size[:MOST_GROUPS])]


def notes(groups: Sequence[object]) -> list[str]:
    """What belongs under the `largest` of these groups. Empty if that is all of them."""
    if len(groups) <= MOST_GROUPS:
        return []
    return [f"These are the {MOST_GROUPS} largest of {len(groups):,} groups. result.json has all."]
