"""Flips under a tolerance. There a flip is a gap that is too wide, so the bounds on gaps settle it."""

from __future__ import annotations

import numpy as np

from evenhand.numerics.arrays import Array, counting_within
from evenhand.proofs.bounding import BOUNDS, Bounder
from evenhand.proofs.boxes import NO_AXIS, OWN, TWIN


class ToleranceBounder:
    """A relative tolerance is a share of the row's own output, so each owner of a family has boxes of its own."""

    def __init__(self, inner: Bounder, tolerated: tuple[float, float], link_rounding: float) -> None:
        self._inner = inner
        self._most_fall, self._most_rise = tolerated
        self._link_rounding = link_rounding
        self.domain = inner.domain
        self.reads_members = inner.reads_members
        self.time_for_gap = inner.time_for_gap
        self.settles_close_calls = False  # an open box may hold rows with other outputs, and so other rounding

    def first_boxes(self) -> Array:
        families = self.domain.families
        owners = np.repeat(families.starts[:-1], families.owner_counts) + counting_within(families.owner_counts)
        members = np.repeat(families.members, families.owner_counts, axis=0)
        return self.domain.whole(np.column_stack([owners, owners]), members)

    def gaps(self, boxes: Array) -> Array:
        return self._inner.gaps(boxes)

    def flips(self, boxes: Array) -> Array:
        sizes = boxes[:, TWIN, 1] - boxes[:, TWIN, 0] + 1
        box_of = np.repeat(np.arange(len(boxes)), sizes)
        pairs = boxes[box_of]
        pairs[:, TWIN] = (pairs[:, TWIN, 0] + counting_within(sizes))[:, None]
        is_twin = pairs[:, TWIN, 0] != pairs[:, OWN, 0]
        box_of = box_of[is_twin]
        falls = self._inner.gaps(pairs[is_twin])
        rounding = falls["rounding"] + 2 * self._link_rounding
        # By how much a pair passes the tolerance, at the least and at the most.
        least = np.maximum(falls["low"] - self._most_fall, -falls["high"] - self._most_rise) - rounding
        most = np.maximum(falls["high"] - self._most_fall, -falls["low"] - self._most_rise) + rounding

        bounds = np.zeros(len(boxes), dtype=BOUNDS)
        bounds["low"][box_of[least > 0]] = 1
        bounds["high"][box_of[most > 0]] = 1
        bounds["axis"] = NO_AXIS
        can_narrow = np.flatnonzero((most > 0) & (falls["axis"] != NO_AXIS) & (falls["low"] < falls["high"]))
        worst_first = can_narrow[np.argsort(-most[can_narrow])]
        split, first = np.unique(box_of[worst_first], return_index=True)
        bounds["axis"][split] = falls["axis"][worst_first[first]]
        bounds["cut"][split] = falls["cut"][worst_first[first]]
        return bounds
