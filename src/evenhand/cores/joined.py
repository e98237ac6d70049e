"""Cores side by side, with one link from all their sums to the answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from evenhand.cores.counted.ensemble import CountedEnsemble
from evenhand.cores.dense import Dense
from evenhand.cores.forest import Forest, Link
from evenhand.cores.links import apply_link
from evenhand.numerics.arrays import Array

Member: TypeAlias = "CountedEnsemble | Dense | Forest | Joined"


@dataclass(eq=False)
class Joined:
    """The features of the members lie end to end, and so do the sums that the link is given."""

    members: list[Member]
    widths: list[int]  # how many features each member reads
    link: Link

    def __post_init__(self) -> None:
        self.exact_features: bool = any(member.exact_features for member in self.members)

    def probabilities(self, features: Array) -> Array:
        """Shape (rows, columns)."""
        return self._answers([member.probabilities(features[:, own]) for member, own in self._with_features()])

    def twin_probabilities(self, features: Array, varied: Array, table: Array, index: Array) -> Array:
        """Shape (rows, slots, columns). Twin (i, j) is row i with `table[index[i, j]]` in the `varied` features."""
        sums = []
        for member, own in self._with_features():
            is_own = (varied >= own.start) & (varied < own.stop)
            sums.append(
                member.twin_probabilities(features[:, own], varied[is_own] - own.start, table[:, is_own], index)
            )
        return self._answers(sums)

    def rounding(self, features: Array) -> float:
        return max(member.rounding(features[:, own]) for member, own in self._with_features())

    def _with_features(self) -> Iterator[tuple[Member, slice]]:
        start = 0
        for member, width in zip(self.members, self.widths, strict=True):
            yield member, slice(start, start + width)
            start += width

    def _answers(self, sums: list[Array]) -> Array:
        return apply_link(self.link, sums[0] if len(sums) == 1 else np.concatenate(sums, axis=-1))
