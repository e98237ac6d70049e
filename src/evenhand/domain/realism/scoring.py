"""How plausible a generated row is, on a scale that real rows set."""

from __future__ import annotations

import numpy as np

from evenhand.domain.realism.chances import RowChances
from evenhand.domain.realism.conditional import affordable_rows
from evenhand.domain.schema import Schema
from evenhand.numerics.arrays import Array, Rows
from evenhand.numerics.randomness import stream

MIN_ROWS = 100
PASS_RATE = 0.95  # at least this share of real rows should pass

_SAFETY_MARGIN = 2.5  # in standard errors, so that the pass rate holds on other real rows too
_MAX_HELD_OUT = 5000


class Realism:
    """Scores rows by how much they look like the real ones.

    A tree for each column says how likely its value is, given the row's other values. A row is ranked among real
    rows, unseen by the trees, in two ways: by the product of those chances, and by the smallest. The worse rank counts.
    Its score is the share of those real rows that do no better: 0.5 is typical, and 0 is stranger than any of them.
    """

    def __init__(self, schema: Schema, rows: Rows, threads: int | None = 1) -> None:
        columns = np.flatnonzero(schema.is_usable)
        shuffled = rows[stream(0, "realism").permutation(len(rows))]
        held_count = min(len(rows) // 3, _MAX_HELD_OUT)
        held_out = shuffled[:held_count]
        training = shuffled[held_count:][: affordable_rows(len(columns))]

        self._chances = RowChances(schema, training, columns, threads)
        totals, minima = self._chances.totals_and_minima(held_out)
        self._real_totals = np.sort(totals)
        self._real_minima = np.sort(minima)
        self._real_ranks = np.sort(self._worse_rank(totals, minima))

        standard_error = np.sqrt(PASS_RATE * (1 - PASS_RATE) / held_count)
        self.pass_mark = max(0, 1 - PASS_RATE - _SAFETY_MARGIN * standard_error)  # a plausible score is higher

    def score(self, rows: Rows) -> Array:
        """Each row's score between 0 and 1, shape (rows,)."""
        ranks = self._worse_rank(*self._chances.totals_and_minima(rows))
        no_better = np.searchsorted(self._real_ranks, ranks, side="right")
        return np.asarray(no_better / len(self._real_ranks))

    def passes(self, rows: Rows) -> Array:
        """Which rows are plausible, shape (rows,)."""
        return np.asarray(self.score(rows) > self.pass_mark)

    def _worse_rank(self, totals: Array, minima: Array) -> Array:
        by_total = np.searchsorted(self._real_totals, totals, side="right")
        by_minimum = np.searchsorted(self._real_minima, minima, side="right")
        return np.asarray(np.minimum(by_total, by_minimum))
