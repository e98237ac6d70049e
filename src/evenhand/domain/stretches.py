"""A number's range, cut into the stretches within which a model cannot tell values apart."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.domain.column import Column
from evenhand.numerics.arrays import Array


class Stretches(NamedTuple):
    """No value lies between one stretch's `last` and the next one's `first`."""

    first: Array
    last: Array

    def examples(self, column: Column) -> Array:
        """A value in each stretch, with as few digits as will do."""
        middle = self.first / 2 + self.last / 2
        examples = self.first.copy()
        for decimals in range(0 if column.kind == "integer" else 12, -1, -1):
            rounded = np.round(middle, decimals)
            rounded = rounded.astype(np.float32).astype(float) if column.is_float32 else rounded
            examples = np.where((self.first <= rounded) & (rounded <= self.last), rounded, examples)
        return examples

    def cut_at(self, edges: Array, column: Column) -> Stretches:
        """With a new stretch beginning at each edge."""
        edges = np.ceil(edges) if column.kind == "integer" else edges
        first = np.union1d(self.first, edges[(self.first[0] < edges) & (edges <= self.last[-1])])
        before_next = first[1:] - 1 if column.kind == "integer" else np.nextafter(first[1:], -np.inf)
        end_of_old = self.last[np.searchsorted(self.first, first, side="right") - 1]
        return Stretches(first, np.minimum(np.append(before_next, np.inf), end_of_old))

    def holding(self, values: Array) -> Array:
        """The number of each value's stretch."""
        return np.asarray(np.searchsorted(self.first, values, side="right") - 1)
