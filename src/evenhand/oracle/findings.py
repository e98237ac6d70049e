"""Findings as plain arrays, which can be merged, saved and sent between workers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from evenhand.numerics.arrays import Array, Rows


class Findings(NamedTuple):
    rows: Rows
    twin_values: Array  # the twin's protected and linked columns
    decisions: Array  # the row's and the twin's
    scores: Array  # likewise; NaN without scores
    severity: Array
    keys: Array
    origins: Array  # the seed that led here, or -1
    spent: Array  # queries used by then

    @classmethod
    def none(cls, width: int, varied: int) -> Findings:
        pairs = np.empty((0, 2))
        whole = np.empty(0, dtype=np.int64)
        rows = np.empty((0, width))
        twin_values = np.empty((0, varied))
        return cls(rows, twin_values, pairs.astype(np.int64), pairs, pairs, whole.astype(np.uint64), whole, whole)

    @classmethod
    def joined(cls, parts: list[Findings]) -> Findings:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, at: Array) -> Findings:
        return Findings(*(array.take(at, axis=0) for array in self))
