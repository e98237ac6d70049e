"""Under a tolerance there is no boundary to bisect. The scout looks near the rows that came closest to a flip."""

from __future__ import annotations

import numpy as np

from evenhand.domain.space import Space
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.keys import first_of_each

_ROWS_KEPT = 16
_REDRAWN_COLUMNS = 1.5  # in each new row, on average


class Climber:
    """Keeps the near misses, and proposes rows that differ from them in a column or two."""

    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._rows = np.empty((0, len(space.schema)))
        self._nearness = np.empty(0)

    def remember(self, rows: Rows, nearness: Array) -> None:
        """`nearness` is (rows,), and highest for a row that all but flipped."""
        rows = np.vstack([rows, self._rows])
        nearness = np.concatenate([nearness, self._nearness])
        order = np.argsort(-nearness, kind="stable")
        kept = order[first_of_each(self._space.keys(rows[order]))][:_ROWS_KEPT]
        self._rows = rows[kept]
        self._nearness = nearness[kept]

    def rows_nearby(self, donors: Rows) -> Rows:
        """One for each donor: a near miss, with some of the donor's values. None until a row has been remembered."""
        free = self._space.free
        if not len(self._rows) or not len(free):
            return self._rows[:0]
        rows = self._rows[self._rng.integers(len(self._rows), size=len(donors))]
        is_redrawn = self._rng.random((len(donors), len(free))) * len(free) < _REDRAWN_COLUMNS
        rows[:, free] = np.where(is_redrawn, donors[:, free], rows[:, free])
        return self._space.relink(rows)
