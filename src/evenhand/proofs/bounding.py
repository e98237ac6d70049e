"""What forests and networks both tell a proof about a batch of boxes."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from evenhand.numerics.arrays import Array
from evenhand.proofs.boxes import Domain

POSSIBLE = 1e-300
"""The upper bound on the share that flips, where only places without weight might."""

BOUNDS = np.dtype([("low", float), ("high", float), ("rounding", float), ("axis", np.int64), ("cut", np.int64)])
"""Bounds on some figure in a box, and where to split the box to tighten them: see `Domain.halves`."""


class Bounder(Protocol):
    domain: Domain
    reads_members: bool  # whether any feature that twins change counts at all
    settles_close_calls: bool  # whether one row speaks for all in a box that `flips` cannot split
    time_for_gap: float  # the share of the time that the gap may take while the rate is open too

    def first_boxes(self) -> Array:
        """The whole domain, in boxes that `flips` takes. Each has a whole family on the twin's axis."""

    def flips(self, boxes: Array) -> Array:
        """BOUNDS on the share of each box's weight that flips, rounding allowed for.

        They are 0 and 0 only if no row in the box flips, and 1 and 1 only if every row does.
        """

    def gaps(self, boxes: Array) -> Array:
        """BOUNDS on a row's sum minus its twin's, in exact arithmetic. The model's may be off by `rounding`."""
