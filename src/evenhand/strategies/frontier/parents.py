"""The findings that frontier's breeder may take as parents, and how well each has done as one."""

from __future__ import annotations

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.strategies.frontier.sizes import most_rows

MAX_FAMILIES = 512  # beyond this, a new family takes the number of the oldest

_PRIOR_CHILDREN = 2.0  # the first guess at a parent's quality weighs as much as this many children
_ONE_IN_IS_NEWEST = 8
_BATCHES_OF_ROOM = 4  # half of the table then holds a batch, and the newest member of every family


class Parents:
    """A table of findings, in order of arrival. A parent's number is its place in each array, until the next `add`.

    A parent's *quality* is how much more often its children flipped than their moves promised. It is high for a
    row that lies deep inside a region of flips, and low for one at the edge.
    """

    def __init__(self, space: Space) -> None:
        room = _BATCHES_OF_ROOM * most_rows(space)  # it takes no memory until it is written
        self.count = 0
        self.rows = np.empty((room, len(space.schema)))
        self.twin_values = np.empty((room, len(space.twins.names)))  # the protected values of the twin that disagrees
        self.keys = np.empty(room, dtype=np.uint64)
        self.cells = np.empty(room, dtype=np.uint64)
        self.families = np.empty(room, dtype=np.int64)
        self.decisions = np.empty(room, dtype=np.int64)
        self.origins = np.empty(room, dtype=np.int64)
        self._extra_flips = np.empty(room)  # its children's flips, less those that were promised
        self._children = np.empty(room)
        self._quality = np.empty(room)  # kept up to date, since it is read far more often than it changes
        self._penalties = np.empty(room)  # 0 or less, for an implausible row
        self._has_penalties = space.restricted
        self._newest_of_family = np.zeros(MAX_FAMILIES, dtype=np.int64)

    def add(
        self,
        rows: Rows,
        *,
        twin_values: Array,
        keys: Array,
        cells: Array,
        families: Array,
        decisions: Array,
        origins: Array,
        quality: Array | float = 0.0,
        penalties: Array | float = 0.0,
    ) -> None:
        """`twin_values` is (rows, attributes), and the other arrays are (rows,). `quality` is a first guess."""
        if self.count + len(rows) > len(self.rows):
            self._forget_older_half()
        new = slice(self.count, self.count + len(rows))
        self.rows[new] = rows
        self.twin_values[new] = twin_values
        self.keys[new] = keys
        self.cells[new] = cells
        self.families[new] = families
        self.decisions[new] = decisions
        self.origins[new] = origins
        self._extra_flips[new] = quality * _PRIOR_CHILDREN
        self._children[new] = 0
        self._quality[new] = quality
        self._penalties[new] = penalties
        self._newest_of_family[families] = np.arange(new.start, new.stop)
        self.count = new.stop

    def quality(self, numbers: Array) -> Array:
        """The quality of these parents, in the shape of `numbers`."""
        return self._quality.take(numbers)

    def choose(self, count: int, family_count: int, rng: np.random.Generator) -> Array:
        """(count,): the numbers of parents for the next children. Most are the better of two random ones."""
        # The square root favours recent parents, whose neighbours have been tried less.
        rivals = (self.count * np.sqrt(rng.random((2, count)))).astype(np.int64)
        merits = self.quality(rivals)
        if self._has_penalties:
            merits += self._penalties.take(rivals)
        chosen: Array = np.where(merits[0] > merits[1], rivals[0], rivals[1])
        # Some are the newest member of a random family, so that a small family can grow beside a large one.
        reserved = count // _ONE_IN_IS_NEWEST
        chosen[:reserved] = self._newest_of_family[rng.integers(family_count, size=reserved)]
        return chosen

    def learn(self, numbers: Array, flipped: Array, promised: Array) -> None:
        """Takes in results, all (children,): each child's parent, whether it flipped, and the chance that it would."""
        np.add.at(self._extra_flips, numbers, flipped - promised)
        np.add.at(self._children, numbers, 1.0)
        self._quality[numbers] = self._extra_flips.take(numbers) / (self._children.take(numbers) + _PRIOR_CHILDREN)

    def _forget_older_half(self) -> None:
        """Every family keeps its newest member, however old."""
        kept = np.union1d(self._newest_of_family, np.arange(self.count // 2, self.count))
        facts = (self.rows, self.twin_values, self.keys, self.cells, self.families, self.decisions, self.origins)
        merits = (self._extra_flips, self._children, self._quality, self._penalties)
        for array in (*facts, *merits):
            array[: len(kept)] = array[kept]
        self._newest_of_family = np.searchsorted(kept, self._newest_of_family)
        self.count = len(kept)
