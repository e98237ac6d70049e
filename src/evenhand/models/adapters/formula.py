"""The form into which estimators and boosters are read: features, sums of them, and a link from sums to answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evenhand.cores.forest import Forest, Link, Tree
from evenhand.cores.joined import Joined, Member
from evenhand.models.adapters.libraries import Table
from evenhand.models.base import ModelParts
from evenhand.numerics.arrays import Array

DOUBLE_DRIFT = 1e-11
"""How far apart two float64 sums of the same leaves may be, when they are added in different orders."""


class Trees(NamedTuple):
    """What a `Forest` is made of. Unlike forests, several of these can be put together."""

    trees: list[Tree]
    base: Array  # (outputs,)
    single_precision: bool
    takes_missing: bool = True

    def forest(self, link: Link) -> Forest:
        precision = self.single_precision
        return Forest.of(self.trees, self.base, link, single_precision=precision, takes_missing=self.takes_missing)


@dataclass(frozen=True)
class Formula:
    """A model's answers are `link(sums(transform(table)))`. If it has a `decision_function`, that gives the sums."""

    transform: Callable[[Table], Array]  # to features, shape (rows, width)
    width: int
    sums: Trees | Member
    outputs: int  # how many sums there are
    link: Link
    gives_values: bool  # as a regressor does; otherwise the answers are probabilities
    drift: float = DOUBLE_DRIFT  # how far the library's own sums may be from the exact ones
    error: float = 0.0  # how far its answers may be off for other reasons
    cut: float | None = None  # see `ModelParts`, also for the next
    least_tolerance: float = 0.0

    def parts(self) -> ModelParts:
        sums = self.sums
        core = sums.forest(self.link) if isinstance(sums, Trees) else Joined([sums], [self.width], self.link)
        # A regressor's link is at worst an exponential, which turns an error in the sum into a share of the value.
        drift = self.drift if self.gives_values else 0.0
        is_plain_sum = self.link == "sum"
        return ModelParts(
            core,
            self.transform,
            gives_values=self.gives_values,
            error=self.error + drift * is_plain_sum,
            relative_error=drift * (not is_plain_sum),
            cut=self.cut,
            least_tolerance=self.least_tolerance,
            in_double_precision=isinstance(sums, Trees) and self.drift <= DOUBLE_DRIFT,
        )


def in_output(values: Array, output: int, outputs: int) -> Array:
    """The values of a tree that adds to one output, shape (nodes,), as a matrix of shape (nodes, outputs)."""
    placed = np.zeros((len(values), outputs))
    placed[:, output] = values
    return placed
