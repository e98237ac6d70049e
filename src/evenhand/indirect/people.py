"""The people on whom a column's distribution is fitted, and those who are being moved by it."""

from __future__ import annotations

from dataclasses import dataclass, replace

from evenhand.numerics.arrays import Array

FOLDS = 5
DRAWS = 24
"""Each fit comes in FOLDS + DRAWS *versions*. The first leave out one fold of the rows each, and move that fold. The
others are drawn at random from what the data allows, and show how much the fitting matters."""

LUCKS = 4


@dataclass(frozen=True)
class Sample:
    """Every array has one entry for each row. Groups are numbered from 0."""

    places: Array  # (rows, variables): see `basis`
    group: Array
    group_count: int
    fold: Array
    weight: Array  # a group's weights add up to its effective number of rows
    chances: Array  # (rows, groups): of belonging to each, given the held columns

    def __len__(self) -> int:
        return len(self.group)

    @property
    def cell(self) -> Array:
        """One number for each fold and group."""
        cell: Array = self.fold * self.group_count + self.group
        return cell

    def take(self, rows: Array) -> Sample:
        arrays = ("places", "group", "fold", "weight", "chances")
        return replace(self, **{name: getattr(self, name)[rows] for name in arrays})


@dataclass(frozen=True)
class Trip:
    """People on their way from their own group to a target group, as one shifted column meets them."""

    before: Array  # (people, variables): the places of their own values
    after: Array  # likewise, with the earlier shifted columns moved
    group: Array
    target: Array
    version: Array
    luck: Array  # (people, LUCKS): uniform numbers, which settle what their own values leave open

    def take(self, people: Array) -> Trip:
        return Trip(**{name: array[people] for name, array in vars(self).items()})
