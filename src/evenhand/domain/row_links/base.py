"""What every row link can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from evenhand.domain.schema import Schema
from evenhand.errors import ConfigError, listing
from evenhand.numerics.arrays import Array, Rows

Codes: TypeAlias = dict[int, Array]
"""Some columns of some rows, by position. The arrays broadcast against each other."""


class RowLink(ABC):
    """Sets its `columns`, given them and its `sources`. Each method that takes `Codes` returns those of `columns`."""

    name: str  # its key under `links`
    spec: object  # as the config gives it
    columns: tuple[int, ...]
    sources: tuple[int, ...]
    fixes_its_columns = False  # then a search has nothing to choose in them

    @abstractmethod
    def follow(self, row: Codes, twin: Codes) -> Codes:
        """What a twin holds, given its sources. Where those are the row's own, nothing changes."""

    @abstractmethod
    def fitted(self, row: Codes) -> Codes:
        """What a generated row holds, so as to agree with its sources."""

    @abstractmethod
    def canonical(self, row: Codes) -> Codes:
        """Codes that are the same for a row and all its twins."""

    @abstractmethod
    def mismatch(self, schema: Schema, rows: Rows, option: str) -> str | None:
        """A sentence on how the real rows contradict the link, if they do. `option` is its place in the config."""

    def codes_in(self, rows: Rows) -> Codes:
        return {position: rows[:, position] for position in (*self.columns, *self.sources)}


def in_order(links: Iterable[RowLink]) -> tuple[RowLink, ...]:
    """Each link after those that set its sources. One that two attributes declare alike is listed once."""
    distinct = list({(link.name, repr(link.spec), link.sources): link for link in links}.values())
    setters = {column: link for link in distinct for column in link.columns}
    needs = {link: [setters[source] for source in link.sources if source in setters] for link in distinct}
    try:
        return tuple(TopologicalSorter(needs).static_order())
    except CycleError as error:
        names = listing(dict.fromkeys(link.name for link in error.args[1]))
        raise ConfigError(f"The formulas of {names} depend on their own results. Link only what is derived.") from None
